#include "client/shell/formats/fields.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "base/error.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "base/units.h"
#include "client/shell/formats/codecs.h"

namespace baton::shell {
namespace {

constexpr auto kFieldNames =
    std::to_array<std::string_view>({"key", "key_base64", "value", "value_base64", "expires_at",
                                     "expires_at_ms", "ttl", "ttl_ms", "delayed_until", "escaped"});

std::string Simplified(std::string_view name) {
  std::string simple;
  for (const char c : name) {
    if (c == ' ' || c == '\t' || c == '_' || c == '-') continue;
    simple += absl::ascii_tolower(c);
  }
  return simple;
}

Result<std::int64_t> ParseMillis(Field field, std::string_view text) {
  Result<std::int64_t> millis = ParseInteger(text);
  if (millis.ok() && *millis >= 0) return millis;
  return Error(Code::kInvalidArgument, "{} is {}, and not a number of milliseconds", NameOf(field),
               QuoteBriefly(text));
}

Result<UnixMillis> ParseDeadline(Field field, std::string_view text) {
  if (field == Field::kExpiresAt) {
    const Result<UnixMillis> time = ParseTime(text);
    BATON_TRY(time);
    return std::max<UnixMillis>(*time, 1);  // 0 would be never.
  }
  constexpr UnixMillis kYear1973 = 100'000'000'000;  // As seconds, the year 5138.
  Result<std::int64_t> time = ParseMillis(field, text);
  if (!time.ok() || *time == 0 || *time >= kYear1973) return time;
  return Error(Code::kInvalidArgument, "expires_at_ms is {}, which looks like seconds", *time);
}

Result<std::chrono::milliseconds> ParseTtl(Field field, std::string_view text) {
  if (field == Field::kTtl) return ParseDuration(text);
  const Result<std::int64_t> millis = ParseMillis(field, text);
  BATON_TRY(millis);
  if (*millis > kDurationMax.count()) return Error(Code::kOutOfRange, "ttl_ms is too large");
  return std::chrono::milliseconds(*millis);
}

}  // namespace

std::string_view NameOf(Field field) { return kFieldNames[static_cast<std::size_t>(field)]; }

std::optional<Field> FindField(std::string_view name, std::string_view key_column,
                               std::string_view value_column) {
  if (!key_column.empty() && Simplified(name) == Simplified(key_column)) return Field::kKey;
  if (!value_column.empty() && Simplified(name) == Simplified(value_column)) return Field::kValue;
  const auto* found = std::ranges::find(kFieldNames, name);
  if (found == kFieldNames.end()) {
    found = std::ranges::find(kFieldNames, Simplified(name), Simplified);
  }
  if (found == kFieldNames.end()) return std::nullopt;
  const auto field = static_cast<Field>(found - kFieldNames.begin());
  if (!key_column.empty() && field <= Field::kKeyBase64) return std::nullopt;
  if (!value_column.empty() && (field == Field::kValue || field == Field::kValueBase64)) {
    return std::nullopt;
  }
  return field;
}

std::string_view Fields::Text(Field field) const {
  std::string_view text = texts_[static_cast<std::size_t>(field)].value_or("");
  if (text.starts_with('\'') && field != Field::kEscaped && Text(Field::kEscaped) == "yes") {
    text.remove_prefix(1);
  }
  return text;
}

Result<std::string> Fields::Bytes(Field plain, Field base64) const {
  if (!texts_[static_cast<std::size_t>(plain)] && !texts_[static_cast<std::size_t>(base64)]) {
    return Error(Code::kInvalidArgument, "the row has no {}", NameOf(plain));
  }
  std::optional<std::string> bytes(Text(plain));
  if (const std::string_view encoded = Trimmed(Text(base64)); !encoded.empty()) {
    if (!bytes->empty()) {
      return Error(Code::kInvalidArgument, "the row has both {} and {}", NameOf(plain),
                   NameOf(base64));
    }
    bytes = FromBase64(encoded);
    if (!bytes) {
      return Error(Code::kInvalidArgument, "{} is {}, which is not base64", NameOf(base64),
                   QuoteBriefly(encoded));
    }
  }
  return *std::move(bytes);
}

Status Fields::SetLifetime(Operation& put) const {
  std::optional<Field> given;
  for (const Field field : {Field::kExpiresAt, Field::kExpiresAtMs, Field::kTtl, Field::kTtlMs}) {
    if (Trimmed(Text(field)).empty()) continue;
    if (given) {
      return Error(Code::kInvalidArgument, "the row has both {} and {}", NameOf(*given),
                   NameOf(field));
    }
    given = field;
  }
  if (!given) return {};
  const std::string_view text = Trimmed(Text(*given));
  if (*given == Field::kExpiresAt && text.starts_with(kLeaseMark)) {
    const Result<std::int64_t> id = ParseInteger(text.substr(kLeaseMark.size()));
    if (!id.ok() || *id <= 0) {
      return Error(Code::kInvalidArgument, "{} does not name a lease by its id",
                   QuoteBriefly(text));
    }
    put.lease = *id;
    return {};
  }
  if (*given < Field::kTtl) {
    const Result<UnixMillis> deadline = ParseDeadline(*given, text);
    BATON_TRY(deadline);
    put.expires_at = *deadline;
    return {};
  }
  const Result<std::chrono::milliseconds> ttl = ParseTtl(*given, text);
  BATON_TRY(ttl);
  put.ttl = *ttl;
  if (ttl->count() != 0) return {};
  return Error(Code::kInvalidArgument, "{} is 0; leave it empty for a key with no lifetime",
               NameOf(*given));
}

Result<Row> Fields::ToRow(std::uint64_t line) const {
  Result<std::string> key = Bytes(Field::kKey, Field::kKeyBase64);
  BATON_TRY(key);
  if (key->empty()) return Error(Code::kInvalidArgument, "the key is empty");
  Result<std::string> value = Bytes(Field::kValue, Field::kValueBase64);
  BATON_TRY(value);
  Row row{Operation::Put(*std::move(key), *std::move(value)), line};
  BATON_TRY(SetLifetime(row.put));
  if (const std::string_view text = Trimmed(Text(Field::kDelayedUntil)); !text.empty()) {
    const Result<UnixMillis> time = ParseTime(text);
    BATON_TRY(time);
    row.delayed_until = *time;
  }
  return row;
}

}  // namespace baton::shell
