#pragma once

#include <chrono>

#include "base/error.h"
#include "base/task.h"
#include "txn/commit/large_commits.h"
#include "txn/commit/one_shot_evaluation.h"
#include "txn/lock/lock_table.h"

namespace baton {

// Locks all of `keys`, and gives each its record. Those who lock this way cannot deadlock with each
// other. It may end on any thread.
inline Task<Status> LockInOrder(LockTable& locks, Locker& locker, LockedKeys& keys,
                                std::chrono::milliseconds timeout,
                                const LargeCommits::Placement& placement) {
  const std::size_t held_before = locker.held().size();
  for (auto key = keys.begin(); key != keys.end();) {
    LockRequest request{KeySpace::kUser, key->first, timeout, placement.runs_anywhere()};
    const Result<Record*> locked =
        co_await locks.AcquireUnlessBlocked(locker, request, placement.caller());
    BATON_CO_TRY(locked);
    if (*locked != nullptr) {
      (key++)->second.record = *locked;
      continue;
    }
    // The range's holder may want these keys next, and would lose any deadlock with a one-shot.
    locks.Release(locker, held_before);
    BATON_CO_TRY(co_await locks.AwaitRange(locker, request, placement.caller()));
    timeout = request.timeout;
    key = keys.begin();
  }
  co_return Status();
}

}  // namespace baton
