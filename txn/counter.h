#pragma once

// Values as counters, and the conditions that a write can carry.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/one_shot.h"
#include "base/status.h"
#include "storage/record.h"

namespace baton {

// What a key holds, without a copy of the value.
struct EntryView {
  std::string_view value;
  Position version;
};

inline std::optional<EntryView> ViewOf(const Version* version) {
  if (version == nullptr || !version->present()) return std::nullopt;
  return EntryView{version->value(), version->commit};
}

inline std::optional<Entry> CopyOf(const std::optional<EntryView>& view) {
  if (!view) return std::nullopt;
  return Entry{std::string(view->value), view->version};
}

// An absent key counts as 0.
Result<std::int64_t> CounterOf(std::string_view key, const std::optional<EntryView>& entry);

struct Addition {
  std::int64_t delta;
  Bounds bounds;
};

enum class CheckBounds : bool { kNo, kYes };

// The counter after each addition in turn.
Result<std::int64_t> Sum(std::string_view key, const std::optional<EntryView>& entry,
                         std::span<const Addition> additions, CheckBounds check);

// Tests a write's `if_absent` and `if_version`.
Status CheckIf(const Operation& write, std::string_view key, const std::optional<EntryView>& entry);

}  // namespace baton
