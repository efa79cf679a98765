#include "txn/transaction.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/not_leader.h"
#include "base/quote.h"
#include "txn/common/pacer.h"
#include "txn/lock/wakeup.h"

namespace baton {
namespace {

// Freeing this many writes takes about a millisecond.
constexpr std::size_t kDiscardedInPlaceMax = 16'384;

Detached Discard([[maybe_unused]] WriteSet writes, Executor& elsewhere) {
  co_await elsewhere.Enter();
}

bool ReadsFirst(const Operation& write) {
  return write.if_absent || write.if_version || write.kind == Operation::Kind::kExpire;
}

// Whether a client may act on what an answer says of the data, even if it then rolls back.
template <typename Outcome>
bool ShowsData(const Outcome& outcome) {
  const Code code = StatusOf(outcome).code();
  if (code != Code::kOk) {
    return code == Code::kConditionFailed || code == Code::kNotANumber || code == Code::kOutOfRange;
  }
  return !std::is_same_v<Outcome, Status> && !std::is_same_v<Outcome, Result<Commit>>;
}

}  // namespace

Transaction::Transaction(const Env& env, Executor& executor)
    : env_(env),
      caller_{&executor, stop_.token()},
      locker_(env.transaction_ids.Next(), env.clock.Now()),
      idle_since_(locker_.born()) {}

Transaction::~Transaction() {
  env_.locks.Release(locker_);
  DiscardWrites();
}

// What surrounds each request.

template <typename Request>
auto Transaction::RunRequest(Request request) -> decltype(request()) {
  if (doomed()) return Aborted();
  return RunUndoomed(request);
}

// A function of its own with one return, so that copy elision leaves the result where it was made.
template <typename Request>
auto Transaction::RunUndoomed(const Request& request) -> decltype(request()) {
  busy_ = true;
  auto task = request();
  if (!task.done() || round_) {
    task = EndRequestLater(std::move(task));
  } else if (Status failure = EndRequest(StatusOf(task.result())); !failure.ok()) {
    task.result() = std::move(failure);
  }
  return task;
}

template <typename Outcome>
Task<Outcome> Transaction::EndRequestLater(Task<Outcome> task) {
  Outcome outcome = co_await task;
  co_await ReturnTo(*caller_.executor);
  if (round_ && ShowsData(outcome)) {
    if (Status confirmed = co_await ConfirmLead(); !confirmed.ok()) outcome = std::move(confirmed);
  }
  if (Status failure = EndRequest(StatusOf(outcome)); !failure.ok()) co_return failure;
  co_return outcome;
}

Task<Status> Transaction::ConfirmLead() {
  if (!round_) return Status();
  return Then(env_.leadership.Confirm(*round_, *caller_.executor), [this](const Status& confirmed) {
    if (confirmed.ok()) round_.reset();  // A savepoint could undo the failure.
    return confirmed;
  });
}

Status Transaction::EndRequest(const Status& outcome) {
  busy_ = false;
  NoteActivity();
  Status failure = charge_.Update();
  if (!outcome.ok()) failure = outcome;
  if (!failure.ok()) {
    const bool cancelled = cancellation_ && failure.code() == Code::kAborted;
    failure = Doom(cancelled ? *cancellation_ : failure);
  }
  if (cancellation_) Cancel(*std::exchange(cancellation_, {}));
  return failure;
}

// The idle timeout must not strike early, but it is only for those that hold locks.
void Transaction::NoteActivity() {
  idle_since_ = locker_.held().empty() ? env_.clock.CoarseNow() : env_.clock.Now();
}

void Transaction::Prepare(Instant deadline) {
  caller_.deadline = deadline;
  if (!caller_.stop.stop_requested()) return;
  stop_.Renew();
  caller_.stop = stop_.token();
}

Status Transaction::Ping() {
  if (doomed()) return Aborted();
  NoteActivity();
  return {};
}

Fingerprint* Transaction::AddToFingerprint(std::string_view request, bool is_read) {
  return claim_ ? claim_->AddRequest(request, is_read) : nullptr;
}

Status Transaction::CheckWritable() const {
  if (!options_.read_only) return {};
  return Error(Code::kReadOnly, "a read-only transaction cannot write or lock");
}

// Beginning.

Task<Result<Commit>> Transaction::Begin(TransactionOptions options) {
  options_ = std::move(options);
  if (options_.lock_timeout.count() == 0) options_.lock_timeout = env_.limits->lock_timeout;
  if (options_.idle_timeout.count() == 0) options_.idle_timeout = env_.limits->idle_timeout;
  auto begun = RunRequest([this] { return Start(); });
  // These may be large, and the options outlive a failure. Assigning would keep their memory.
  if (!options_.lock_keys.empty()) std::vector<std::string>().swap(options_.lock_keys);
  for (std::string* const text :
       {&options_.retry_token, &options_.idempotency_id, &options_.idempotency.fingerprint}) {
    if (!text->empty()) std::string().swap(*text);
  }
  return begun;
}

Task<Result<Commit>> Transaction::Start() {
  const std::string& retry_token = options_.retry_token;
  const std::string& idempotency_id = options_.idempotency_id;
  if (options_.deferrable && !options_.read_only) {
    return Error(Code::kInvalidArgument, "only a read-only transaction can be deferrable");
  }
  if (options_.strict && (options_.read_only || options_.isolation != Isolation::kSerializable)) {
    return Error(Code::kInvalidArgument,
                 "only a serializable transaction that may write can be strict");
  }
  if (options_.stale && !options_.read_only) {
    return Error(Code::kInvalidArgument, "only a read-only transaction can be stale");
  }
  if (!options_.lock_keys.empty() || !idempotency_id.empty()) BATON_TRY(CheckWritable());
  BATON_TRY(env_.limits->CheckIdempotency(idempotency_id, options_.idempotency));
  if (options_.at) return StartInPast();
  if (!options_.stale && env_.leadership.in_cluster()) {
    BATON_TRY(env_.leadership.Check(tenure_));
    round_ = env_.leadership.TakeTicket(tenure_);
  }
  if (options_.lock_keys.empty() && retry_token.empty() && idempotency_id.empty()) {
    return options_.read_only ? StartReadOnly(false) : baton::Commit();
  }

  Result<RetryToken> token =
      retry_token.empty() ? RetryToken{locker_.born(), {}, {}, 0} : RetryToken::Decode(retry_token);
  BATON_TRY(token);
  locker_.set_born(std::min(locker_.born(), token->born));
  if (options_.read_only) return StartReadOnly(true);
  lock_plan_ = LockPlan(std::move(options_.lock_keys), *std::move(token));
  if (!idempotency_id.empty()) {
    claim_ =
        std::make_unique<IdempotencyClaim>(env_.ids, IdempotencyClaim::Kind::kTransaction,
                                           caller_.principal, idempotency_id, options_.idempotency);
  }
  return TakeFirstLocks();
}

Task<Result<Commit>> Transaction::StartReadOnly(bool is_retry) {
  // A reader cannot lock what it lost on, but behind a fence it cannot lose again. In a cluster it
  // cannot lose at all, since no writer is ordered before its commit.
  options_.deferrable = (options_.deferrable || is_retry) && !env_.leadership.in_cluster();
  if (!round_) return baton::Commit();
  return Then(ConfirmLead(), [](const Status& confirmed) -> Result<baton::Commit> {
    BATON_TRY(confirmed);
    return baton::Commit();
  });
}

Task<Result<Commit>> Transaction::TakeFirstLocks() {
  if (claim_) {
    const Status opened = co_await OpenClaim();
    if (!opened.ok()) claim_.reset();  // Or Commit might take it for a repeat.
    BATON_CO_TRY(opened);
  }
  if (is_repeat()) {
    lock_plan_.Clear();
    co_return claim_->first_commit();
  }
  BATON_CO_TRY(charge_.Update());
  if (lock_plan_.is_retry()) {
    co_await env_.retry_gate.Enter(retry_pass_, options_.lock_timeout, caller_);
  }
  if (!lock_plan_.ranges().empty()) {
    BATON_CO_TRY(co_await locking_reader_.LockRanges(lock_plan_.ranges()));
  }
  if (!lock_plan_.keys().empty()) {
    lock_plan_.SortKeys();
    BATON_CO_TRY(co_await locking_reader_.LockKeys(lock_plan_.keys()));
  }
  co_return baton::Commit();
}

Task<Result<Commit>> Transaction::StartInPast() {
  if (!options_.read_only) {
    co_return Error(Code::kInvalidArgument, "only a read-only transaction can read the past");
  }
  const Result<Position> position = co_await env_.history.Resolve(*options_.at, caller_);
  BATON_CO_TRY(position);
  options_.at = When::Version(*position);
  co_return baton::Commit{*position};
}

Task<Status> Transaction::OpenClaim() {
  const LockRequest request{KeySpace::kIdempotency, claim_->key(), options_.lock_timeout};
  const Result<Record*> locked = co_await env_.locks.Acquire(locker_, request, caller_);
  BATON_CO_TRY(locked);
  BATON_CO_TRY(claim_->Open(**locked));
  // That the id is free settles an unknown outcome, so a deposed leader must not say it.
  if (!claim_->is_repeat()) co_return co_await ConfirmLead();
  env_.locks.Release(locker_);
  BATON_CO_TRY(co_await env_.durable.Await(claim_->first_version(), *caller_.executor));
  co_return claim_->CheckSameStart();
}

// Reading.

Task<Result<std::optional<Entry>>> Transaction::Get(std::string_view key, Locking locking) {
  if (Fingerprint* print = AddToFingerprint("get", true)) print->Add(key);
  return RunRequest([&]() -> Task<Result<std::optional<Entry>>> {
    if (locking == Locking::kNone) return ReadKey(key, false);
    BATON_TRY(CheckWritable());
    if (locking == Locking::kSkipLocked) {
      return Error(Code::kInvalidArgument, "only a scan can skip locked keys");
    }
    return locking_reader_.Get(std::string(key), locking);
  });
}

Task<Result<std::optional<Entry>>> Transaction::ReadKey(std::string_view key, bool continues) {
  return options_.at ? env_.history.Get(std::string(key), *options_.at, caller_)
                     : reader_.Get(key, continues);
}

Task<Result<Entries>> Transaction::MGet(std::vector<std::string> keys) {
  if (Fingerprint* print = AddToFingerprint("mget", true)) {
    for (const std::string& key : keys) print->Add(key);
  }
  return RunRequest([&] { return ReadKeys(std::move(keys)); });
}

Task<Result<Entries>> Transaction::ReadKeys(std::vector<std::string> keys) {
  Entries entries;
  entries.reserve(keys.size());
  const std::uint64_t bytes_max = env_.limits->one_shot_reply_bytes;
  std::uint64_t bytes = 0;
  Pacer pacer(*caller_.executor);
  for (const std::string& key : keys) {
    Result<std::optional<Entry>> entry = co_await ReadKey(key, !entries.empty());
    BATON_CO_TRY(entry);
    if (*entry) bytes += kReplyItemOverheadBytes + (*entry)->value.size();
    if (bytes > bytes_max) co_return ReplyTooLarge(bytes_max);
    entries.push_back(*std::move(entry));
    co_await pacer.After(1);
  }
  co_return entries;
}

Task<Result<Page>> Transaction::Scan(ScanOptions options, RowSink* sink) {
  if (Fingerprint* print = AddToFingerprint("scan", true)) {
    print->Add(options.range.start).Add(options.range.end);
  }
  return RunRequest([&] { return ReadPage(std::move(options), sink); });
}

Task<Result<Page>> Transaction::ReadPage(ScanOptions options, RowSink* sink) {
  BATON_TRY(env_.limits->CheckRange(options.range));
  if (options.wait.count() != 0 && options.locking != Locking::kSkipLocked) {
    return Error(Code::kInvalidArgument, "only a scan that skips locked keys can wait for one");
  }
  if (options.locking == Locking::kNone) {
    return options_.at ? env_.history.Scan(std::move(options), *options_.at, caller_)
                       : reader_.Scan(std::move(options), sink);
  }
  BATON_TRY(CheckWritable());
  if (options.locking != Locking::kSkipLocked) return locking_reader_.Scan(std::move(options));
  // No job can arrive in a range that the transaction holds itself.
  if (lock_plan_.Overlaps(options.range)) options.wait = {};
  return skip_locked_reader_.Scan(std::move(options));
}

Task<Result<std::uint64_t>> Transaction::Count(KeyRange range) {
  if (Fingerprint* print = AddToFingerprint("count", true)) print->Add(range.start).Add(range.end);
  return RunRequest([&]() -> Task<Result<std::uint64_t>> {
    BATON_TRY(env_.limits->CheckRange(range));
    if (!options_.at) return reader_.Count(std::move(range));
    return Then(env_.history.Count(std::move(range), *options_.at, caller_),
                [](const Result<Tally>& tally) -> Result<std::uint64_t> {
                  BATON_TRY(tally);
                  return tally->count;
                });
  });
}

// Writing.

Task<Status> Transaction::Write(const Operation& operation) {
  if (Fingerprint* print = AddToFingerprint("write", ReadsFirst(operation))) print->Add(operation);
  return RunRequest([&]() -> Task<Status> {
    BATON_TRY(CheckWrite(operation));
    return Buffer(operation);
  });
}

Status Transaction::CheckWrite(const Operation& operation) {
  BATON_TRY(CheckWritable());
  if (!operation.writes_key()) {
    return Error(Code::kInvalidArgument, "only a put, delete, add or expire is a write");
  }
  if (operation.keep_value || operation.keep_lifetime) {
    return Error(Code::kInvalidArgument, "a put can keep a value or a lifetime only in a one-shot");
  }
  if (operation.suffix_from) {
    return Error(Code::kInvalidArgument, "a key can take a suffix only in a one-shot");
  }
  BATON_TRY(env_.limits->CheckOperation(operation));
  // A repeat would fail its conditions on the work of the first try, and writes nothing anyway.
  if (is_repeat()) return {};
  if (Stores(operation)) {
    BATON_TRY(env_.memory.CheckRoomToStore(operation.key.size() + operation.value.size()));
  }
  if (!ReadsFirst(operation)) return {};

  const Result<std::optional<Entry>> current = reader_.ReadKey(operation.key);
  BATON_TRY(current);
  std::optional<EntryView> view;
  if (const std::optional<Entry>& entry = *current) {
    view = EntryView{entry->value, entry->version, entry->lifetime.expires_at, entry->metadata};
  }
  return CheckCondition(operation, operation.key, view);
}

Status Transaction::Buffer(const Operation& operation) {
  if (operation.append_version) {
    BATON_TRY(env_.limits->CheckKeyToStore(writes_.AddVersioned(operation, env_.clock).stand_in));
    return env_.limits->CheckWrites(writes_.size(), writes_.bytes());
  }
  // One that has read mostly changes what it has read. Only the commit looks the key up.
  writes_.Add(operation, env_.clock, /*overwrites=*/static_cast<bool>(reader_.snapshot()));
  if (Stores(operation)) {
    skip_locked_reader_.NoteWrite(operation.key);
    reader_.NoteWrite(operation.key);
  }
  return env_.limits->CheckWrites(writes_.size(), writes_.bytes());
}

Task<Result<std::uint64_t>> Transaction::Clear(KeyRange range, Locking locking) {
  if (Fingerprint* print = AddToFingerprint("clear", true)) print->Add(range.start).Add(range.end);
  return RunRequest([&] {
    return DeleteAll({.range = std::move(range), .keys_only = true, .locking = locking});
  });
}

Task<Result<std::uint64_t>> Transaction::DeleteAll(ScanOptions scan) {
  BATON_CO_TRY(CheckWritable());
  for (std::uint64_t deleted = 0;; scan.continues = true) {
    const Result<Page> page = co_await ReadPage(scan, nullptr);
    BATON_CO_TRY(page);
    Pacer pacer(*caller_.executor);
    for (const Item& item : page->items) {
      BATON_CO_TRY(Buffer(Operation::Delete(item.key)));
      co_await pacer.After(1);
    }
    BATON_CO_TRY(charge_.Update());
    deleted += page->items.size();
    if (!page->more) co_return deleted;
    scan.range.ResumeAfter(page->items.back().key, false);
  }
}

Status Transaction::Savepoint(std::string name) {
  BATON_TRY(Ping());
  if (name.empty()) return Doom(Error(Code::kInvalidArgument, "a savepoint needs a name"));
  const Status fits = env_.limits->CheckWrites(writes_.size(), writes_.bytes() + name.size());
  if (!fits.ok()) return Doom(fits);
  if (Fingerprint* print = AddToFingerprint("savepoint", false)) print->Add(name);
  writes_.Savepoint(std::move(name), locker_.held().size());
  const Status charged = charge_.Update();
  return charged.ok() ? charged : Doom(charged);
}

Status Transaction::RollBackTo(std::string_view name) {
  const std::optional<std::size_t> locks = writes_.RollBackTo(name);
  if (!locks) {
    return Refuse(
        Error(Code::kInvalidArgument, "there is no savepoint named {}", QuoteBriefly(name)));
  }
  if (Fingerprint* print = AddToFingerprint("rollback to", false)) print->Add(name);
  skip_locked_reader_.ForgetOwnKeys();
  reader_.NoteRollback();
  doom_ = {};
  NoteActivity();
  env_.locks.Release(locker_, *locks);
  return {};
}

// Ending.

Status Transaction::SetResult(std::string result) {
  BATON_TRY(Ping());
  const Status fits = env_.limits->CheckResult(claim_ != nullptr, result);
  if (!fits.ok()) return Doom(fits);
  claim_->set_result(std::move(result));
  return {};
}

Task<Result<Commit>> Transaction::Commit() {
  // A repeat gets the first answer even if it has failed on the work of the first try.
  if (is_repeat()) doom_ = {};
  return RunRequest([this]() -> Task<Result<baton::Commit>> {
    if (is_repeat()) {
      Release();
      BATON_TRY(claim_->CheckSameRequest());
      return claim_->first_commit();
    }
    if (options_.at) return baton::Commit{options_.at->version};
    const IdempotencyClaim* const claim = claim_ && claim_->is_held() ? claim_.get() : nullptr;
    return env_.committer.Commit(
        {options_, caller_, locker_, reader_, writes_, claim, *this, tenure_, round_});
  });
}

Status Transaction::Refuse(const Status& cause) { return doomed() ? Aborted() : Doom(cause); }

Status Transaction::Doom(const Status& cause) {
  // A value is too large to keep.
  FailureDetails details{.keys = cause.details().keys, .leader = cause.details().leader};
  const bool lost = cause.code() == Code::kConflict || cause.code() == Code::kDeadlock;
  if (lost) {
    const LockPlan::Loser us{locker_, reader_.reads(), writes_, skip_locked_reader_.has_scanned()};
    details.retry_token = lock_plan_.After(cause, us).Encode();
  }
  doom_ = {cause.code(), cause.message(), std::move(details)};
  if (IsRetryable(cause.code()) || !writes_.has_savepoints()) {
    Release();
    (void)charge_.Update();
  }
  return lost ? doom_ : cause;
}

Status Transaction::Aborted() const {
  if (doom_.code() == Code::kAborted || IsNotLeader(doom_)) return doom_;
  // With the details, a caller that sees only a later request's failure can still retry well.
  return {Code::kAborted,
          fmt::format("the transaction was aborted by an earlier failure: {}", doom_.ToString()),
          doom_.details()};
}

void Transaction::Cancel(Status why) {
  if (busy_) {
    cancellation_ = std::move(why);
    reader_.Cancel();
    Interrupt();
    return;
  }
  if (!doomed() || writes_.has_savepoints()) doom_ = std::move(why);
  Release();
  (void)charge_.Update();
}

void Transaction::CancelIfIdle(Instant now) {
  if (busy_ || locker_.held().empty() || now - idle_since_ < options_.idle_timeout) return;
  Cancel(fmt::format("transaction {} was rolled back after holding locks while idle for {}",
                     locker_.id(), FormatDuration(options_.idle_timeout)));
}

// A transaction that has failed may stay open for good, so this leaves nothing large behind.
void Transaction::Release() {
  if (claim_) claim_->Release();
  skip_locked_reader_.ForgetOwnKeys();
  env_.locks.Release(locker_);
  retry_pass_.Leave();
  locking_reader_.Clear();
  lock_plan_.Clear();
  reader_.Clear();
  DiscardWrites();
}

void Transaction::DiscardWrites() {
  if (writes_.size() > kDiscardedInPlaceMax && caller_.executor->IsCurrent()) {
    Discard(std::move(writes_), env_.background);
  }
  writes_.Clear();
}

std::uint64_t Transaction::FootprintBytes() const {
  // A lock on an absent key is a record of its own.
  return writes_.bytes() + reader_.reads().footprint_bytes() + locking_reader_.footprint_bytes() +
         lock_plan_.footprint_bytes() + doom_.details().retry_token.size() +
         (claim_ ? claim_->footprint_bytes() : 0) +
         (writes_.size() + locker_.held().size()) * kWriteOverheadBytes;
}

}  // namespace baton
