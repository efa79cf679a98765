#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/task.h"
#include "baton/key_range.h"
#include "baton/status.h"
#include "storage/store.h"
#include "txn/commit/write_set.h"
#include "txn/common/caller.h"

namespace baton {

// The ranges that workers drain with `skip locked`. For each it keeps the workers that wait for a
// job, and a bookmark. Before that, the only keys that are present, unlocked and past any delay are
// those on a list. Without it, every scan would wade through all the delayed jobs, and the finished
// ones that some old snapshot keeps in the index.
//
// Both rest on one rule: whoever unlocks a present key offers it here afterwards, unless it is
// delayed, and then it is offered when that ends. That is one load while no range is registered.
//
// Threads: any method, from any thread.
// Locks:   the directory's, then a queue's.
class WorkQueues {
 public:
  // The next stretch of a range in which a key may be available.
  struct Bookmark {
    enum class Kind : std::uint8_t {
      kOneKey,    // There are more stretches after it.
      kRest,      // It reaches to the end.
      kNotFound,  // The search has taken long enough for one call. Ask again.
    };

    Kind kind;
    KeyRange stretch;
    std::uint64_t offers;  // For AwaitOffer.
  };

  WorkQueues(Store& store, const Clock& clock, WaitStats& stats);
  ~WorkQueues();

  // Starts to keep track of a range, until it has gone unused for a while.
  Status Register(const KeyRange& range, bool reverse);

  // Nothing, if the range is not registered. `left` is the part that the scan has yet to visit.
  std::optional<Bookmark> FindBookmark(const KeyRange& range, bool reverse, const KeyRange& left);

  // Waits until a key is offered, the deadline passes or the caller stops. Returns at once if one
  // has been offered since the bookmark was made. The caller must scan again in any case, since a
  // wake-up that it ignored would be lost to the others. It is not woken for a key that `own`,
  // which stands still meanwhile, deletes or delays.
  Task<> AwaitOffer(const KeyRange& range, bool reverse, std::uint64_t offers, Instant deadline,
                    const WriteSet& own, const Caller& caller);

  bool active() const { return directory_.load() != nullptr; }

  // These three under an EpochGuard.

  // Wakes one waiter on each range that holds `key`.
  void Offer(std::string_view key);
  // Likewise, for a scan that finds the key available and cannot use it. It may have been woken for
  // that one.
  void PassOn(std::string_view key);
  // Wakes every waiter whose range overlaps `range`.
  void OfferAll(const KeyRange& range);

  // Ends the waits that are overdue, and forgets unused ranges.
  void Tick();

 private:
  struct Queue;
  struct Waiter;
  struct Directory;

  // These under an EpochGuard, and the last two under the queue's lock too.
  bool IsAvailable(const Record* record) const;
  Queue* Find(const KeyRange& range, bool reverse) const;
  void Publish(std::vector<Queue*> queues);
  // The first listed key in `left` that is still available, or null. It drops those that are not.
  const std::string* FirstListed(Queue& queue, const KeyRange& left);
  // Returns false if it has not reached an available key or the end yet.
  bool MoveBookmark(Queue& queue) const;

  Store& store_;
  const Clock& clock_;
  WaitStats& stats_;
  std::atomic<const Directory*> directory_ = nullptr;  // Immutable, and null if empty.
  std::atomic<std::size_t> listed_bytes_ = 0;          // Of all queues.
  std::mutex directory_mutex_;                         // For replacing it.
};

}  // namespace baton
