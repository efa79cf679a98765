#include "txn/lock/lock_table.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/pause_point.h"
#include "txn/common/pacer.h"
#include "txn/lock/deadlock.h"
#include "txn/lock/lock_names.h"

namespace baton {

bool LockTable::TryAcquire(Locker& locker, Record& record) {
  std::uintptr_t word = record.lock.load();
  if ((word & ~lock_word::kQueued) == lock_word::HeldBy(locker)) return true;
  if (word != Record::kUnlocked || IsBlockedByRange(locker, record) ||
      !record.lock.compare_exchange_strong(word, lock_word::HeldBy(locker))) {
    return false;
  }
  return AddToHeld(locker, record);
}

// It has locked and now looks for ranges, while their holder lists them and then looks for locks.
// So one of the two sees the other.
bool LockTable::AddToHeld(Locker& locker, Record& record) {
  if (IsBlockedByRange(locker, record)) {
    const EpochGuard guard;
    Unlock(locker, record, ResumeInline::kNo);
    return false;
  }
  const auto inspection = locker.LockHeld();
  locker.held_.push_back(&record);
  return true;
}

Record* LockTable::TryAcquire(Locker& locker, KeySpace space, std::string_view key,
                              const Index::Hint& hint) {
  stats_.CountCall(WaitKind::kKeyLock);
  const EpochGuard guard;
  Record& record = store_.FindOrCreate(space, key, hint);
  BATON_PAUSE("lock: found record");
  return TryAcquire(locker, record) ? &record : nullptr;
}

Task<Result<Record*>> LockTable::Acquire(Locker& locker, LockRequest request,
                                         const Caller& caller) {
  if (Record* const record = TryAcquire(locker, request.space, request.key)) return record;
  return AcquireBehindRanges(locker, request, caller);
}

Task<Result<Record*>> LockTable::AcquireUnlessBlocked(Locker& locker, LockRequest request,
                                                      const Caller& caller) {
  if (Record* const record = TryAcquire(locker, request.space, request.key)) return record;
  return QueueFor(locker, request, caller);
}

Task<Result<Record*>> LockTable::QueueFor(Locker& locker, LockRequest request,
                                          const Caller& caller) {
  LockWait wait(locker, *caller.executor);
  wait.may_resume_inline = request.may_resume_inline;
  wait.will_stay = request.timeout.count() != 0;
  if (wait.will_stay && caller.flow_control != nullptr) caller.flow_control->OnWait();
  wait.since = clock_.Now();
  // One that leaves by itself must not be taken for overdue in the moment that it is in the queue.
  wait.deadline =
      wait.will_stay ? std::min(caller.deadline, wait.since + request.timeout) : Instant::max();
  while (true) {
    const EpochGuard guard;
    wait.record = &store_.FindOrCreate(request.space, request.key);
    if (TryAcquire(locker, *wait.record)) co_return wait.record;
    if (IsBlockedByRange(locker, *wait.record)) co_return nullptr;
    if (!queues_.Enqueue(wait)) {
      // A dying record leaves the index in a moment, unless the pruner has lost its core.
      if (wait.record->lock.load() == Record::kDying) {
        BATON_PAUSE("lock: met a dying record");
        std::this_thread::yield();
      }
      continue;
    }
    BATON_PAUSE("lock: enqueued");
    if (!wait.will_stay) {
      queues_.Abandon(wait, Code::kLockBusy, "would have to wait for");
    } else if (!locker.held_.empty()) {
      DeadlockDetector(queues_).BreakCycleThrough(locker);
    }
    break;
  }

  {
    const std::stop_callback on_stop(caller.stop, [this, &wait] {
      queues_.Abandon(wait, Code::kAborted, "cancelled while waiting for");
    });
    co_await wait.wakeup.Wait();
  }
  BATON_CO_TRY(wait.outcome);
  if (caller.deadline != Instant::max() && clock_.Now() >= caller.deadline) {
    // The caller is about to stop listening, and would not learn whether it had committed.
    const EpochGuard guard;
    queues_.events().Add(LockEvent::kTimeouts);
    FailureDetails details;
    if (request.space == KeySpace::kUser) details.keys.emplace_back(request.key);
    const std::string message = "the deadline passed while waiting for " + NameOf(*wait.record);
    Unlock(locker, *wait.record, ResumeInline::kNo);
    co_return Status(Code::kLockTimeout, message, std::move(details));
  }
  co_return AddToHeld(locker, *wait.record) ? wait.record : nullptr;
}

Task<Status> LockTable::PassGate(Locker& locker, std::string gate,
                                 std::chrono::milliseconds& timeout, const Caller& caller) {
  using std::chrono::milliseconds;
  const std::size_t held_before = locker.held().size();
  const LockRequest request{KeySpace::kRanges, gate, timeout};
  const Instant began = clock_.Now();
  BATON_CO_TRY(co_await AcquireUnlessBlocked(locker, request, caller));
  Release(locker, held_before);
  const auto waited = std::chrono::round<milliseconds>(clock_.Now() - began);
  timeout = std::max(timeout - waited, std::min(timeout, milliseconds(1)));
  co_return Status();
}

Task<Status> LockTable::AwaitRange(Locker& locker, LockRequest& request, const Caller& caller) {
  std::optional<std::string> gate = ranges_.GateBefore(locker, request.key);
  if (!gate) return Status();
  return PassGate(locker, *std::move(gate), request.timeout, caller);
}

Task<Result<Record*>> LockTable::AcquireBehindRanges(Locker& locker, LockRequest request,
                                                     const Caller& caller) {
  while (true) {
    const Result<Record*> record = co_await QueueFor(locker, request, caller);
    if (!record.ok() || *record != nullptr) co_return record;
    BATON_CO_TRY(co_await AwaitRange(locker, request, caller));
  }
}

Task<Result<std::size_t>> LockTable::AcquireRanges(Locker& locker, std::span<const KeyRange> ranges,
                                                   std::chrono::milliseconds timeout,
                                                   const Caller& caller) {
  const std::size_t held_before = locker.held().size();
  const std::string gate = RangeLocks::GateOf(ranges);
  while (true) {
    const LockRequest for_gate{KeySpace::kRanges, gate, timeout};
    BATON_CO_TRY(co_await Acquire(locker, for_gate, caller));
    std::optional<std::string> other = ranges_.TryAdd(locker, ranges);
    if (!other) break;
    Release(locker, held_before);
    BATON_CO_TRY(co_await PassGate(locker, *std::move(other), timeout, caller));
  }

  // One who is still at work in the ranges could lock a key behind the sweep, and let go of the one
  // ahead of it. After a sweep during which nobody locked any, all keys are free.
  while (true) {
    const std::uint64_t intrusions = ranges_.IntrusionsAt(ranges.front().start);
    const Result<std::size_t> records = co_await Sweep(locker, ranges, timeout, caller);
    if (!records.ok() || ranges_.IntrusionsAt(ranges.front().start) == intrusions) {
      co_return records;
    }
  }
}

// Each key is let go at once. Its holder may need the next, and must not meet us there.
Task<Result<std::size_t>> LockTable::Sweep(Locker& locker, std::span<const KeyRange> ranges,
                                           std::chrono::milliseconds timeout,
                                           const Caller& caller) {
  const std::size_t held_before = locker.held().size();
  std::size_t records = 0;
  Pacer pacer(*caller.executor);
  for (const KeyRange& range : ranges) {
    for (Index::Cursor cursor(store_.index(), range, false); !cursor.done();) {
      std::vector<std::string> locked;
      {
        const EpochGuard guard;
        for (const Record* const record : cursor.Next()) {
          ++records;
          if (Record::IsHeld(record->lock.load())) locked.emplace_back(record->key());
        }
      }
      for (const std::string& key : locked) {
        const LockRequest for_key{KeySpace::kUser, key, timeout};
        BATON_CO_TRY(co_await Acquire(locker, for_key, caller));
        Release(locker, held_before);
      }
      co_await pacer.After(Index::Cursor::kBatchMax);
    }
  }
  co_return records;
}

void LockTable::Unlock(const Locker& locker, Record& record, ResumeInline resume_inline) {
  if (record.space() == KeySpace::kRanges) {
    for (const KeyRange& range : ranges_.Remove(locker, record.key())) work_.OfferAll(range);
  }
  std::uintptr_t alone = lock_word::HeldBy(locker);
  if (!record.lock.compare_exchange_strong(alone, Record::kUnlocked)) {
    queues_.HandOff(record, resume_inline);
  }
  if (work_.active() && record.space() == KeySpace::kUser && record.newest().present() &&
      !record.newest().IsDelayed(clock_)) {
    work_.Offer(record.key());
  }
}

void LockTable::Release(Locker& locker, std::size_t keep,
                        const std::function<bool(const Record&)>& chosen) {
  if (locker.held_.size() <= keep) return;
  locker.outside_.held = std::min(locker.outside_.held, keep);
  Locker::Records released;
  {
    const auto inspection = locker.LockHeld();
    Locker::Records& held = locker.held_;
    auto* first = held.begin() + keep;
    if (chosen) {
      first = std::partition(first, held.end(), [&](Record* record) { return !chosen(*record); });
    }
    if (first == held.begin()) {
      released = std::move(held);
      held.clear();  // NOLINT(bugprone-use-after-move): this makes it usable again.
    } else {
      released.assign(first, held.end());
      held.erase(first, held.end());
    }
  }
  {
    const EpochGuard guard;
    for (Record* const record : released) Unlock(locker, *record, ResumeInline::kYes);
  }
  RunInlineWakeups();
}

}  // namespace baton
