#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/durable_horizon.h"
#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/commit/idempotency_claim.h"
#include "txn/commit/large_commits.h"
#include "txn/commit/one_shot_evaluation.h"
#include "txn/commit/one_shot_steps.h"
#include "txn/commit/pipeline.h"
#include "txn/common/memory_limit.h"
#include "txn/common/reply_charge.h"
#include "txn/lock/lock_table.h"
#include "txn/ssi/range_stamps.h"

namespace baton {

// A one-shot from its first lock to its last: it locks its idempotency id, any ranges, and then
// every key that it names, in order. It evaluates, and commits. Destroying it releases the locks.
//
// Threads:  one at a time. Run starts on the placement's executor, and may end on any thread.
// Lifetime: outlived by all that it is given.
class OneShotAttempt {
 public:
  struct Env {
    const Index& index;
    LockTable& locks;
    RangeStamps& range_stamps;
    CommitPipeline& pipeline;
    const IdempotencyTable& ids;
    const DurableHorizon& durable;
    const Leadership& leadership;
    const MemoryLimit& memory;
    const CurrentLimits& limits;
    const Clock& clock;
  };

  OneShotAttempt(const Env& env, const OneShot& request, const Steps& steps,
                 LargeCommits::Placement& placement, ReplyCharge& charge)
      : env_(env), request_(request), steps_(steps), placement_(placement), charge_(charge) {}
  ~OneShotAttempt() { env_.locks.Release(locker_); }

  Task<Result<OneShotResult>> Run();

  // What must be durable before the answer is given.
  Position position() const { return position_; }
  bool wrote() const { return wrote_; }

 private:
  // For a key with a suffix. Gives null, and notes the key, if it is locked or overdue.
  Record* TryLockLate(const std::string& key);
  // Waiting for that key now would be out of order, and could deadlock with another one-shot.
  void StartOverWith(std::string busy_key);

  Result<OneShotResult> Repeat();
  Status CheckRoom() const;
  std::uint64_t CopiedBytes() const;
  void NameKeys();
  Task<Status> LockRanges();
  // Those that it may have to write: the overdue ones, and those that a clear covers.
  Status NameKeysInRanges();
  std::vector<Record*> Overdue() const;
  WriteBatch TakeWrites(const Result<OneShotResult>& answer);
  // Where one that writes nothing is ordered: just after D and all that it saw.
  Position PositionOfReads() const;
  // For what was read and not written.
  void StampReads();

  const Env& env_;
  const OneShot& request_;
  const Steps& steps_;
  LargeCommits::Placement& placement_;
  ReplyCharge& charge_;
  Locker locker_;
  std::unique_ptr<IdempotencyClaim> claim_;  // Large, and most waiters for a hot key have none.
  LockedKeys keys_;
  VersionedPuts versioned_;
  std::string busy_key_;
  std::vector<std::string> late_keys_;  // Each was once the busy key, and is now locked in order.
  std::vector<std::string> keys_in_ranges_;
  Status ranges_fit_;  // If not, that is the answer.
  Position newest_in_ranges_ = 0;
  Position position_ = 0;
  bool wrote_ = false;
};

}  // namespace baton
