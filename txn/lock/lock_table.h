#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/task.h"
#include "baton/status.h"
#include "storage/store.h"
#include "txn/common/caller.h"
#include "txn/lock/lock_word.h"
#include "txn/lock/locker.h"
#include "txn/lock/range_locks.h"
#include "txn/lock/wait_queues.h"
#include "txn/lock/work_queues.h"

namespace baton {

struct LockRequest {
  KeySpace space = KeySpace::kUser;
  std::string_view key;
  std::chrono::milliseconds timeout{0};  // 0 fails with LOCK_BUSY instead of waiting.
  // The caller is about to commit, and may go on in the thread that grants it the lock.
  bool may_resume_inline = false;
};

// Exclusive locks on keys.
//
// A lock is a word in its key's record. While nobody waits, locking and unlocking are one
// compare-and-swap each. Otherwise WaitQueues queues the waiters and hands the lock from one to the
// next. A retry or a one-shot may also hold whole ranges: see RangeLocks.
//
// Threads: any method, from any thread.
class LockTable {
 public:
  LockTable(Store& store, WorkQueues& work, const Clock& clock, WaitStats& stats, GrantOrder order)
      : store_(store), work_(work), clock_(clock), stats_(stats), queues_(clock, stats, order) {}

  // The locked record, or null if another holds it or a range with it. Locks are reentrant.
  Record* TryAcquire(Locker& locker, KeySpace space, std::string_view key,
                     const Index::Hint& hint = {});
  bool TryAcquire(Locker& locker, Record& record);
  // Likewise for a user's key, but null too if the locker holds it already.
  Record* TryAcquireAnew(Locker& locker, std::string_view key) {
    const std::size_t held_before = locker.held().size();
    Record* const record = TryAcquire(locker, KeySpace::kUser, key);
    return locker.held().size() > held_before ? record : nullptr;
  }

  // Queues if need be. Fails with LOCK_BUSY, LOCK_TIMEOUT, DEADLOCK, or ABORTED if the caller
  // stops.
  Task<Result<Record*>> Acquire(Locker& locker, LockRequest request, const Caller& caller);
  // The two halves of Acquire. The first gives null if another holds a range with the key, and the
  // second waits for that. A one-shot lets go of its keys in between. The second takes its wait
  // off the request's timeout, or ranges that are held in turn could keep it out for ever.
  Task<Result<Record*>> AcquireUnlessBlocked(Locker& locker, LockRequest request,
                                             const Caller& caller);
  Task<Status> AwaitRange(Locker& locker, LockRequest& request, const Caller& caller);

  // Keeps others from locking keys in `ranges`, which are sorted, disjoint and not empty, and waits
  // until nobody has any. The locker holds no key yet. The ranges count as one lock, and are
  // released as one. Gives about how many records they have.
  Task<Result<std::size_t>> AcquireRanges(Locker& locker, std::span<const KeyRange> ranges,
                                          std::chrono::milliseconds timeout, const Caller& caller);

  static bool Holds(const Locker& locker, const Record& record) {
    return (record.lock.load() & ~lock_word::kQueued) == lock_word::HeldBy(locker);
  }
  // Whether another's range keeps `locker` from this record.
  bool IsBlockedByRange(const Locker& locker, const Record& record) const {
    return ranges_.active() && record.space() == KeySpace::kUser &&
           ranges_.GateBefore(locker, record.key());
  }

  // Releases all but the first `keep` locks taken, or only those of them that `chosen` picks. May
  // run the successors' commits before it returns, so the caller must hold no log slot.
  void Release(Locker& locker, std::size_t keep = 0,
               const std::function<bool(const Record&)>& chosen = {});

  // Fails the waits whose time is up.
  void Tick() { queues_.Tick(); }

  const WaitQueues& queues() const { return queues_; }

 private:
  Task<Result<Record*>> QueueFor(Locker& locker, LockRequest request, const Caller& caller);
  Task<Result<Record*>> AcquireBehindRanges(Locker& locker, LockRequest request,
                                            const Caller& caller);
  // Takes a gate's lock, and gives it up again. Leaves in `timeout` what remains of it.
  Task<Status> PassGate(Locker& locker, std::string gate, std::chrono::milliseconds& timeout,
                        const Caller& caller);
  // Waits for each key in `ranges` that it finds locked. Gives the number of records passed.
  Task<Result<std::size_t>> Sweep(Locker& locker, std::span<const KeyRange> ranges,
                                  std::chrono::milliseconds timeout, const Caller& caller);
  // Adds a record that has just become the locker's to what it holds. Unlocks it instead, and
  // returns false, if a range blocks the locker from it.
  bool AddToHeld(Locker& locker, Record& record);
  // Under an EpochGuard.
  void Unlock(const Locker& locker, Record& record, ResumeInline resume_inline);

  Store& store_;
  WorkQueues& work_;
  const Clock& clock_;
  WaitStats& stats_;
  RangeLocks ranges_{store_.reclaimer()};
  WaitQueues queues_;
};

}  // namespace baton
