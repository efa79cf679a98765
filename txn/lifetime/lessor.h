#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <stop_token>

#include "base/background_thread.h"
#include "base/durable_horizon.h"
#include "base/task.h"
#include "txn/commit/large_commits.h"
#include "txn/commit/lease_table.h"
#include "txn/commit/pipeline.h"
#include "txn/common/memory_limit.h"
#include "txn/lock/lock_table.h"

namespace baton {

// Makes the commits that begin and end leases. Renewals need none, and go to the LeaseTable.
//
// Threads:  any method, from any thread. Tasks start and end on the caller's executor.
// Lifetime: no task is under way when it is destroyed.
class Lessor {
 public:
  struct Env {
    LeaseTable& leases;
    LockTable& locks;
    CommitPipeline& pipeline;
    LargeCommits& large_commits;
    const DurableHorizon& durable;
    const Leadership& leadership;
    const MemoryLimit& memory;
    const CurrentLimits& limits;
  };

  explicit Lessor(const Env& env) : env_(env) {}
  ~Lessor();

  // To the caller's principal. If it chooses the id, that fails with CONDITION_FAILED while in use.
  Task<Result<LeaseInfo>> Grant(std::chrono::milliseconds ttl, Caller caller, LeaseId id = 0);
  // Deletes the lease and all its keys, in one commit.
  Task<Result<Commit>> Revoke(LeaseId id, Caller caller);

  // Likewise for the leases whose time is up, or a thousand of them. It blocks until each has its
  // commit or is waiting for a lock, so one that waits holds up no other.
  void EndOverdue();
  // Gives every lease its full time, and from then on ends the overdue ones on its own thread.
  // `on_failure` is told of one failure a second at most.
  void Start(std::chrono::milliseconds pause, std::function<void(const Status&)> on_failure);
  // Once this returns, no lease starts to run out and `on_failure` is not called.
  void Stop();

  std::uint64_t expired() const { return expired_.load(); }

 private:
  enum class Ending : bool { kRevoked, kExpired };

  // These give the commit's position, and may end on any thread.
  Task<Result<Position>> CommitGrant(LeaseInfo& lease, const Caller& caller);
  Task<Result<Record*>> LockUnused(LeaseId& id, Locker& locker, const Caller& caller);
  Task<Result<Position>> End(LeaseId id, Ending ending, const Caller& caller);
  Task<Result<Position>> DeleteKeys(LeaseTable::Size size, Record& row, Ending ending,
                                    Locker& locker, const Caller& caller);

  // It may end on any thread.
  Task<Status> AwaitOutcome(const Result<Position>& commit, Executor& executor) const;
  Task<> StartEnding();
  // Both on its thread.
  void ExpireAll();
  Detached Expire(LeaseId id);

  const Env env_;
  std::stop_source closing_;
  std::atomic<std::uint64_t> expiring_ = 0;
  std::atomic<std::uint64_t> expired_ = 0;
  Status failure_;                           // Of an expiry, and not yet reported. On its thread.
  BackgroundThread thread_{"baton-leases"};  // Last, so that it stops first.
};

}  // namespace baton
