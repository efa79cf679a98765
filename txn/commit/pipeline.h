#pragma once

// The path that every write takes, once its keys are locked.
//
//   1. Encode the record, and take credit for it. All waiting and refusing ends here.
//   2. Claim a log slot, and mark the keys as committing.
//   3. Reserve log space, which yields `c`, and publish that in the marks.
//   4. Revisit the reads, which yields `p`.
//   5. If `p < c`, check that nothing stands in the way.
//   6. Stamp the reads, copy the record, install the versions in place of the marks, free the slot.
//
// The caller then releases the locks, and only after that waits for the sync. A successor's record
// lies later in the log, so every durable prefix is consistent, and one sync covers many commits of
// one key.

#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/task.h"
#include "baton/status.h"
#include "txn/engine.h"

namespace baton {

struct CommitPlan {
  absl::InlinedVector<PendingWrite, 2> writes;  // Not empty. User keys are in key order.
  // To be validated, if set. Then the snapshot is set too.
  const ReadSet* reads = nullptr;
  const Snapshot* snapshot = nullptr;
  bool strict = false;     // Every read must still hold.
  bool is_expiry = false;  // Its deletes are lifetimes running out.
};

// Returns `c`. `here` is where to go on if step 1 has to wait: the executor of a CommitSite.
Task<Result<Position>> Publish(Engine& engine, CommitPlan& plan, Executor& here);

// Likewise for a plan without reads, which cannot fail. Gives nothing if it would have to wait.
std::optional<Position> TryPublish(Engine& engine, CommitPlan& plan);

// For the wait for the sync. Fails with OUTCOME_UNKNOWN if the log fails first.
Status OutcomeOfSync(bool durable);
// Likewise for one that wrote, which also fails if the log's files have gone meanwhile.
Status OutcomeOfWrite(const wal::Log& log, bool durable);

// Decides where a commit runs: at home, or on the large commits' thread.
class CommitSite {
 public:
  CommitSite(Engine& engine, Caller caller, std::size_t keys, std::uint64_t bytes,
             const ReadSet* reads);
  ~CommitSite();
  CommitSite(const CommitSite&) = delete;
  CommitSite& operator=(const CommitSite&) = delete;

  // co_await first.
  Executor::Hop Enter() const { return caller_.executor->Enter(); }
  Executor& executor() const { return *caller_.executor; }
  std::string_view principal() const { return caller_.principal; }

  // Locks a key that is about to be committed.
  Task<Result<Record*>> Lock(Locker& locker, KeySpace space, std::string_view key,
                             std::chrono::milliseconds timeout) const {
    return engine_.locks.Acquire(locker, {space, key, timeout, !away_}, caller_);
  }
  // The same in two halves. See LockTable.
  Task<Result<Record*>> LockUnlessBarred(Locker& locker, KeySpace space, std::string_view key,
                                         std::chrono::milliseconds timeout) const {
    return engine_.locks.AcquireUnlessBarred(locker, {space, key, timeout, !away_}, caller_);
  }
  Task<Status> AwaitRange(Locker& locker, std::string_view key,
                          std::chrono::milliseconds timeout) const {
    return engine_.locks.AwaitRange(locker, {KeySpace::kUser, key, timeout}, caller_);
  }

 private:
  Engine& engine_;
  Caller caller_;
  bool large_;
  bool away_;
};

}  // namespace baton
