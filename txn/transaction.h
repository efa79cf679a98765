#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/spare_stop_source.h"
#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/commit/idempotency_claim.h"
#include "txn/commit/write_set.h"
#include "txn/committer.h"
#include "txn/common/caller.h"
#include "txn/common/memory_charge.h"
#include "txn/history/history.h"
#include "txn/lock/lock_plan.h"
#include "txn/lock/locking_reader.h"
#include "txn/lock/retry_gate.h"
#include "txn/lock/skip_locked_reader.h"
#include "txn/read/snapshot_reader.h"

namespace baton {

class Database;

// An interactive transaction. Begin comes first, and Commit last. Destroying it rolls back.
//
// This class checks each request, passes it to the part that does the work, and keeps the
// transaction's state. A failed request *dooms* it: the rest fail with ABORTED, unless RollBackTo
// revives it. A conflict, a deadlock, a snapshot too old or Cancel is final.
//
// Threads:  every method on its executor, where every task also ends. One request at a time; the
//           methods below "At any time" may be called while one is under way.
// Lifetime: no request is under way when it is destroyed.
class Transaction final : private Committer::Owner {
 public:
  struct Env {
    SnapshotReader::Env reader;
    LockingReader::Env locking_reader;
    SkipLockedReader::Env skip_locked_reader;
    const Committer& committer;
    History& history;
    LockTable& locks;
    RetryGate& retry_gate;
    const IdempotencyTable& ids;
    const DurableHorizon& durable;
    const Leadership& leadership;
    const MemoryLimit& memory;
    const CurrentLimits& limits;
    const Clock& clock;
    Executor& background;  // For freeing a large write set.
    TransactionIds& transaction_ids;
  };

  Transaction(const Env& env, Executor& executor);
  // With the Env of that database. Defined in database.cc, where all the parts are connected.
  Transaction(Database& database, Executor& executor);
  ~Transaction();

  // Gives a version only if the idempotency id has been used, or it reads the past.
  Task<Result<baton::Commit>> Begin(TransactionOptions options);

  // Before Begin: promises that a deferrable transaction will read only `range`, so that its fence
  // disturbs no writer outside that.
  void ConfineTo(const KeyRange& range) { reader_.ConfineTo(range); }

  // Before Begin: takes who `client` is and what limits it. All that outlives the transaction.
  void ActFor(const Caller& client) {
    caller_.principal = client.principal;
    caller_.writer = client.writer;
    caller_.lease_rights = client.lease_rights;
    caller_.budget = client.budget;
    caller_.flow_control = client.flow_control;
  }

  Task<Result<std::optional<Entry>>> Get(std::string_view key, Locking locking = Locking::kNone);
  // From one snapshot, even at read committed.
  Task<Result<Entries>> MGet(std::vector<std::string> keys);
  // With a sink, the rows go there. But one that locks or reads the past fills the page's items all
  // the same, since it may have to read them again, or runs on another thread.
  Task<Result<Page>> Scan(ScanOptions options, RowSink* sink = nullptr);
  Task<Result<std::uint64_t>> Count(KeyRange range);

  // Buffers a put, delete, add or expire.
  Task<Status> Write(const Operation& operation);
  // A scan, and a delete of each key. Returns how many.
  Task<Result<std::uint64_t>> Clear(KeyRange range, Locking locking = Locking::kNone);

  Status Savepoint(std::string name);
  Status RollBackTo(std::string_view name);

  // For the commit to store with the idempotency id.
  Status SetResult(std::string result);
  Task<Result<baton::Commit>> Commit();

  // Does nothing, but shows that the client is not idle.
  Status Ping();

  // Dooms it for a request that was refused before it got here, and returns the error to give.
  Status Refuse(const Status& cause);

  // Sets the deadline for the lock waits of the requests that follow, and takes back any Interrupt.
  void Prepare(Instant deadline);

  // At any time.

  // Fails every lock wait, the one under way included, until the next Prepare.
  void Interrupt() { stop_.RequestStop(); }
  // Rolls back now, or as soon as the request under way ends. A commit may still go through.
  void Cancel(std::string why) { Cancel(Status(Code::kAborted, std::move(why))); }
  void Cancel(Status why);  // That is ABORTED or NotLeader.
  // Cancels it if it has been holding locks for too long without a request.
  void CancelIfIdle(Instant now);

  const Locker& locker() const { return locker_; }
  // Without the keys to lock, the retry token, and the idempotency id and its options.
  const TransactionOptions& options() const { return options_; }
  Leadership::Tenure tenure() const { return tenure_; }
  bool busy() const { return busy_; }
  bool doomed() const { return !doom_.ok(); }
  const Status& doom() const { return doom_; }
  const WriteSet& writes() const { return writes_; }
  Instant idle_since() const { return idle_since_; }

 private:
  // Runs one request, unless doomed. `request` is called at once, and starts a task that holds no
  // reference to it.
  template <typename Request>
  auto RunRequest(Request request) -> decltype(request());
  template <typename Request>
  auto RunUndoomed(const Request& request) -> decltype(request());
  template <typename Outcome>
  Task<Outcome> EndRequestLater(Task<Outcome> task);
  Task<Status> ConfirmLead();
  // Dooms the transaction if the request has failed, and returns the error to give.
  Status EndRequest(const Status& outcome);
  void NoteActivity();
  Status Aborted() const;
  Status Doom(const Status& cause);
  // Lets go of its locks, its snapshot, its reads and its writes.
  void Release() override;
  void DiscardWrites();
  std::uint64_t FootprintBytes() const;

  Task<Result<baton::Commit>> Start();
  Task<Result<baton::Commit>> StartReadOnly(bool is_retry);
  Task<Result<baton::Commit>> TakeFirstLocks();
  Task<Result<baton::Commit>> StartInPast();
  Task<Status> OpenClaim();
  bool is_repeat() const { return claim_ && claim_->is_repeat(); }
  // As IdempotencyClaim::AddRequest. Null without an id.
  Fingerprint* AddToFingerprint(std::string_view request, bool is_read);

  Status CheckWritable() const;
  Task<Result<std::optional<Entry>>> ReadKey(std::string_view key, bool continues);
  Task<Result<Entries>> ReadKeys(std::vector<std::string> keys);
  Task<Result<Page>> ReadPage(ScanOptions options, RowSink* sink);
  Status CheckWrite(const Operation& operation);
  Status Buffer(const Operation& operation);
  Task<Result<std::uint64_t>> DeleteAll(ScanOptions scan);

  const Env& env_;
  TransactionOptions options_;  // Once it has begun, any `at` is a version.
  SpareStopSource stop_;
  Caller caller_;
  MemoryCharge charge_{caller_, [this] { return FootprintBytes(); }};

  const Leadership::Tenure tenure_ = env_.leadership.tenure();
  // In a cluster: taken as the transaction began, and kept until it has been confirmed.
  std::optional<Leadership::Ticket> round_;
  Locker locker_;
  WriteSet writes_;
  SnapshotReader reader_{env_.reader, options_, writes_, *caller_.executor};
  LockingReader locking_reader_{env_.locking_reader, options_, caller_, locker_, reader_, charge_};
  SkipLockedReader skip_locked_reader_{env_.skip_locked_reader, caller_, locker_, writes_, reader_};
  LockPlan lock_plan_;
  RetryGate::Pass retry_pass_{locker_};
  std::unique_ptr<IdempotencyClaim> claim_;  // If it has an id.

  // Only on its executor.
  bool busy_ = false;
  Status doom_;
  std::optional<Status> cancellation_;
  Instant idle_since_;
};

}  // namespace baton
