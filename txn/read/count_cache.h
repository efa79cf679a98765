#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>

#include "baton/types.h"

namespace baton {

// How many keys some large ranges had at some versions. A listing in pages counts what is left for
// each page, and that is a short step from what it counted for the page before.
//
// Threads: any method, from any thread.
class CountCache {
 public:
  struct Count {
    KeyRange range;
    Position version;  // Durable, so the count never changes.
    std::uint64_t keys;
  };

  // Fewer keys than this are quickly counted again.
  static constexpr std::uint64_t kKeysMin = 2048;

  void Note(const KeyRange& range, Position version, std::uint64_t keys);

  // The count from which that of `range` at `version` is cheapest to derive, if any is cheaper than
  // counting. Its range has all of `range` and shares a bound with it. Its version is no later.
  std::optional<Count> Nearest(const KeyRange& range, Position version) const;

 private:
  mutable std::mutex mutex_;  // A leaf.
  std::deque<Count> counts_;  // Oldest first.
};

}  // namespace baton
