#pragma once

#include "base/durable_horizon.h"
#include "base/task.h"
#include "baton/status.h"
#include "txn/commit/idempotency_claim.h"
#include "txn/commit/large_commits.h"
#include "txn/commit/pipeline.h"
#include "txn/commit/write_set.h"
#include "txn/common/memory_limit.h"
#include "txn/lock/lock_table.h"
#include "txn/lock/retry_gate.h"
#include "txn/read/snapshot_reader.h"

namespace baton {

// Commits interactive transactions. It locks the keys that one has written, in order, evaluates the
// writes, sends them through the CommitPipeline, lets go of the locks, and waits for the sync.
//
// Threads: any method, from any thread. A task starts on the caller's executor, and may end on any.
class Committer {
 public:
  struct Env {
    const Index& index;
    LockTable& locks;
    const RetryGate& retry_gate;
    CommitPipeline& pipeline;
    LargeCommits& large_commits;
    const DurableHorizon& durable;
    const Leadership& leadership;
    const MemoryLimit& memory;
    const CurrentLimits& limits;
    const Clock& clock;
  };

  class Owner {
   public:
    // Frees the transaction's locks and its snapshot. Called once the commit has its place, and
    // before the sync. A commit that loses keeps its locks, since they go into the retry token.
    virtual void Release() = 0;

   protected:
    ~Owner() = default;
  };

  // The transaction to commit. All of it outlives the task.
  struct Request {
    const TransactionOptions& options;
    const Caller& caller;
    Locker& locker;
    SnapshotReader& reader;
    WriteSet& writes;
    const IdempotencyClaim* idempotency;  // Null unless it holds a new id.
    Owner& owner;
    Leadership::Tenure tenure;                       // In which it began.
    const std::optional<Leadership::Ticket>& round;  // Unless it has been confirmed.
  };

  explicit Committer(const Env& env) : env_(env) {}

  Task<Result<baton::Commit>> Commit(const Request& request) const;

 private:
  // For one that has written nothing, and so needs no record.
  Task<Result<baton::Commit>> CommitReads(Request request) const;
  Task<Result<baton::Commit>> CommitWrites(Request request) const;
  Status CheckRoom(const Request& request) const;
  Task<Status> LockAndEvaluate(const Request& request, const LargeCommits::Placement& placement,
                               WriteBatch& batch) const;
  // CommitPipeline::Commit, as often as it takes to get the keys that end in the version.
  Task<Result<Position>> CommitVersioned(const Request& request,
                                         const LargeCommits::Placement& placement,
                                         WriteBatch& batch, const ReadsToValidate* reads) const;

  const Env env_;
};

}  // namespace baton
