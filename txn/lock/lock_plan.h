#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "baton/key_range.h"
#include "baton/status.h"
#include "txn/commit/write_set.h"
#include "txn/lock/locker.h"
#include "txn/lock/retry_token.h"
#include "txn/ssi/read_set.h"

namespace baton {

// What a transaction locks before its first read: the keys that its client names, and what its
// earlier tries have lost on. The second is why a transaction that is retried is sure to finish.
//
// After one loss that is little, since a lock makes others wait: what it lost on, and the keys that
// it is likeliest to lose on next. If that has not been enough, it is all that it read.
//
// Threads: one at a time.
class LockPlan {
 public:
  // A try that has lost.
  struct Loser {
    const Locker& locker;
    const ReadSet& reads;
    const WriteSet& writes;
    bool skipped_locks;
  };

  LockPlan() = default;
  // `token` is that of the last try, or has no losses.
  LockPlan(std::vector<std::string> keys, RetryToken token);

  const std::vector<std::string>& keys() const { return keys_; }
  const std::vector<KeyRange>& ranges() const { return ranges_; }  // Sorted and disjoint.
  bool Overlaps(const KeyRange& range) const;  // Whether one of its ranges does.
  bool is_retry() const { return losses_ > 0; }
  std::uint64_t footprint_bytes() const { return footprint_bytes_; }

  void SortKeys() { std::ranges::sort(keys_, ByBytes()); }
  // Frees the keys and ranges, and keeps the count of losses.
  void Clear();

  // The plan for the next try, after a CONFLICT or a DEADLOCK.
  RetryToken After(const Status& cause, const Loser& loser) const;

 private:
  std::vector<std::string> keys_;
  std::vector<KeyRange> ranges_;
  std::uint8_t losses_ = 0;
  std::uint64_t footprint_bytes_ = 0;
};

}  // namespace baton
