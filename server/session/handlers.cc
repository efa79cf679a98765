#include "server/session/handlers.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/not_leader.h"
#include "server/access/authorize.h"
#include "server/session/page_encoder.h"
#include "server/session/worker.h"
#include "txn/autocommit.h"
#include "txn/database.h"
#include "txn/transaction.h"
#include "txn/usage.h"

namespace baton::server {
namespace {

Status NeedsTransaction(std::string_view what) {
  return Error(Code::kInvalidArgument, "{} needs a transaction", what);
}

Status RefuseAsPart(Transaction& transaction, std::string_view what) {
  return transaction.Refuse(
      Error(Code::kInvalidArgument, "{} cannot be part of a transaction", what));
}

Status RefusePast(Transaction& transaction) {
  return transaction.Refuse(
      Error(Code::kInvalidArgument,
            "in a transaction, a point in the past or `stale` belongs on its begin"));
}

template <typename T>
T&& Take(DecodedRequest& request) {
  return std::move(std::get<T>(request.arguments));
}

template <typename T>
Task<Status> StoreAnswer(Task<Result<T>> task, wire::Answer& answer) {
  return Then(std::move(task), [&answer](Result<T> result) {
    if (!result.ok()) return result.status();
    if constexpr (std::is_same_v<T, std::uint64_t>) {
      answer = Tally{*result};
    } else {
      answer = *std::move(result);
    }
    return Status();
  });
}

Status StoreSum(const OneShotResult& added, std::string_view idempotency_id, wire::Answer& answer) {
  // A replayed answer is only as trustworthy as a hash of the request, which a client can forge.
  const Result<std::int64_t> sum =
      ParseInteger(added.results.empty() ? "" : added.results.front().value.value_or(""));
  if (!sum.ok()) return IdUsedForAnotherRequest(idempotency_id);
  answer = wire::Added{*sum, added.commit, added.results.front().lifetime};
  return {};
}

// No coroutine, whose frame would hold three copies of the request while it waits for a hot key.
Task<Status> ApplyOne(Database& database, wire::Write write, const Caller& caller,
                      FastPath fast_path, wire::Answer& answer) {
  const bool adds = write.operation.kind == Operation::Kind::kAdd;
  OneShot one_shot{.idempotency_id = write.idempotency_id,
                   .idempotency = std::move(write.idempotency)};
  one_shot.operations.push_back(std::move(write.operation));
  return Then(database.one_shots().Apply(std::move(one_shot), caller, fast_path),
              [adds, id = std::move(write.idempotency_id),
               &answer](const Result<OneShotResult>& result) -> Status {
                BATON_TRY(result);
                if (adds) return StoreSum(*result, id, answer);
                answer = result->commit;
                return {};
              });
}

Status DecodeLargeApply(const Database& database, std::string_view body,
                        wire::Arguments& arguments) {
  // Deletes must get through, whatever the memory.
  constexpr std::size_t kStepsAlwaysDecoded = 8192;
  constexpr std::size_t kBytesEachStep = 640;  // The step, its place in the plan, and its result.
  const std::size_t steps = wire::CountSteps(body);
  BATON_TRY(database.limits().CheckWrites(steps, 0));
  if (steps > kStepsAlwaysDecoded &&
      !database.memory().CheckRoomToFinish(steps * kBytesEachStep).ok()) {
    return Error(Code::kOutOfMemory,
                 "the request is too large to decode under the memory limit of {}, so any "
                 "idempotency id in it was not looked up",
                 FormatSize(database.limits().memory_bytes));
  }
  return wire::DecodeArguments(v1::Request::kApply, body, arguments);
}

Task<Status> RunLargeApply(CallContext& call, DecodedRequest& request, Caller caller,
                           wire::Answer& answer) {
  Database& database = call.worker.database();
  caller.executor = &call.worker.server_state().large_apply_thread;
  co_await caller.executor->Enter();
  Status status = DecodeLargeApply(database, request.large_apply, request.arguments);
  std::string().swap(request.large_apply);
  request.EstimateMemory();
  if (status.ok()) status = Authorize(call.principal(), request.verb, request.arguments);
  if (status.ok()) {
    status =
        co_await StoreAnswer(database.one_shots().Apply(Take<OneShot>(request), caller), answer);
  }
  request.arguments = {};  // Freed here, if it was refused.
  co_await call.worker.Enter();
  co_return status;
}

Task<Status> BufferWrite(Transaction& transaction, const wire::Write& write, wire::Answer& answer) {
  if (write.names_id()) {
    return transaction.Refuse(
        Error(Code::kInvalidArgument, "in a transaction, the idempotency id belongs on its begin"));
  }
  if (write.operation.kind == Operation::Kind::kAdd) {
    answer = wire::Added();
  } else {
    answer = Commit();
  }
  return transaction.Write(write.operation);
}

// All are given to the transaction, even once it is doomed: with an idempotency id, they tell
// whether it is a repeat. Gives the first failure.
Task<Status> BufferWrites(Transaction& transaction, DecodedRequest& request) {
  wire::Writes writes = Take<wire::Writes>(request);
  request.payload_bytes = 0;  // The transaction is charged for them from here on.
  Status failure;
  for (wire::WritesReader reader(writes); reader.Next();) {
    Status status = reader.status();
    if (status.ok()) {
      status = co_await transaction.Write(reader.operation());
    } else {
      status = transaction.Refuse(status);
    }
    if (failure.ok()) failure = std::move(status);
  }
  BATON_CO_TRY(failure);
  co_return writes.result ? transaction.SetResult(*std::move(writes.result)) : transaction.Ping();
}

// Commits even if the writes that came with the commit have failed, and so doomed the transaction.
// That writes nothing, but a repeat still gets its first answer.
Task<Status> CommitAfter(Task<Status> writes, Transaction& transaction, wire::Answer& answer) {
  const Status buffered = co_await writes;
  const Status committed = co_await StoreAnswer(transaction.Commit(), answer);
  co_return committed.code() == Code::kAborted && !buffered.ok() ? buffered : committed;
}

Task<Status> RunOnLease(CallContext& call, const DecodedRequest& request, const Caller& caller,
                        wire::Answer& answer) {
  Database& database = call.worker.database();
  if (const auto* const grant = std::get_if<wire::LeaseGrant>(&request.arguments)) {
    return StoreAnswer(database.lessor().Grant(grant->ttl, caller), answer);
  }
  const LeaseId id = std::get<wire::Lease>(request.arguments).id;
  if (request.verb == v1::Request::kLeaseRevoke) {
    return StoreAnswer(database.lessor().Revoke(id, caller), answer);
  }
  LeaseTable& leases = database.leases();
  const LeaseRights* const rights = caller.lease_rights;
  if (request.verb == v1::Request::kLeases) {
    answer = leases.List(id, rights);
    return Status();
  }
  return StoreAnswer<LeaseInfo>(
      request.verb == v1::Request::kLeaseRenew ? leases.Renew(id, rights) : leases.Show(id, rights),
      answer);
}

// The leases are those that the leader has in memory, and a renewal is in no log.
Task<Status> ConfirmAndRunOnLease(CallContext& call, const DecodedRequest& request,
                                  const Caller& caller, wire::Answer& answer) {
  BATON_CO_TRY(co_await call.worker.database().leadership().Confirm(*caller.executor));
  co_return co_await RunOnLease(call, request, caller, answer);
}

// `scan(sink)` starts the scan.
template <typename Scan>
Task<Status> StorePage(Scan scan, wire::Answer& answer) {
  PageEncoder encoder;
  const Result<Page> page = co_await scan(&encoder);
  BATON_CO_TRY(page);
  answer = encoder.Finish(*page);
  co_return Status();
}

}  // namespace

Status CheckStandalone(const ScanOptions& scan) {
  return scan.locking == Locking::kNone ? Status() : NeedsTransaction("a locking scan");
}

void RecycleAnswer(wire::Answer& answer) {
  auto* const found = std::get_if<std::optional<Entry>>(&answer);
  if (found != nullptr && found->has_value()) Recycle(std::move(**found));
}

bool IsGetOfPresent(const DecodedRequest& request) {
  const auto* const get = std::get_if<wire::Get>(&request.arguments);
  return get != nullptr && get->locking == Locking::kNone && !get->at && !get->stale;
}

std::optional<wire::Answer> TryGet(CallContext& call, const DecodedRequest& request) {
  const auto* const get = std::get_if<wire::Get>(&request.arguments);
  if (get == nullptr || get->locking != Locking::kNone || get->at) return std::nullopt;
  std::optional<Entry> found;
  if (!call.worker.database().one_shots().TryGet(get->key, found)) return std::nullopt;
  const std::size_t bytes = found ? found->value.size() : 0;
  if (bytes >= ReplyMemory::kSmallBytes && !call.HasReplyRoom(bytes)) return std::nullopt;
  return wire::Answer(std::move(found));
}

std::optional<UnsyncedWrite> TryWrite(CallContext& call, const DecodedRequest& request) {
  const auto* const write = std::get_if<wire::Write>(&request.arguments);
  if (write == nullptr || write->names_id()) return std::nullopt;
  const std::optional<OperationResult> written =
      call.worker.database().one_shots().TryWrite(write->operation, call.writer());
  if (!written) return std::nullopt;
  if (!written->value) return UnsyncedWrite{written->version};
  return UnsyncedWrite{written->version, *ParseInteger(*written->value), written->lifetime};
}

Task<Status> HandleStandalone(CallContext& call, DecodedRequest& request, const Caller& caller,
                              FastPath fast_path, wire::Answer& answer) {
  Database& database = call.worker.database();
  Executor& executor = *caller.executor;
  switch (request.verb) {
    case v1::Request::kGet: {
      const auto& get = std::get<wire::Get>(request.arguments);
      if (get.locking != Locking::kNone) return NeedsTransaction("a locking read");
      if (get.at) return StoreAnswer(database.history().Get(get.key, *get.at, caller), answer);
      if (get.stale) return StoreAnswer(database.one_shots().GetStale(get.key, caller), answer);
      return StoreAnswer(database.one_shots().Get(get.key, caller), answer);
    }
    case v1::Request::kMget: {
      auto& [keys, at, stale] = std::get<wire::MGet>(request.arguments);
      return StoreAnswer(MGetOnce(database, std::move(keys), at, stale, caller), answer);
    }
    case v1::Request::kPut:
    case v1::Request::kDelete:
    case v1::Request::kAdd:
    case v1::Request::kExpire:
      return ApplyOne(database, Take<wire::Write>(request), caller, fast_path, answer);
    case v1::Request::kApply:
      if (!request.large_apply.empty()) return RunLargeApply(call, request, caller, answer);
      return StoreAnswer(database.one_shots().Apply(Take<OneShot>(request), caller), answer);
    case v1::Request::kScan:
      BATON_TRY(CheckStandalone(std::get<ScanOptions>(request.arguments)));
      return StorePage(
          [&](RowSink* sink) {
            return ScanOnce(database, Take<ScanOptions>(request), executor, caller.stop, sink);
          },
          answer);
    case v1::Request::kCount: {
      const auto& count = std::get<wire::Range>(request.arguments);
      if (count.at) {
        return StoreAnswer(database.history().Count(count.keys, *count.at, caller), answer);
      }
      return StoreAnswer(CountOnce(database, count.keys, executor, caller.stop), answer);
    }
    case v1::Request::kUsage: {
      const auto& usage = std::get<wire::Range>(request.arguments);
      return StoreAnswer(MeasureUsage(database, usage.keys, usage.depth, caller), answer);
    }
    case v1::Request::kLookUpId:
      return StoreAnswer(database.one_shots().LookUpId(Take<wire::LookUpId>(request).id, caller),
                         answer);
    case v1::Request::kClear:
      return StoreAnswer(ClearOnce(database, Take<wire::Range>(request).keys, caller), answer);
    case v1::Request::kLeaseGrant:
    case v1::Request::kLeaseRenew:
    case v1::Request::kLeaseRevoke:
    case v1::Request::kLeaseShow:
    case v1::Request::kLeases:
      if (call.worker.cluster() == nullptr) return RunOnLease(call, request, caller, answer);
      return ConfirmAndRunOnLease(call, request, caller, answer);
    case v1::Request::kBegin:
      return Error(Code::kInvalidArgument, "begin needs a transaction number other than 0");
    case v1::Request::kWrites:
      return NeedsTransaction("`writes`");
    case v1::Request::kCommit:
    case v1::Request::kCommitWrites:
      return NeedsTransaction("commit");
    case v1::Request::kRollback:
    case v1::Request::kRollbackTo:
      return NeedsTransaction("rollback");
    case v1::Request::kSavepoint:
      return NeedsTransaction("a savepoint");
    case v1::Request::kPing:
    case v1::Request::kInterrupt:         // The session's business.
    case v1::Request::OPERATION_NOT_SET:  // Refused as it was decoded.
      break;
  }
  return Status();
}

Task<Status> RefuseInTransaction(Transaction& transaction, const wire::Envelope& request,
                                 const Status& cause, wire::Answer& answer) {
  Status failure = transaction.Refuse(cause);
  if (!request.commits()) return failure;
  return CommitAfter(std::move(failure), transaction, answer);
}

Task<Status> HandleInTransaction(Transaction& transaction, DecodedRequest& request,
                                 wire::Answer& answer) {
  switch (request.verb) {
    case v1::Request::kBegin:
      return StoreAnswer(transaction.Begin(Take<TransactionOptions>(request)), answer);
    case v1::Request::kGet: {
      const auto& get = std::get<wire::Get>(request.arguments);
      if (get.at || get.stale) return RefusePast(transaction);
      return StoreAnswer(transaction.Get(get.key, get.locking), answer);
    }
    case v1::Request::kMget:
      if (const auto& mget = std::get<wire::MGet>(request.arguments); mget.at || mget.stale) {
        return RefusePast(transaction);
      }
      return StoreAnswer(transaction.MGet(Take<wire::MGet>(request).keys), answer);
    case v1::Request::kPut:
    case v1::Request::kDelete:
    case v1::Request::kAdd:
    case v1::Request::kExpire:
      return BufferWrite(transaction, std::get<wire::Write>(request.arguments), answer);
    case v1::Request::kWrites:
      return BufferWrites(transaction, request);
    case v1::Request::kScan:
      if (const auto& scan = std::get<ScanOptions>(request.arguments); scan.at || scan.stale) {
        return RefusePast(transaction);
      }
      return StorePage(
          [&](RowSink* sink) { return transaction.Scan(Take<ScanOptions>(request), sink); },
          answer);
    case v1::Request::kCount:
      if (std::get<wire::Range>(request.arguments).at) return RefusePast(transaction);
      return StoreAnswer(transaction.Count(Take<wire::Range>(request).keys), answer);
    case v1::Request::kClear:
      return StoreAnswer(transaction.Clear(Take<wire::Range>(request).keys), answer);
    case v1::Request::kSavepoint:
      return transaction.Savepoint(Take<wire::Savepoint>(request).name);
    case v1::Request::kRollbackTo:
      return transaction.RollBackTo(Take<wire::Savepoint>(request).name);
    case v1::Request::kCommit:
      return StoreAnswer(transaction.Commit(), answer);
    case v1::Request::kCommitWrites:
      return CommitAfter(BufferWrites(transaction, request), transaction, answer);
    case v1::Request::kApply:
      return RefuseAsPart(transaction, "a one-shot");
    case v1::Request::kUsage:
      return RefuseAsPart(transaction, "`usage`");
    case v1::Request::kLookUpId:
      return RefuseAsPart(transaction, "looking up an id");
    case v1::Request::kLeaseGrant:
    case v1::Request::kLeaseRenew:
    case v1::Request::kLeaseRevoke:
    case v1::Request::kLeaseShow:
    case v1::Request::kLeases:
      return RefuseAsPart(transaction, "a request on a lease");
    case v1::Request::kInterrupt:
      return transaction.Refuse(
          Error(Code::kInvalidArgument, "an interrupt belongs to no transaction"));
    case v1::Request::kPing:
    case v1::Request::kRollback:
    case v1::Request::OPERATION_NOT_SET:
      break;
  }
  return transaction.Ping();
}

void RecordAnswer(CallContext& call, const wire::Envelope& request, const Status& status,
                  Instant arrived, Instant now) {
  Worker& worker = call.worker;
  if (IsNotLeader(status)) return;  // It counts where it runs.
  const wire::Verb verb = request.commits() ? v1::Request::kCommit : request.verb;
  worker.stats().CountRequest(verb, status.code(), now - arrived);
  if (request.transaction == 0 && now - arrived >= worker.server_state().limits->slow_transaction &&
      call.admitted()) {
    call.LogSlow({.kind = OperationName(verb), .took = now - arrived, .outcome = status}, now);
  }
}

}  // namespace baton::server
