#pragma once

// Values as counters, and the conditions that a write can carry.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/entry_view.h"

namespace baton {

// An absent key counts as 0.
Result<std::int64_t> CounterOf(std::string_view key, const std::optional<EntryView>& entry);

// When the lifetime that a write asks for ends, or 0. Reads the clock only if it must.
inline UnixMillis ExpiryOf(const Operation& write, const Clock& clock) {
  return write.ttl.count() == 0 ? clock.ToSteady(write.expires_at)
                                : clock.SteadyTime() + write.ttl.count();
}

// An add or an expire: a write that depends on what the key holds.
struct Amendment {
  static Amendment Of(const Operation& write, const Clock& clock) {
    return {write.kind == Operation::Kind::kAdd, write.delta, write.bounds, ExpiryOf(write, clock)};
  }

  bool adds;
  std::int64_t delta;
  Bounds bounds;
  UnixMillis expires_at;  // For an add, only if it creates the counter.
};

enum class CheckBounds : bool { kNo, kYes };

// What the key holds after each amendment in turn. A sum is spelled into `scratch`.
Result<std::optional<EntryView>> Amend(std::string_view key, const std::optional<EntryView>& entry,
                                       std::span<const Amendment> amendments, CheckBounds check,
                                       std::string& scratch);

// Tests a write's `if_absent` and `if_version`, and that an expire has a key to work on.
Status CheckIf(const Operation& write, std::string_view key, const std::optional<EntryView>& entry);

}  // namespace baton
