#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "baton/one_shot.h"
#include "storage/versions/record.h"

namespace baton {

// What a key holds, without a copy of the value.
struct EntryView {
  std::string_view value;
  Position version;
  UnixMillis expires_at = 0;
  Metadata metadata;
};

inline EntryView ViewOfPresent(const Version& version) {
  return {version.value(), version.commit, version.expires_at(), version.metadata()};
}

inline std::optional<EntryView> ViewOf(const Version* version) {
  if (version == nullptr || !version->present()) return std::nullopt;
  return ViewOfPresent(*version);
}

inline Item ItemOf(std::string_view key, const EntryView& entry, bool keys_only = false) {
  return {std::string(key),
          std::string(keys_only ? "" : entry.value),
          entry.version,
          {entry.expires_at},
          entry.metadata};
}

namespace internal {

inline thread_local std::string spare_value;

}  // namespace internal

inline std::optional<Entry> CopyOf(const std::optional<EntryView>& view) {
  if (!view) return std::nullopt;
  Entry entry{std::move(internal::spare_value), view->version, {view->expires_at}, view->metadata};
  entry.value.assign(view->value);
  return entry;
}

// Gives back what a read has returned, so that this thread's next read need not allocate.
inline void Recycle(Entry&& entry) {
  constexpr std::size_t kSpareBytesMax = 1024;
  if (entry.value.capacity() <= kSpareBytesMax) internal::spare_value = std::move(entry.value);
}

}  // namespace baton
