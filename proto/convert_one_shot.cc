#include <utility>

#include "base/error.h"
#include "proto/convert.h"

namespace baton::wire {
namespace {

using WireOperations = google::protobuf::RepeatedPtrField<v1::Operation>;

template <typename Message>
void SetBounds(const Bounds& bounds, Message& message) {
  if (bounds.min) message.set_min(*bounds.min);
  if (bounds.max) message.set_max(*bounds.max);
}

template <typename Message>
Bounds BoundsOf(const Message& message) {
  Bounds bounds;
  if (message.has_min()) bounds.min = message.min();
  if (message.has_max()) bounds.max = message.max();
  return bounds;
}

void AppendCondition(Condition&& condition, v1::ApplyRequest& request) {
  v1::Condition& message = *request.add_conditions();
  message.set_key(std::move(condition.key));
  switch (condition.kind) {
    case Condition::Kind::kExists:
    case Condition::Kind::kAbsent:
      return message.set_exists(condition.kind == Condition::Kind::kExists);
    case Condition::Kind::kVersion:
      return message.set_version(condition.version);
    case Condition::Kind::kValue:
      return message.set_value(std::move(condition.value));
    case Condition::Kind::kCounter:
      return SetBounds(condition.bounds, *message.mutable_counter());
  }
}

Result<Condition> TakeCondition(v1::Condition& message) {
  std::string key = std::move(*message.mutable_key());
  switch (message.test_case()) {
    case v1::Condition::kExists:
      return message.exists() ? Condition::Exists(key) : Condition::Absent(key);
    case v1::Condition::kVersion:
      return Condition::Version(std::move(key), message.version());
    case v1::Condition::kValue:
      return Condition::Value(std::move(key), std::move(*message.mutable_value()));
    case v1::Condition::kCounter:
      return Condition::Counter(std::move(key), BoundsOf(message.counter()));
    case v1::Condition::TEST_NOT_SET:
      break;
  }
  return Error(Code::kInvalidArgument, "a condition has no test that this server knows");
}

void AppendOperation(Operation&& operation, WireOperations& messages) {
  v1::Operation& message = *messages.Add();
  switch (operation.kind) {
    case Operation::Kind::kGet:
      return message.mutable_get()->set_key(std::move(operation.key));
    case Operation::Kind::kPut:
      return ToWire(std::move(operation), *message.mutable_put());
    case Operation::Kind::kDelete:
      return ToWire(std::move(operation), *message.mutable_delete_());
    case Operation::Kind::kAdd:
      return ToWire(std::move(operation), *message.mutable_add());
    case Operation::Kind::kExpire:
      return ToWire(std::move(operation), *message.mutable_expire());
  }
}

template <typename Message>
Result<Operation> TakeWrite(Message& message) {
  if (!message.idempotency_id().empty()) {
    return Error(Code::kInvalidArgument,
                 "an idempotency id belongs on the whole request, not on one of its operations");
  }
  return FromWire(std::move(message));
}

Result<Operation> TakeOperation(v1::Operation& message) {
  switch (message.operation_case()) {
    case v1::Operation::kGet:
      if (message.get().locking() != v1::LOCKING_NONE) {
        return Error(Code::kInvalidArgument, "a locking read needs a transaction");
      }
      return Operation::Get(std::move(*message.mutable_get()->mutable_key()));
    case v1::Operation::kPut:
      return TakeWrite(*message.mutable_put());
    case v1::Operation::kDelete:
      return TakeWrite(*message.mutable_delete_());
    case v1::Operation::kAdd:
      return TakeWrite(*message.mutable_add());
    case v1::Operation::kExpire:
      return TakeWrite(*message.mutable_expire());
    case v1::Operation::OPERATION_NOT_SET:
      break;
  }
  return Error(Code::kInvalidArgument, "an operation is of no kind that this server knows");
}

Result<Operation> WithTtl(Operation&& operation, std::uint64_t ttl_ms) {
  const Result<std::chrono::milliseconds> ttl = DurationFromWire(ttl_ms);
  BATON_TRY(ttl);
  operation.ttl = *ttl;
  return std::move(operation);
}

template <typename Messages, typename Take, typename T>
Status TakeAll(Messages& messages, Take take, std::vector<T>& taken) {
  taken.reserve(messages.size());
  for (auto& message : messages) {
    Result<T> one = take(message);
    BATON_TRY(one);
    taken.push_back(*std::move(one));
  }
  return {};
}

}  // namespace

void ToWire(Operation&& put, v1::PutRequest& request) {
  request.set_key(std::move(put.key));
  request.set_value(std::move(put.value));
  request.set_if_absent(put.if_absent);
  if (put.if_version) request.set_if_version(*put.if_version);
  if (put.suffix_from) request.set_suffix_from(*put.suffix_from);
  request.set_ttl_ms(put.ttl.count());
  request.set_expires_at_ms(put.expires_at);
}

void ToWire(Operation&& deletion, v1::DeleteRequest& request) {
  request.set_key(std::move(deletion.key));
  if (deletion.if_version) request.set_if_version(*deletion.if_version);
}

void ToWire(Operation&& add, v1::AddRequest& request) {
  request.set_key(std::move(add.key));
  request.set_delta(add.delta);
  SetBounds(add.bounds, request);
  request.set_ttl_ms(add.ttl.count());
}

void ToWire(Operation&& expiry, v1::ExpireRequest& request) {
  request.set_key(std::move(expiry.key));
  request.set_ttl_ms(expiry.ttl.count());
  request.set_never(expiry.ttl.count() == 0);
  if (expiry.if_version) request.set_if_version(*expiry.if_version);
}

Result<Operation> FromWire(v1::PutRequest&& request) {
  Operation put =
      Operation::Put(std::move(*request.mutable_key()), std::move(*request.mutable_value()));
  put.if_absent = request.if_absent();
  if (request.has_if_version()) put.if_version = request.if_version();
  if (request.has_suffix_from()) put.suffix_from = request.suffix_from();
  put.expires_at = request.expires_at_ms();
  return WithTtl(std::move(put), request.ttl_ms());
}

Result<Operation> FromWire(v1::DeleteRequest&& request) {
  Operation deletion = Operation::Delete(std::move(*request.mutable_key()));
  if (request.has_if_version()) deletion.if_version = request.if_version();
  return deletion;
}

Result<Operation> FromWire(v1::AddRequest&& request) {
  return WithTtl(
      Operation::Add(std::move(*request.mutable_key()), request.delta(), BoundsOf(request)),
      request.ttl_ms());
}

Result<Operation> FromWire(v1::ExpireRequest&& request) {
  if (request.never() == (request.ttl_ms() != 0)) {
    return Error(Code::kInvalidArgument, "expire needs either a lifetime above 0, or never");
  }
  Operation expiry = Operation::Expire(std::move(*request.mutable_key()), {});
  if (request.has_if_version()) expiry.if_version = request.if_version();
  return WithTtl(std::move(expiry), request.ttl_ms());
}

v1::ApplyRequest ToWire(OneShot one_shot) {
  v1::ApplyRequest request;
  for (Condition& condition : one_shot.conditions) AppendCondition(std::move(condition), request);
  for (Operation& operation : one_shot.operations) {
    AppendOperation(std::move(operation), *request.mutable_operations());
  }
  for (Operation& operation : one_shot.else_operations) {
    AppendOperation(std::move(operation), *request.mutable_else_operations());
  }
  request.set_idempotency_id(std::move(one_shot.idempotency_id));
  return request;
}

Result<OneShot> FromWire(v1::ApplyRequest&& request) {
  OneShot one_shot{.idempotency_id = request.idempotency_id()};
  BATON_TRY(TakeAll(*request.mutable_conditions(), TakeCondition, one_shot.conditions));
  BATON_TRY(TakeAll(*request.mutable_operations(), TakeOperation, one_shot.operations));
  BATON_TRY(TakeAll(*request.mutable_else_operations(), TakeOperation, one_shot.else_operations));
  return one_shot;
}

v1::ApplyResponse ToWire(OneShotResult result) {
  v1::ApplyResponse response;
  response.set_succeeded(result.succeeded);
  response.set_version(result.commit.version);
  response.set_replayed(result.commit.replayed);
  for (OperationResult& one : result.results) {
    v1::OperationResult& message = *response.add_results();
    if (one.value) message.set_value(std::move(*one.value));
    message.set_version(one.version);
    SetLifetime(one.lifetime, message);
    if (!one.key.empty()) message.set_key(std::move(one.key));
  }
  return response;
}

OneShotResult FromWire(v1::ApplyResponse&& response) {
  OneShotResult result{response.succeeded(), {response.version(), response.replayed()}};
  result.results.reserve(response.results_size());
  for (v1::OperationResult& message : *response.mutable_results()) {
    OperationResult& one = result.results.emplace_back();
    if (message.has_value()) one.value = std::move(*message.mutable_value());
    one.version = message.version();
    one.key = message.key();
    one.lifetime = LifetimeOf(message);
  }
  return result;
}

}  // namespace baton::wire
