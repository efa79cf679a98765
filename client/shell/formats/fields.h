#pragma once

// The fields of a row, which are the same in both formats.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "client/shell/formats/row_reader.h"

namespace baton::shell {

enum class Field : std::uint8_t {
  kKey,
  kKeyBase64,
  kValue,
  kValueBase64,
  kExpiresAt,
  kExpiresAtMs,
  kTtl,
  kTtlMs,
  kDelayedUntil,
  kEscaped,  // "yes" in an export's row if an apostrophe was put before any of its cells.
};

// With the lease's id, this is the `expires_at` of a leased key. A field of its own would be one
// that a reader can ignore, and so make the key last for ever.
inline constexpr std::string_view kLeaseMark = "lease ";

std::string_view NameOf(Field field);

// The field that a header cell or member names. Case, spaces, `_` and `-` do not matter. Where a
// column is named for the key or the value, it takes the place of the usual one.
std::optional<Field> FindField(std::string_view name, std::string_view key_column,
                               std::string_view value_column);

// One row's fields, as text.
class Fields {
 public:
  std::optional<std::string_view>& operator[](Field field) {
    return texts_[static_cast<std::size_t>(field)];
  }

  Result<Row> ToRow(std::uint64_t line) const;

 private:
  std::string_view Text(Field field) const;  // Empty if it is absent.
  Result<std::string> Bytes(Field plain, Field base64) const;
  Status SetLifetime(Operation& put) const;

  std::array<std::optional<std::string_view>, static_cast<std::size_t>(Field::kEscaped) + 1> texts_;
};

}  // namespace baton::shell
