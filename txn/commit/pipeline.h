#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/counters.h"
#include "base/task.h"
#include "baton/status.h"
#include "storage/store.h"
#include "txn/commit/lease_table.h"
#include "txn/commit/system_table.h"
#include "txn/commit/write_batch.h"
#include "txn/common/leadership.h"
#include "txn/ssi/validator.h"
#include "wal/log.h"

namespace baton {

// The path that every write takes, once its keys are locked and its versions evaluated.
//
//   1. List the keys that join a lease, encode the commit record, and take credit for it from the
//      log. All waiting for room ends here, and so does all refusing for lack of it.
//   2. Claim a log slot, and set a commit intent on each user key.
//   3. Reserve log space, which yields the commit position `c`, and publish that in the intents.
//      Keys that end in `c` can be locked and given their intents only now.
//   4. If there are reads, validate them, which yields the serial position `p`.
//   5. Copy the record into the log, install the versions in place of the intents, free the slot.
//   6. Ask the log for a flush.
//
// The caller then releases the locks, and only after that waits for the DurableHorizon to reach
// `c`. A successor's record lies later in the log, so every durable prefix is consistent, and one
// sync covers many commits of one key.
//
// Threads: any method, from any thread. `executor` is where to go on if step 1 has to wait.
class CommitPipeline {
 public:
  struct Env {
    wal::Log& log;
    Store& store;
    const SystemTables& system_tables;
    LeaseTable& leases;
    Validator& validator;
    const Leadership& leadership;
    const Clock& clock;
  };

  enum class Event : std::uint8_t {
    kCommits,
    kMutations,  // Keys written.
    kExpiries,   // Those of them whose lifetime had run out.
    kCount,
  };

  explicit CommitPipeline(const Env& env) : env_(env) {}

  // Gives `c`. The batch is not empty, and is used up. `reads` is null if there are none to check.
  //
  // Fails with LOCK_BUSY if one of its versioned keys cannot be had, and leaves the batch as it
  // was. The caller then waits for the lock of the key that this names, and tries again. A range
  // that was in the way is free by then, and the next to want it waits for that key.
  Task<Result<Position>> Commit(WriteBatch& batch, const ReadsToValidate* reads,
                                Executor& executor);
  // Likewise without reads, versioned keys or a put that names a lease, so that it cannot fail.
  // Gives nothing if it would have to wait.
  std::optional<Position> TryCommit(WriteBatch& batch);

  // Deletes keys whose lifetime has run out. The caller has locked them, and user keys are in
  // order.
  //
  // This is a commit like any other, so snapshots, validation, the log and watches need to know
  // nothing of time. Whoever locks an overdue key makes it, and then goes on as if the Expirer had
  // been on time. The Expirer passes over locked keys, and a hot key is never unlocked.
  Task<Result<Position>> CommitExpiry(std::span<Record* const> overdue, Executor& executor);

  // Commits an empty record. `at_position` is given its `c` while the slot is held: D cannot pass
  // it meanwhile, and no later writer with stale reads can finish its validation.
  Task<Status> CommitFence(const std::function<void(Position)>& at_position, Executor& executor);

  // On a follower: steps 2 and 5, for a commit that the leader has given its position and logged.
  void InstallDecided(WriteBatch& batch, Position commit);

  // What to tell the client after waiting for D, which gave `durable`. Both fail with
  // OUTCOME_UNKNOWN if the log failed first, or the node was deposed. The second is for a request
  // that wrote, and also fails if the log's files have gone meanwhile.
  Status OutcomeOfSync(bool durable) const;
  Status OutcomeOfWrite(bool durable) const;

  const Counters<Event>& events() const { return events_; }

 private:
  // Also completes the versions with what follows from those that they replace.
  std::string Encode(WriteBatch& batch) const;
  Task<Result<Position>> CommitWithCredit(WriteBatch& batch, const ReadsToValidate* reads,
                                          std::string payload, Executor& executor);
  // Steps 2 to 6, and steps 2 to 5. Plain functions, because nothing in them may suspend.
  Result<Position> AppendAndFlush(WriteBatch& batch, const ReadsToValidate* reads,
                                  std::string&& payload);
  Result<Position> AppendAndInstall(WriteBatch& batch, const ReadsToValidate* reads,
                                    std::string& payload);
  // The rest of step 3. On success the keys are in the batch, and in its record.
  Status AddVersionedKeys(WriteBatch& batch, Position commit, std::string& payload);
  void InstallAll(WriteBatch& batch, Position commit, Position serial);
  void Install(LockedKey& write, Position commit, Position serial);

  const Env env_;
  Counters<Event> events_;
};

}  // namespace baton
