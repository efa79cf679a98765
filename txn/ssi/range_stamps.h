#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/per_thread.h"
#include "baton/key_range.h"
#include "baton/types.h"

namespace baton {

// The read stamps of scans. A stamp of `t` on a range forbids ordering a later writer of any key in
// it at or before `t`. (The stamp of a single key is in its Record.)
//
// Each thread has a ring of the ranges that it last read. An entry that falls out raises the ring's
// floor, which covers every key. So nothing is forgotten, only blurred.
//
// Posting takes a lock that is contended only by the few writers whose reads went stale.
//
// Threads: any method, from any thread. A Post is sequentially consistent with what its caller
//          loads next, and a Find with what its caller stored before.
class RangeStamps {
 public:
  struct Hit {
    std::string_view key;
    bool exact;  // False if only a floor covers the key.
  };

  // A fence stamps in advance, and reads only once all earlier commits are visible.
  enum class Reader : bool { kOrdinary, kFence };

  explicit RangeStamps(std::size_t ring_size) : ring_size_(ring_size) {}

  void Post(const KeyRange& range, Position stamp, Reader reader = Reader::kOrdinary);

  // One of the sorted `keys` that is covered by a stamp of `serial` or more, if any is. With
  // `heed_fences` false, their stamps do not count.
  std::optional<Hit> Find(std::span<const std::string_view> keys, Position serial,
                          bool heed_fences = true) const;

 private:
  struct Entry {
    KeyRange range;
    Position stamp = 0;
    Position highest = 0;  // Of this stamp and all before it, so a search knows when to stop.
    Reader reader = Reader::kOrdinary;
  };

  struct Ring {
    std::atomic<Position> highest = 0;
    std::mutex mutex;  // A leaf.
    std::vector<Entry> entries;
    std::size_t posted = 0;
    Position floor = 0;
  };

  const std::size_t ring_size_;
  PerThread<Ring> rings_;
};

}  // namespace baton
