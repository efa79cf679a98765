// A transaction's life: its begin, its failures, and what it holds until its end.

#include "txn/transaction.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "txn/common/memory_limit.h"
#include "txn/database.h"
#include "txn/engine.h"
#include "txn/transaction_step.h"
#include "txn/waiting.h"

namespace baton {
namespace {

// Freeing this many writes takes about a millisecond.
constexpr std::size_t kDiscardedInPlaceMax = 16'384;

Detached Discard([[maybe_unused]] WriteSet writes, Executor& elsewhere) {
  co_await elsewhere.Enter();
}

}  // namespace

Transaction::Transaction(Database& database, Executor& executor)
    : engine_(database.engine()),
      caller_{&executor, stop_.get_token()},
      locker_(++engine_.last_transaction_id, engine_.clock().Now()),
      reads_(engine_.limits()),
      idle_since_(locker_.born()) {}

Transaction::~Transaction() {
  engine_.locks.Release(locker_);
  DiscardWrites();
  if (caller_.budget != nullptr) caller_.budget->Shrink(charged_bytes_);
}

Status Transaction::EndRequest(const Status& outcome) {
  busy_ = false;
  idle_since_ = engine_.clock().Now();
  Status failure = Charge();
  if (!outcome.ok()) failure = outcome;
  if (!failure.ok()) {
    const bool cancelled = cancellation_ && failure.code() == Code::kAborted;
    failure = Doom(cancelled ? Status(Code::kAborted, *cancellation_) : failure);
  }
  if (cancellation_) Cancel(*std::exchange(cancellation_, {}));
  return failure;
}

void Transaction::Prepare(Instant deadline) {
  caller_.deadline = deadline;
  if (!stop_.stop_requested()) return;
  stop_ = {};
  caller_.stop = stop_.get_token();
}

Status Transaction::Aborted() const {
  if (doom_.code() == Code::kAborted) return doom_;
  // With the details, a caller that sees only a later request's failure can still retry well.
  return {Code::kAborted,
          fmt::format("the transaction was aborted by an earlier failure: {}", doom_.ToString()),
          {.keys = doom_.details().keys, .retry_token = doom_.details().retry_token}};
}

Status Transaction::Doom(const Status& cause) {
  FailureDetails details{.keys = cause.details().keys};  // A value is too large to keep.
  const bool lost = cause.code() == Code::kConflict || cause.code() == Code::kDeadlock;
  if (lost) details.retry_token = MakeRetryToken(cause);
  doom_ = {cause.code(), cause.message(), std::move(details)};
  if (IsRetryable(cause.code()) || !writes_.has_savepoints()) {
    Finish();
    (void)Charge();
  }
  return lost ? doom_ : cause;
}

Status Transaction::Ping() {
  if (doomed()) return Aborted();
  idle_since_ = engine_.clock().Now();
  return {};
}

Status Transaction::Refuse(const Status& cause) { return doomed() ? Aborted() : Doom(cause); }

void Transaction::Finish() {
  receipt_ = nullptr;
  own_keys_.Clear();
  known_gap_.Clear();
  engine_.locks.Release(locker_);
  named_bytes_ = 0;
  // A transaction that has failed may stay open for good.
  options_.lock_keys = std::vector<std::string>();
  lock_ranges_ = std::vector<KeyRange>();
  snapshot_ = {};
  reads_.Clear();
  DiscardWrites();
}

void Transaction::DiscardWrites() {
  if (writes_.writes().size() > kDiscardedInPlaceMax && caller_.executor->IsCurrent()) {
    Discard(std::move(writes_), engine_.large_commits);
  }
  writes_.Clear();
}

Status Transaction::Charge() {
  if (caller_.budget == nullptr) return {};
  // A lock on an absent key is a record of its own.
  const std::uint64_t bytes =
      writes_.bytes() + reads_.footprint_bytes() + named_bytes_ +
      doom_.details().retry_token.size() +
      (writes_.writes().size() + locker_.held().size()) * kWriteOverheadBytes;
  if (bytes > charged_bytes_) {
    BATON_TRY(caller_.budget->Grow(bytes - charged_bytes_));
  } else {
    caller_.budget->Shrink(charged_bytes_ - bytes);
  }
  charged_bytes_ = bytes;
  return {};
}

void Transaction::Cancel(std::string why) {
  if (busy_) {
    cancellation_ = std::move(why);
    Interrupt();
    return;
  }
  if (!doomed() || writes_.has_savepoints()) doom_ = Status(Code::kAborted, std::move(why));
  Finish();
  (void)Charge();
}

void Transaction::CancelIfIdle(Instant now) {
  if (busy_ || locker_.held().empty() || now - idle_since_ < options_.idle_timeout) return;
  Cancel(fmt::format("transaction {} was rolled back after holding locks while idle for {}",
                     locker_.id(), FormatDuration(options_.idle_timeout)));
}

Fingerprint* Transaction::Fingerprinting(std::string_view request, bool is_read) {
  if (options_.idempotency_id.empty() || fingerprint_complete_) return nullptr;
  fingerprint_complete_ = is_read;
  return &fingerprint_.Add(request);
}

Status Transaction::CheckWritable() const {
  if (!options_.read_only) return {};
  return Error(Code::kReadOnly, "a read-only transaction cannot write or lock");
}

Task<Result<Commit>> Transaction::Begin(TransactionOptions options) {
  // These two may be large, and are kept only once they have been checked.
  const std::string retry_token = std::exchange(options.retry_token, {});
  std::string idempotency_id = std::exchange(options.idempotency_id, {});
  options_ = std::move(options);
  if (options_.lock_timeout.count() == 0) options_.lock_timeout = engine_.limits().lock_timeout;
  if (options_.idle_timeout.count() == 0) options_.idle_timeout = engine_.limits().idle_timeout;
  return Step([&] { return Start(retry_token, std::move(idempotency_id)); });
}

Task<Result<Commit>> Transaction::Start(std::string_view retry_token, std::string idempotency_id) {
  if (options_.deferrable && !options_.read_only) {
    return Error(Code::kInvalidArgument, "only a read-only transaction can be deferrable");
  }
  if (options_.strict && (options_.read_only || options_.isolation != Isolation::kSerializable)) {
    return Error(Code::kInvalidArgument,
                 "only a serializable transaction that may write can be strict");
  }
  const std::vector<std::string>& keys = options_.lock_keys;
  if (!keys.empty() || !idempotency_id.empty()) BATON_TRY(CheckWritable());
  if (!retry_token.empty()) BATON_TRY(AdoptRetryToken(retry_token));
  if (keys.empty() && lock_ranges_.empty() && idempotency_id.empty()) return baton::Commit();
  BATON_TRY(engine_.limits().CheckIdempotencyId(idempotency_id));
  options_.idempotency_id = std::move(idempotency_id);
  return TakeFirstLocks();
}

Task<Result<Commit>> Transaction::TakeFirstLocks() {
  std::vector<std::string>& keys = options_.lock_keys;
  if (!options_.idempotency_id.empty()) BATON_CO_TRY(co_await ClaimIdempotencyId());
  if (first_commit_) {
    keys = std::vector<std::string>();
    lock_ranges_ = std::vector<KeyRange>();
    co_return baton::Commit{first_commit_->version, true};
  }
  for (const std::string& key : keys) named_bytes_ += sizeof(std::string) + key.size();
  // These are kept here, and in the lock table.
  for (const auto& [start, end] : lock_ranges_) {
    named_bytes_ += 2 * (sizeof(KeyRange) + start.size() + end.size());
  }
  BATON_CO_TRY(Charge());
  if (!lock_ranges_.empty()) {
    BATON_CO_TRY(co_await engine_.locks.AcquireRanges(locker_, lock_ranges_, options_.lock_timeout,
                                                      caller_));
    // Whoever was in the ranges has reserved by now, and the snapshot must be above them all.
    engine_.waits.CountCall(WaitKind::kVisibility);
    co_await engine_.inserter().UntilVisible(engine_.inserter().tail(), *caller_.executor,
                                             WaitKind::kVisibility);
  }
  if (!keys.empty()) BATON_CO_TRY(co_await LockInOrder(keys));
  co_return baton::Commit();
}

Task<Status> Transaction::ClaimIdempotencyId() {
  const std::string key = IdempotencyKey(caller_.principal, options_.idempotency_id);
  const LockRequest request{KeySpace::kIdempotency, key, options_.lock_timeout};
  const Result<Record*> locked = co_await engine_.locks.Acquire(locker_, request, caller_);
  BATON_CO_TRY(locked);

  const std::optional<StoredReceipt> stored =
      engine_.receipts.FindLive(key, engine_.limits().idempotency_ttl);
  if (!stored) {
    receipt_ = *locked;
    co_return CheckRoomForId(engine_);
  }
  const Receipt receipt = DecodeReceipt(*stored);
  const FirstCommit first{receipt.fingerprint, stored->commit};
  engine_.locks.Release(locker_);
  BATON_CO_TRY(co_await AwaitDurable(engine_, first.version, *caller_.executor));
  if (!receipt.of_transaction) co_return IdUsedForAnotherRequest(options_.idempotency_id);
  first_commit_ = first;
  co_return Status();
}

}  // namespace baton
