#include "server/handlers.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "server/worker.h"
#include "txn/database.h"
#include "txn/memory.h"
#include "txn/standalone.h"
#include "txn/transaction.h"

namespace baton::server {
namespace {

Status NeedsTransaction(std::string_view what) {
  return Error(Code::kInvalidArgument, "{} needs a transaction", what);
}

Status UnknownOperation() {
  return Error(Code::kInvalidArgument, "the request has no operation that this server knows");
}

template <typename Message>
Result<Operation> TakeWrite(Message& message, std::string& idempotency_id) {
  if (!message.idempotency_id().empty()) idempotency_id = message.idempotency_id();
  return wire::FromWire(std::move(message));
}

// For a put, delete, add or expire.
Result<Operation> TakeWrite(v1::Request& request, std::string& idempotency_id) {
  if (request.has_put()) return TakeWrite(*request.mutable_put(), idempotency_id);
  if (request.has_add()) return TakeWrite(*request.mutable_add(), idempotency_id);
  if (request.has_expire()) return TakeWrite(*request.mutable_expire(), idempotency_id);
  return TakeWrite(*request.mutable_delete_(), idempotency_id);
}

template <typename Message>
void SetCommit(Message& message, const Commit& commit) {
  message.set_version(commit.version);
  message.set_replayed(commit.replayed);
}

// One overload for each kind of answer.

void SetResult(v1::Response& response, std::optional<Entry>&& entry) {
  *response.mutable_get() = wire::ToWire(std::move(entry));
}
void SetResult(v1::Response& response, Page&& page) {
  *response.mutable_scan() = wire::ToWire(std::move(page));
}
void SetResult(v1::Response& response, OneShotResult&& result) {
  *response.mutable_apply() = wire::ToWire(std::move(result));
}
void SetResult(v1::Response& response, Commit commit) {
  SetCommit(*response.mutable_write(), commit);
}
void SetResult(v1::Response& response, Tally tally) {
  response.mutable_count()->set_count(tally.count);
  response.mutable_count()->set_version(tally.version);
}
void SetResult(v1::Response& response, std::uint64_t count) { SetResult(response, Tally{count}); }

template <typename T>
Status Answer(v1::Response& response, Result<T> result) {
  if (!result.ok()) return result.status();
  SetResult(response, *std::move(result));
  return {};
}

Status Answer(v1::Response& response, Status status) {
  if (status.ok()) response.mutable_done();
  return status;
}

Task<Status> WriteAlone(Database& database, v1::Request& request, const Caller& caller,
                        v1::Response& response) {
  OneShot one_shot;
  Result<Operation> write = TakeWrite(request, one_shot.idempotency_id);
  BATON_CO_TRY(write);
  one_shot.operations.push_back(*std::move(write));
  const Result<OneShotResult> result = co_await database.Apply(std::move(one_shot), caller);
  BATON_CO_TRY(result);
  if (!request.has_add()) co_return Answer<Commit>(response, result->commit);

  // A replayed answer is only as trustworthy as a hash of the request, which a client can forge.
  const Result<std::int64_t> sum =
      ParseInteger(result->results.empty() ? "" : result->results.front().value.value_or(""));
  if (!sum.ok()) co_return IdUsedForAnotherRequest(request.add().idempotency_id());
  SetCommit(*response.mutable_add(), result->commit);
  response.mutable_add()->set_value(*sum);
  wire::SetLifetime(result->results.front().lifetime, *response.mutable_add());
  co_return Status();
}

Task<Status> Buffer(Transaction& transaction, v1::Request& request, v1::Response& response) {
  std::string idempotency_id;
  Result<Operation> write = TakeWrite(request, idempotency_id);
  if (!write.ok()) co_return transaction.Refuse(write.status());
  if (!idempotency_id.empty()) {
    co_return transaction.Refuse(
        Error(Code::kInvalidArgument, "in a transaction, the idempotency id belongs on its begin"));
  }
  BATON_CO_TRY(co_await transaction.Write(*std::move(write)));
  if (request.has_add()) {
    response.mutable_add();
  } else {
    response.mutable_write();
  }
  co_return Status();
}

Task<Status> RunAlone(Database& database, v1::Request& request, const Caller& caller,
                      v1::Response& response) {
  Executor& home = *caller.home;
  switch (request.operation_case()) {
    case v1::Request::kGet:
      if (request.get().locking() != v1::LOCKING_NONE) co_return NeedsTransaction("a locking read");
      co_return Answer(response, co_await database.Get(request.get().key(), home, caller.deadline));
    case v1::Request::kPut:
    case v1::Request::kDelete:
    case v1::Request::kAdd:
    case v1::Request::kExpire:
      co_return co_await WriteAlone(database, request, caller, response);
    case v1::Request::kApply: {
      Result<OneShot> one_shot = wire::FromWire(std::move(*request.mutable_apply()));
      BATON_CO_TRY(one_shot);
      co_return Answer(response, co_await database.Apply(*std::move(one_shot), caller));
    }
    case v1::Request::kScan: {
      const Result<ScanOptions> options = StandaloneScan(request.scan());
      BATON_CO_TRY(options);
      co_return Answer(response, co_await ScanOnce(database, *options, home, caller.stop));
    }
    case v1::Request::kCount: {
      const KeyRange range = wire::FromWire(request.count().range());
      co_return Answer(response, co_await CountOnce(database, range, home, caller.stop));
    }
    case v1::Request::kClear: {
      const KeyRange range = wire::FromWire(request.clear().range());
      co_return Answer(response, co_await ClearOnce(database, range, caller));
    }
    case v1::Request::kPing:
      co_return Answer(response, Status());
    case v1::Request::kBegin:
      co_return Error(Code::kInvalidArgument, "begin needs a transaction number other than 0");
    case v1::Request::kCommit:
      co_return NeedsTransaction("commit");
    case v1::Request::kRollback:
    case v1::Request::kRollbackTo:
      co_return NeedsTransaction("rollback");
    case v1::Request::kSavepoint:
      co_return NeedsTransaction("a savepoint");
    case v1::Request::kInterrupt:
    case v1::Request::OPERATION_NOT_SET:
      break;
  }
  co_return UnknownOperation();
}

Status DecodeBulky(const Engine& engine, std::string_view encoded, v1::ApplyRequest& apply) {
  constexpr std::size_t kFieldsEachKey = 12;
  constexpr std::size_t kBytesEachField = 128;  // As a message, and again as a OneShot.
  const std::size_t fields_max =
      std::max(kFieldsMax, kFieldsEachKey * engine.limits().transaction_keys);
  const Result<std::size_t> fields =
      CountFields(encoded, *v1::ApplyRequest::descriptor(), fields_max);
  BATON_TRY(fields);
  // Whatever the state of memory, a few thousand deletes must get through.
  if (*fields > kFieldsMax / 4 && !CheckRoomToFinish(engine, *fields * kBytesEachField).ok()) {
    return Error(Code::kOutOfMemory,
                 "the request is too large to decode under the memory limit of {}, so any "
                 "idempotency id in it was not looked up",
                 FormatSize(engine.limits().memory_bytes));
  }
  return apply.ParseFromArray(encoded.data(), static_cast<int>(encoded.size()))
             ? Status()
             : NotA(apply.GetTypeName());
}

Task<Status> ApplyInBulk(Admission& call, std::string encoded, Caller caller,
                         v1::Response& response) {
  caller.home = &call.worker.commons().bulk;
  co_await caller.home->Enter();
  Status status;
  {
    v1::Request request;
    status = DecodeBulky(call.worker.database().engine(), encoded, *request.mutable_apply());
    if (status.ok()) status = Authorize(call.principal(), request);
    if (status.ok()) status = co_await RunAlone(call.worker.database(), request, caller, response);
  }
  co_await call.worker.Enter();
  co_return status;
}

}  // namespace

Result<ScanOptions> StandaloneScan(const v1::ScanRequest& request) {
  if (request.locking() != v1::LOCKING_NONE) return NeedsTransaction("a locking scan");
  return wire::FromWire(request);
}

void RecordAnswer(Admission& call, const v1::Request& request, const Status& status,
                  Instant arrived) {
  Worker& worker = call.worker;
  const Instant now = Clock::System().Now();
  worker.stats().CountRequest(request.operation_case(), status.code(), now - arrived);
  if (request.transaction() == 0 && now - arrived >= worker.commons().limits->slow_transaction &&
      call.admitted()) {
    worker.slow_log().Report(
        call,
        {.kind = OperationName(request.operation_case()), .took = now - arrived, .outcome = status},
        now);
  }
}

Task<Status> HandleStandalone(Admission& call, Incoming& incoming, const Caller& caller,
                              v1::Response& response) {
  if (incoming.bulky_apply.empty()) {
    return RunAlone(call.worker.database(), incoming.request, caller, response);
  }
  return ApplyInBulk(call, std::move(incoming.bulky_apply), caller, response);
}

Task<Status> HandleInTransaction(Transaction& transaction, v1::Request& request,
                                 v1::Response& response) {
  switch (request.operation_case()) {
    case v1::Request::kBegin: {
      Result<TransactionOptions> options = wire::FromWire(request.begin());
      if (!options.ok()) co_return transaction.Refuse(options.status());
      co_return Answer(response, co_await transaction.Begin(*std::move(options)));
    }
    case v1::Request::kGet: {
      const Result<Locking> locking = wire::FromWire(request.get().locking());
      if (!locking.ok()) co_return transaction.Refuse(locking.status());
      std::string& key = *request.mutable_get()->mutable_key();
      co_return Answer(response, co_await transaction.Get(std::move(key), *locking));
    }
    case v1::Request::kPut:
    case v1::Request::kDelete:
    case v1::Request::kAdd:
    case v1::Request::kExpire:
      co_return co_await Buffer(transaction, request, response);
    case v1::Request::kScan: {
      Result<ScanOptions> options = wire::FromWire(request.scan());
      if (!options.ok()) co_return transaction.Refuse(options.status());
      co_return Answer(response, co_await transaction.Scan(*std::move(options)));
    }
    case v1::Request::kCount: {
      const KeyRange range = wire::FromWire(request.count().range());
      co_return Answer(response, co_await transaction.Count(range));
    }
    case v1::Request::kClear: {
      const KeyRange range = wire::FromWire(request.clear().range());
      co_return Answer(response, co_await transaction.Clear(range));
    }
    case v1::Request::kSavepoint:
      co_return Answer(response, transaction.Savepoint(request.savepoint().name()));
    case v1::Request::kRollbackTo:
      co_return Answer(response, transaction.RollBackTo(request.rollback_to().name()));
    case v1::Request::kCommit:
      co_return Answer(response, co_await transaction.Commit());
    case v1::Request::kPing:
      co_return Answer(response, transaction.Ping());
    case v1::Request::kApply:
      co_return transaction.Refuse(
          Error(Code::kInvalidArgument, "a one-shot cannot be part of a transaction"));
    case v1::Request::kInterrupt:
      co_return transaction.Refuse(
          Error(Code::kInvalidArgument, "an interrupt belongs to no transaction"));
    case v1::Request::kRollback:
    case v1::Request::OPERATION_NOT_SET:
      break;
  }
  co_return transaction.Refuse(UnknownOperation());
}

}  // namespace baton::server
