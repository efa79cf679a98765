#include "storage/history/recent_changes.h"

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <deque>
#include <memory_resource>
#include <string>

namespace baton {

struct RecentChanges::Contents {
  struct Change {
    Position commit;
    std::string_view encoded;
  };
  using Changes = absl::InlinedVector<Change, 1>;  // Oldest first.

  // A commit that is stamped later than all before it, and the position just before that commit.
  struct Rise {
    UnixMillis time;
    Position before;
  };

  std::string_view Keep(std::string_view bytes) {
    auto* const copy = static_cast<char*>(arena.allocate(bytes.size(), 1));
    return {copy, bytes.copy(copy, bytes.size())};
  }

  static std::optional<Row> VersionAt(std::string_view key, const Changes& changes, Position at) {
    const auto* const later = std::ranges::upper_bound(changes, at, {}, &Change::commit);
    if (later == changes.begin()) return std::nullopt;
    Row row{KeySpace::kUser, key};
    Decoder decoder(std::prev(later)->encoded);
    BATON_CHECK(TakeChange(decoder, row));
    return row;
  }

  std::pmr::monotonic_buffer_resource arena;
  absl::btree_map<std::string_view, Changes> keys;
  std::deque<Rise> rises;
  std::string scratch;
};

RecentChanges::RecentChanges(Position start)
    : contents_(std::make_unique<Contents>()), end_(start), last_commit_(start) {}

RecentChanges::~RecentChanges() = default;

void RecentChanges::Add(const Row& change) {
  // Slots in the tree and in the lists, and the slack that those and the arena grow with.
  constexpr std::size_t kBytesEachKey = 64;
  constexpr std::size_t kBytesEachChange = 64;
  auto& [arena, keys, rises, scratch] = *contents_;
  if (rises.empty() || rises.back().time < change.time) {
    rises.push_back({change.time, last_commit_});
  }
  last_commit_ = change.commit;

  auto key = keys.lower_bound(change.key);
  if (key == keys.end() || key->first != change.key) {
    key = keys.try_emplace(key, contents_->Keep(change.key));
    bytes_ += kBytesEachKey + change.key.size();
  }
  scratch.clear();
  PutChange(scratch, change);
  key->second.push_back({change.commit, contents_->Keep(scratch)});
  bytes_ += kBytesEachChange + scratch.size();
}

Result<std::optional<Row>> RecentChanges::First(const KeyRange& range, bool reverse, Position at) {
  if (range.empty()) return std::nullopt;
  const auto& keys = contents_->keys;
  auto first = keys.lower_bound(range.start);
  auto last = range.end.empty() ? keys.end() : keys.lower_bound(range.end);
  while (first != last) {
    const auto& [key, changes] = reverse ? *--last : *first++;
    if (std::optional<Row> row = Contents::VersionAt(key, changes, at)) return row;
  }
  return std::nullopt;
}

std::optional<Position> RecentChanges::LastBefore(UnixMillis time) const {
  const auto later = std::ranges::upper_bound(contents_->rises, time, {}, &Contents::Rise::time);
  return later == contents_->rises.end() ? std::nullopt : std::optional(later->before);
}

}  // namespace baton
