#include "txn/one_shot.h"

#include <utility>

#include "base/error.h"
#include "txn/commit/write.h"
#include "txn/common/entry_view.h"
#include "txn/lock/wakeup.h"

namespace baton {
namespace {

constexpr std::uint64_t kFastPathBytesMax = 64 * kKiB;  // Far from being a large commit.

bool IsOneOperation(const OneShot& request) {
  return request.operations.size() == 1 && request.conditions.empty() &&
         request.else_operations.empty() && request.idempotency_id.empty() &&
         request.idempotency == IdempotencyOptions() && !request.result;
}

}  // namespace

Task<Result<OneShotResult>> OneShotRunner::Apply(OneShot request, Caller caller,
                                                 FastPath fast_path) const {
  if (fast_path == FastPath::kUntried && IsOneOperation(request)) {
    if (std::optional<OperationResult> written =
            TryWrite(request.operations.front(), caller.writer)) {
      return AnswerAfterSync(*std::move(written), *caller.executor);
    }
  }
  return ApplyWaiting(std::move(request), std::move(caller));
}

Task<Result<OneShotResult>> OneShotRunner::ApplyWaiting(OneShot request, Caller caller) const {
  const Result<std::uint64_t> bytes = CheckOneShot(request, *env_.limits);
  BATON_CO_TRY(bytes);
  const Leadership::Tenure tenure = env_.leadership.tenure();
  BATON_CO_TRY(env_.leadership.Check(tenure));
  const Steps steps(request);

  std::optional<Result<OneShotResult>> answer;
  Position position = 0;
  bool wrote = false;
  ReplyCharge charge(caller.replies);
  do {
    if (answer) {
      // It has written nothing and holds no lock, so it can start again when its reply has room.
      const Status room = co_await caller.flow_control->AwaitReplyRoom();
      co_await ReturnTo(*caller.executor);
      BATON_CO_TRY(room);
    }
    LargeCommits::Placement placement(large_commits_, caller, steps.size(), *bytes, nullptr);
    co_await placement.executor().Enter();
    OneShotAttempt attempt(env_, request, steps, placement, charge);
    answer = co_await attempt.Run();
    position = attempt.position();
    wrote = attempt.wrote();
  } while (charge.TakeRefusal() && caller.flow_control != nullptr);

  // The locks are free by now, so the next holders' commits can share this sync.
  const bool durable = co_await env_.durable.Until(position, *caller.executor);
  co_await ReturnTo(*caller.executor);
  if (wrote) {
    BATON_CO_TRY(OutcomeOfWrite(durable));
  } else if (durable || request.idempotency_id.empty()) {
    BATON_CO_TRY(co_await env_.leadership.Confirm(tenure, *caller.executor));
  }
  BATON_CO_TRY(env_.pipeline.OutcomeOfSync(durable));
  co_return *std::move(answer);
}

std::optional<OperationResult> OneShotRunner::TryWrite(const Operation& write,
                                                       std::string_view writer) const {
  // On a follower, the lock would hold up the applier.
  if (!FitsFastPath(write) || !env_.leadership.leads()) return std::nullopt;
  Locker locker;
  Record* const record = env_.locks.TryAcquire(locker, KeySpace::kUser, write.key);
  if (record == nullptr) return std::nullopt;
  std::optional<OperationResult> result = TryWriteLocked(write, writer, *record);
  env_.locks.Release(locker);
  return result;
}

bool OneShotRunner::FitsFastPath(const Operation& write) const {
  if (!Stores(write) && write.kind != Operation::Kind::kDelete) return false;
  const std::uint64_t bytes = write.key.size() + write.value.size();
  if (write.suffix_from || write.append_version || write.lease != 0 || Keeps(write) ||
      bytes > kFastPathBytesMax) {
    return false;
  }
  const Limits& limits = *env_.limits;
  return limits.CheckOperation(write).ok() && limits.CheckWrites(1, bytes).ok() &&
         (!Stores(write) || env_.memory.CheckRoomToStore(BytesToStore(write)).ok());
}

std::optional<OperationResult> OneShotRunner::TryWriteLocked(const Operation& write,
                                                             std::string_view writer,
                                                             Record& record) const {
  if (record.newest().IsOverdue(env_.clock)) return std::nullopt;
  WriteBatch batch{.writer = writer};
  LockedKey& key = batch.writes.emplace_back(LockedKey{&record});
  OperationResult result;
  if (!EvaluateOperation(write, env_.clock, key, result).ok()) return std::nullopt;
  const std::optional<Position> commit = env_.pipeline.TryCommit(batch);
  if (!commit) return std::nullopt;
  result.version = *commit;
  return result;
}

Task<Result<OneShotResult>> OneShotRunner::AnswerAfterSync(OperationResult written,
                                                           Executor& executor) const {
  const bool durable = co_await env_.durable.Until(written.version, executor);
  BATON_CO_TRY(OutcomeOfWrite(durable));
  OneShotResult answer{.commit = {written.version}};
  answer.results.push_back(std::move(written));
  co_return answer;
}

Task<Result<std::optional<StoredId>>> OneShotRunner::LookUpId(std::string id, Caller caller) const {
  if (id.empty()) co_return Error(Code::kInvalidArgument, "the idempotency id is empty");
  BATON_CO_TRY(env_.limits->CheckIdempotency(id, {}));
  const Leadership::Tenure tenure = env_.leadership.tenure();
  BATON_CO_TRY(env_.leadership.Check(tenure));

  const std::string key = IdempotencyKey(caller.principal, id);
  const LockRequest request{KeySpace::kIdempotency, key, env_.limits->lock_timeout};
  Locker locker;
  BATON_CO_TRY(co_await env_.locks.Acquire(locker, request, caller));
  const std::optional<StoredIdempotencyRecord> stored = env_.ids.FindLive(key);
  env_.locks.Release(locker);
  if (stored) BATON_CO_TRY(co_await env_.durable.Await(stored->commit, *caller.executor));
  // That the id is free settles an unknown outcome, so a deposed leader must not say it.
  BATON_CO_TRY(co_await env_.leadership.Confirm(tenure, *caller.executor));
  if (!stored) co_return std::nullopt;

  Result<OneShotResult> answer = DecodeIdempotencyRecord(*stored).answer;
  if (answer.status().code() == Code::kCorruption) co_return answer.status();
  StoredId found{.version = stored->commit, .lifetime = {stored->ends_at}};
  if (answer.ok()) {
    found.succeeded = answer->succeeded;
    found.result = std::move(answer->commit.result);
  }
  co_return found;
}

bool OneShotRunner::IsAnswer(const Verdict& verdict) const {
  return verdict.valid() && (verdict.version == nullptr || !verdict.version->IsOverdue(env_.clock));
}

bool OneShotRunner::TryGet(std::string_view key, std::optional<Entry>& found) const {
  if (!env_.limits->CheckKey(key).ok()) return false;
  const EpochGuard guard;
  const Verdict verdict = validator_.ReadAtDurable(key);
  if (!IsAnswer(verdict)) return false;
  found = CopyOf(ViewOf(verdict.version));
  return true;
}

Task<Result<std::optional<Entry>>> OneShotRunner::Get(std::string_view key,
                                                      const Caller& caller) const {
  if (std::optional<Entry> found; !env_.leadership.in_cluster() && TryGet(key, found)) return found;
  return GetWaiting(std::string(key), false, caller);
}

Task<Result<std::optional<Entry>>> OneShotRunner::GetStale(std::string_view key,
                                                           const Caller& caller) const {
  return GetWaiting(std::string(key), env_.leadership.in_cluster(), caller);
}

Task<Result<std::optional<Entry>>> OneShotRunner::GetWaiting(std::string key, bool stale,
                                                             Caller caller) const {
  BATON_CO_TRY(env_.limits->CheckKey(key));
  if (!stale) BATON_CO_TRY(co_await env_.leadership.Confirm(*caller.executor));
  while (true) {
    Verdict verdict;
    {
      const EpochGuard guard;
      verdict = validator_.ReadAtDurable(key);
      if (stale ? verdict.valid() : IsAnswer(verdict)) co_return CopyOf(ViewOf(verdict.version));
    }
    if (verdict.valid()) break;
    BATON_CO_TRY(co_await validator_.AwaitObstacle(verdict, *caller.executor));
  }

  // It is overdue, and a one-shot commits that first.
  OneShot get;
  get.operations.push_back(Operation::Get(std::move(key)));
  Result<OneShotResult> answer = co_await ApplyWaiting(std::move(get), caller);
  BATON_CO_TRY(answer);
  OperationResult& found = answer->results.front();
  if (!found.value) co_return std::nullopt;
  co_return Entry{*std::move(found.value), found.version, found.lifetime, found.metadata};
}

}  // namespace baton
