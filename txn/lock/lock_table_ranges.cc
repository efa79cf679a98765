// Taking ranges, and waiting for those that others hold.

#include <utility>

#include "base/error.h"
#include "txn/common/pacer.h"
#include "txn/lock/lock_table.h"

namespace baton {

Task<Status> LockTable::PassGate(Locker& locker, std::string gate,
                                 std::chrono::milliseconds timeout, const Caller& caller) {
  const std::size_t held_before = locker.held().size();
  const LockRequest request{KeySpace::kRanges, gate, timeout};
  BATON_CO_TRY(co_await AcquireUnlessBarred(locker, request, caller));
  Release(locker, held_before);
  co_return Status();
}

Task<Status> LockTable::AwaitRange(Locker& locker, LockRequest request, const Caller& caller) {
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

Task<Status> LockTable::AcquireRanges(Locker& locker, std::span<const KeyRange> ranges,
                                      std::chrono::milliseconds timeout, const Caller& caller) {
  const std::size_t held_before = locker.held().size();
  const std::string gate = RangeLocks::GateOf(ranges);
  const LockRequest for_gate{KeySpace::kRanges, gate, timeout};
  while (true) {
    BATON_CO_TRY(co_await Acquire(locker, for_gate, caller));
    std::optional<std::string> other = ranges_.TryAdd(locker, ranges);
    if (!other) break;
    Release(locker, held_before);
    BATON_CO_TRY(co_await PassGate(locker, *std::move(other), timeout, caller));
  }

  // Each key is let go at once. Its holder may need the next, and must not meet us there.
  Pacer pacer(*caller.executor);
  for (const KeyRange& range : ranges) {
    for (Index::Cursor cursor(store_.index(), range, false); !cursor.done();) {
      std::vector<std::string> locked;
      {
        const EpochGuard guard;
        for (const Record* const record : cursor.Next()) {
          if (Record::IsHeld(record->lock.load())) locked.emplace_back(record->key());
        }
      }
      for (const std::string& key : locked) {
        const LockRequest for_key{KeySpace::kUser, key, timeout};
        BATON_CO_TRY(co_await Acquire(locker, for_key, caller));
        Release(locker, held_before + 1);
      }
      co_await pacer.After(Index::Cursor::kBatchMax);
    }
  }
  co_return Status();
}

}  // namespace baton
