#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/write_set.h"
#include "txn/common/caller.h"
#include "txn/lock/locker.h"
#include "txn/lock/own_keys.h"
#include "txn/read/known_gap.h"
#include "txn/ssi/read_set.h"
#include "txn/ssi/snapshots.h"

namespace baton {

struct Engine;
struct CommitPlan;
class CommitSite;
class PageBuilder;
class Database;

// An interactive transaction. Begin comes first, and Commit last. Destroying it rolls back.
//
// A failed request dooms it: the rest fail with ABORTED, unless RollBackTo revives it. A conflict,
// a deadlock, a snapshot too old or Cancel is final.
//
// Threads:  every method on its home thread, where every task also ends. One request at a time;
//           the methods below "At any time" may be called while one is under way.
// Lifetime: no request is under way when it is destroyed.
class Transaction {
 public:
  Transaction(Database& database, Executor& executor);
  ~Transaction();

  // Gives a version only if the idempotency id has been used.
  Task<Result<baton::Commit>> Begin(TransactionOptions options);

  // Before Begin: promises that a deferrable transaction will read only `range`, so that its fence
  // disturbs no writer outside that.
  void ConfineTo(const KeyRange& range) { fenced_ = range; }

  // Before Begin: as in Caller. All outlive it.
  void ActFor(std::string_view principal, MemoryBudget* budget,
              FlowControl* flow_control = nullptr) {
    caller_.flow_control = flow_control;
    caller_.principal = principal;
    caller_.budget = budget;
  }

  Task<Result<std::optional<Entry>>> Get(std::string key, Locking locking = Locking::kNone);
  Task<Result<Page>> Scan(ScanOptions options);
  Task<Result<std::uint64_t>> Count(KeyRange range);

  // Buffers a put, delete, add or expire.
  Task<Status> Write(Operation operation);
  // A scan, and a delete of each key. Returns how many.
  Task<Result<std::uint64_t>> Clear(KeyRange range, Locking locking = Locking::kNone);

  Status Savepoint(std::string name);
  Status RollBackTo(std::string_view name);

  Task<Result<baton::Commit>> Commit();

  // Does nothing, but shows that the client is not idle.
  Status Ping();

  // Dooms it for a request that was refused before it got here, and returns the error to give.
  Status Refuse(const Status& cause);

  // Sets the deadline for the lock waits of the requests that follow, and takes back any Interrupt.
  void Prepare(Instant deadline);

  // At any time.

  // Fails every lock wait, the one under way included, until the next Prepare.
  void Interrupt() { stop_.request_stop(); }
  // Rolls back now, or as soon as the request under way ends. A commit may still go through.
  void Cancel(std::string why);
  // Cancels it if it has been holding locks for too long without a request.
  void CancelIfIdle(Instant now);

  const Locker& locker() const { return locker_; }
  const TransactionOptions& options() const { return options_; }
  bool busy() const { return busy_; }
  bool doomed() const { return !doom_.ok(); }
  const Status& doom() const { return doom_; }
  const WriteSet& writes() const { return writes_; }
  Instant idle_since() const { return idle_since_; }

 private:
  static constexpr UnixMillis kNoExpirySeen = INT64_MAX;

  // The first answer under the idempotency id.
  struct FirstCommit {
    std::uint64_t fingerprint;
    Position version;
  };

  // transaction_step.h

  // Runs one request, unless doomed. `request` is called at once, and starts a task that holds no
  // reference to it.
  template <typename Request>
  auto Step(Request request) -> decltype(request());
  template <typename Outcome>
  Task<Outcome> EndRequestLater(Task<Outcome> task);

  // transaction.cc

  // Dooms the transaction if the request has failed, and returns the error to give.
  Status EndRequest(const Status& outcome);
  Status Aborted() const;
  Status Doom(const Status& cause);
  void Finish();
  void DiscardWrites();
  // Brings the allowance up to date with what is held. On the home thread.
  Status Charge();
  Task<Result<baton::Commit>> Start(std::string_view retry_token, std::string idempotency_id);
  Task<Result<baton::Commit>> TakeFirstLocks();
  Task<Status> ClaimIdempotencyId();
  Status CheckWritable() const;
  // Adds a request to the fingerprint. What follows a read may depend on the data, and is left out.
  Fingerprint* Fingerprinting(std::string_view request, bool is_read);

  // transaction_retry.cc

  std::string MakeRetryToken(const Status& cause) const;
  // Sets out what this try will lock first.
  Status AdoptRetryToken(std::string_view bytes);

  // transaction_writes.cc

  Status CheckWrite(const Operation& operation);
  Status Buffer(const Operation& operation);
  Task<Result<std::uint64_t>> DeleteAll(ScanOptions scan);

  // transaction_reads.cc

  // Both take a snapshot if one is due, and only the first can make a fence. With `keep`,
  // kReadCommitted keeps its last one.
  Task<Status> PrepareSnapshot(bool keep);
  void TakeSnapshot(bool keep);
  Snapshot PinVisible() const;
  void NoteExpiry(const Version* shown) {
    if (shown != nullptr && shown->expires_at != 0) {
      first_expiry_seen_ = std::min(first_expiry_seen_, shown->expires_at);
    }
  }
  Result<std::optional<EntryView>> View(std::string_view key, const Version* stored,
                                        const baton::Write* own);
  Result<std::optional<Entry>> ReadKey(std::string_view key);
  Task<Result<std::optional<Entry>>> CertifyAndReadKey(std::string key);
  Task<Result<Page>> ReadPage(ScanOptions options);
  Task<Result<std::uint64_t>> CountKeys(KeyRange range);
  // Calls `visit(key, entry)` on what the transaction sees until it returns false. Gives the number
  // of records passed.
  template <typename Visit>
  Task<Result<std::size_t>> Walk(KeyRange range, bool reverse, Visit visit);
  Task<Result<std::size_t>> FillPage(const ScanOptions& options, PageBuilder& builder);
  Task<Status> NoteRead(const KeyRange& range, std::size_t records);
  bool certifies_reads() const;
  bool remembers_reads() const;
  bool needs_fence() const;

  // transaction_locking.cc

  Task<Result<Record*>> Lock(std::string_view key, Locking locking);
  // For keys that have just been locked and are overdue, in order.
  Task<Result<Position>> ExpireLocked(std::span<Record* const> overdue, Executor& here);
  Task<Status> LockInOrder(std::vector<std::string>& keys);
  Task<Status> AdvanceSnapshot(Position newest);
  // Fails with CONFLICT if anything read so far is not the same at `later`, which is visible.
  Task<Status> CheckReadsHoldAt(Position later);
  Task<Result<std::optional<Entry>>> LockKey(std::string key, Locking locking);
  Task<Result<Page>> LockPage(const ScanOptions& options);
  Task<Result<Page>> TakeAvailable(const ScanOptions& options);
  Task<Result<std::size_t>> LockAvailable(const ScanOptions& options, KeyRange range,
                                          PageBuilder& builder);

  // transaction_commit.cc

  Result<baton::Commit> Repeat();
  Task<Result<baton::Commit>> CommitReads();
  Task<Status> CertifyReads();
  Task<Result<baton::Commit>> CommitWrites();
  Task<Status> PlanWrites(const CommitSite& site, CommitPlan& plan);
  Status CheckNotOverwritten(const Record* record, const baton::Write& write) const;
  Status ReadOverwritten(std::string_view key) const;
  Status Overwritten(std::string_view key, std::string_view since) const;

  Engine& engine_;
  TransactionOptions options_;
  KeyRange fenced_;
  std::stop_source stop_;
  Caller caller_;
  Locker locker_;
  Snapshot snapshot_;
  ReadSet reads_;
  UnixMillis first_expiry_seen_ = kNoExpirySeen;  // Of all the versions that it has been shown.
  WriteSet writes_;
  OwnKeys own_keys_{locker_, writes_};
  KnownGap known_gap_;
  std::vector<KeyRange> lock_ranges_;  // From the retry token.
  std::uint8_t losses_ = 0;            // Of earlier tries.
  std::string scratch_;

  std::uint64_t named_bytes_ = 0;  // Of the options, the keys ever locked, and a page being locked.
  bool stores_ = false;
  bool skipped_locks_ = false;
  Record* receipt_ = nullptr;  // Locked.
  std::optional<FirstCommit> first_commit_;
  Fingerprint fingerprint_;
  bool fingerprint_complete_ = false;

  // Home thread only.
  bool busy_ = false;
  std::uint64_t charged_bytes_ = 0;
  Status doom_;
  std::optional<std::string> cancellation_;
  Instant idle_since_;
};

}  // namespace baton
