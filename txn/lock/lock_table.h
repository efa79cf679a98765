#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/counters.h"
#include "base/task.h"
#include "baton/status.h"
#include "storage/store.h"
#include "txn/common/caller.h"
#include "txn/lock/deadlines.h"
#include "txn/lock/hot_keys.h"
#include "txn/lock/locker.h"
#include "txn/lock/range_locks.h"
#include "txn/lock/wakeup.h"
#include "txn/lock/work_queues.h"
#include "txn/options.h"

namespace baton {

struct LockRequest {
  KeySpace space = KeySpace::kUser;
  std::string_view key;
  std::chrono::milliseconds timeout{0};  // 0 fails with LOCK_BUSY instead of waiting.
  // The caller is about to commit, and may go on in the thread that grants it the lock.
  bool hand_off = false;
};

// A place in a lock's queue. It lives in the waiting coroutine's frame.
struct LockWait : boost::intrusive::list_base_hook<>, Timed {
  LockWait(Locker& waiter, Executor& executor) : locker(waiter), wakeup(executor) {}

  Locker& locker;
  Wakeup wakeup;
  Record* record = nullptr;
  bool hand_off = false;
  bool will_stay = true;
  Instant since;
  int overtaken = 0;
  Status outcome;
};

// A contended lock, for people.
struct LockReport {
  struct Waiter {
    TransactionId id;
    Instant since;
  };

  KeySpace space;
  std::string key;
  TransactionId holder;
  Instant holder_born;
  std::size_t queue_length = 0;
  std::vector<Waiter> waiters;  // The first few.
};

// Exclusive locks on keys, with a queue for each key that is waited for.
//
// A lock is a word in its record: the holder's address, and a bit that says there is a queue. While
// nobody waits, locking and unlocking are one compare-and-swap each. A release with the bit set
// writes the successor into the word, so the lock is never free for a newcomer to take, one waiter
// wakes, and nobody queues twice.
//
// Threads:   any method, from any thread.
// Invariant: while the bit is set the word changes only under its shard's mutex. So whoever holds
//            that mutex may look at the holder, and decides alone whether a wait ends granted.
// Locks:     shards in index order. Nothing else is taken under them.
class LockTable {
 public:
  // How many waiters a grant considers, and how often one may be passed over.
  static constexpr int kGrantWindow = 8;
  static constexpr int kOvertakesMax = 4;

  enum class Event : std::uint8_t {
    kWaiters,         // Now.
    kHandoffs,        // Locks passed straight to a waiter.
    kWakeups,         // Waits ended, for any reason.
    kWaitersVisited,  // In choosing successors.
    kDeadlocks,
    kTimeouts,
    kCount,
  };

  LockTable(Store& store, WorkQueues& work, const Clock& clock, WaitStats& stats, GrantOrder order)
      : store_(store), work_(work), clock_(clock), stats_(stats), order_(order) {}

  // The locked record, or null if another holds it or a range with it. Locks are reentrant.
  Record* TryAcquire(Locker& locker, KeySpace space, std::string_view key);
  bool TryAcquire(Locker& locker, Record& record);

  // Queues if need be. Fails with LOCK_BUSY, LOCK_TIMEOUT, DEADLOCK, or ABORTED if the caller
  // stops.
  Task<Result<Record*>> Acquire(Locker& locker, LockRequest request, const Caller& caller);
  // The two halves of Acquire. The first gives null if another holds a range with the key, and the
  // second waits for that. A one-shot lets go of its keys in between.
  Task<Result<Record*>> AcquireUnlessBarred(Locker& locker, LockRequest request,
                                            const Caller& caller);
  Task<Status> AwaitRange(Locker& locker, LockRequest request, const Caller& caller);

  // Keeps others from locking keys in `ranges`, which are sorted and disjoint, and waits for those
  // who have. The locker holds no key yet. The ranges count as one lock, and are released as one.
  Task<Status> AcquireRanges(Locker& locker, std::span<const KeyRange> ranges,
                             std::chrono::milliseconds timeout, const Caller& caller);

  static bool Holds(const Locker& locker, const Record& record) {
    return (record.lock.load() & ~kQueued) == WordOf(locker);
  }
  // Whether another's range keeps `locker` from this record.
  bool Bars(const Locker& locker, const Record& record) const {
    return ranges_.active() && record.space() == KeySpace::kUser &&
           ranges_.GateBefore(locker, record.key());
  }

  // Releases all but the first `keep` locks taken, or only those of them that `chosen` picks. May
  // run the successors' commits before it returns, so the caller must hold no log slot.
  void Release(Locker& locker, std::size_t keep = 0,
               const std::function<bool(const Record&)>& chosen = {});

  // Fails the waits whose time is up.
  void Tick();

  std::vector<LockReport> ListContended(std::size_t waiters_max) const;
  std::vector<HotKey> ListHottest(std::size_t count) const;
  const Counters<Event>& events() const { return events_; }

 private:
  static constexpr std::uintptr_t kQueued = 1;

  using Queue = boost::intrusive::list<LockWait>;

  struct Shard {
    mutable std::mutex mutex;
    std::unordered_map<Record*, Queue> queues;  // None is empty.
    Deadlines<LockWait> deadlines;              // Of all in those.
    HotKeys hot_keys;
  };

  static std::uintptr_t WordOf(const Locker& locker) {
    return reinterpret_cast<std::uintptr_t>(&locker);
  }
  static Locker& HolderIn(std::uintptr_t word) {
    return *reinterpret_cast<Locker*>(word & ~kQueued);  // NOLINT(performance-no-int-to-ptr)
  }
  static std::string NameOf(const Locker& locker);
  static std::string NameOf(const Record& record);
  // Under the shard's mutex.
  static Status NotGranted(Code code, std::string_view how, const Record& record);

  Shard& ShardOf(const Record* record);

  Task<Result<Record*>> QueueFor(Locker& locker, LockRequest request, const Caller& caller);
  Task<Result<Record*>> AcquireBehindRanges(Locker& locker, LockRequest request,
                                            const Caller& caller);
  // Takes a gate's lock, and gives it up again.
  Task<Status> PassGate(Locker& locker, std::string gate, std::chrono::milliseconds timeout,
                        const Caller& caller);
  // Adds a record that has just become the locker's to what it holds. Unlocks it instead, and
  // returns false, if a range bars the locker from it.
  bool Keep(Locker& locker, Record& record);
  // Returns false if the lock turns out not to be held.
  bool Enqueue(LockWait& wait);
  // Ends the wait with a failure, unless it has ended.
  void Abandon(LockWait& wait, Code code, std::string_view how);
  // These two under the shard's mutex. The caller fires the wake-up after releasing that.
  void Unlink(Shard& shard, LockWait& wait);
  LockWait& ChooseSuccessor(Queue& queue);
  enum class MayHandOff : bool { kNo, kYes };
  void PassOn(Record& record, MayHandOff may_hand_off);
  // Under an EpochGuard.
  void Unlock(const Locker& locker, Record& record, MayHandOff may_hand_off);

  // In deadlock.cc.
  void BreakDeadlockThrough(Locker& start);

  Store& store_;
  WorkQueues& work_;
  const Clock& clock_;
  WaitStats& stats_;
  const GrantOrder order_;
  RangeLocks ranges_{store_.reclaimer()};
  Counters<Event> events_;
  std::array<Padded<Shard>, 61> shards_;  // A prime, since records' addresses are regular.
};

}  // namespace baton
