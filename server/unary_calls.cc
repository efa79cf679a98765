// The calls that carry one request: standalone commands, Scan, Admin and health.

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "proto/convert.h"
#include "server/admin.h"
#include "server/handlers.h"
#include "server/services.h"
#include "txn/database.h"
#include "txn/standalone.h"

namespace baton::server {
namespace {

namespace health = grpc::health::v1;

using Responder = grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>;
using Writer = grpc::ServerAsyncWriter<grpc::ByteBuffer>;

// A unary call's serialized response, or its failure.
struct Reply {
  Reply(const google::protobuf::MessageLite& message) : bytes(message.SerializeAsString()) {}
  Reply(Status error) : failure(std::move(error)) {}
  Reply(grpc::Status status) : foreign_failure(std::move(status)) {}

  std::string bytes;
  Status failure;
  grpc::Status foreign_failure;  // As another protocol than ours prescribes it.
};

using UnaryHandler = Task<Reply> (*)(Services&, Call&, grpc::ByteBuffer&);
// Writes any number of messages, and gives the call's status.
using StreamHandler = Task<grpc::Status> (*)(Call&, grpc::ByteBuffer&, Writer&);

template <typename Service>
Detached ServeUnary(Services& services, Service& service, Worker& worker, int method,
                    UnaryHandler handle) {
  Call call(worker);
  grpc::ByteBuffer request;
  Responder responder(&call.context);
  Completion step;
  service.RequestAsyncUnary(method, &call.context, &request, &responder, worker.queue(),
                            worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeUnary(services, service, worker, method, handle);

  const Worker::Count served(worker.calls_served);
  const Reply reply = co_await handle(services, call, request);
  const grpc::Status status =
      reply.failure.ok() ? reply.foreign_failure : Conclude(call, reply.failure);
  responder.Finish(ToBuffer(reply.bytes), status, step.tag());
  co_await step.Wait();
  co_await call.Wait();
}

template <typename Service>
Detached ServeStreaming(Service& service, Worker& worker, int method, StreamHandler handle) {
  Call call(worker);
  grpc::ByteBuffer request;
  Writer writer(&call.context);
  Completion step;
  service.RequestAsyncServerStreaming(method, &call.context, &request, &writer, worker.queue(),
                                      worker.queue(), step.tag());
  const bool arrived = co_await step.Wait();
  if (!arrived) co_return;
  ServeStreaming(service, worker, method, handle);

  const Worker::Count served(worker.calls_served);
  const grpc::Status status = co_await handle(call, request, writer);
  writer.Finish(status, step.tag());
  co_await step.Wait();
  co_await call.Wait();
}

Task<bool> Write(Writer& writer, const google::protobuf::MessageLite& message) {
  Completion write;
  writer.Write(ToBuffer(message.SerializeAsString()), write.tag());
  co_return co_await write.Wait();
}

// Wraps the message as a Request, and unwraps the Response. The call's deadline ends a lock wait by
// cancelling the call.
template <auto kRequestField, auto kResponseField>
Task<Reply> Standalone(Services& /*services*/, Call& call, grpc::ByteBuffer& bytes) {
  const std::stop_token draining = call.worker.draining();
  if (draining.stop_requested()) co_return ShuttingDown();
  v1::Request request;
  BATON_CO_TRY(Parse(bytes, *(request.*kRequestField)()));

  const std::stop_callback on_drain(draining, [&call] { call.cancelled.request_stop(); });
  const Caller caller{&call.worker, call.cancelled.get_token()};
  v1::Response response;
  const Status status =
      co_await HandleStandalone(call.worker.database(), request, caller, response);
  if (status.code() == Code::kAborted && draining.stop_requested()) co_return ShuttingDown();
  BATON_CO_TRY(status);
  co_return (response.*kResponseField)();
}

template <typename Request, auto kHandle>
Task<Reply> Administer(Services& services, Call& call, grpc::ByteBuffer& bytes) {
  Request request;
  BATON_CO_TRY(Parse(bytes, request));
  const auto response = co_await kHandle(services.workers, request);
  co_await call.worker.Enter();
  BATON_CO_TRY(response);
  co_return *response;
}

Task<Status> WritePages(Call& call, grpc::ByteBuffer& bytes, Writer& writer) {
  v1::ScanRequest request;
  BATON_CO_TRY(Parse(bytes, request));
  const Result<ScanOptions> options = StandaloneScan(request);
  BATON_CO_TRY(options);

  // One page at a time, so a slow reader costs one page of memory.
  PagedScan scan(call.worker.database(), *options, call.worker);
  for (bool more = true; more;) {
    if (call.worker.draining().stop_requested()) co_return ShuttingDown();
    Result<Page> page = co_await scan.Next();
    BATON_CO_TRY(page);
    const v1::ScanResponse response = wire::ToWire(*std::move(page));
    const bool written = co_await Write(writer, response);
    more = written && response.more();
  }
  co_return Status();
}

Task<grpc::Status> Scan(Call& call, grpc::ByteBuffer& bytes, Writer& writer) {
  const Status status = co_await WritePages(call, bytes, writer);
  co_return Conclude(call, status);
}

health::HealthCheckResponse HealthOf(const std::string& service, const Worker& worker) {
  health::HealthCheckResponse response;
  if (!service.empty() && service != v1::Baton::service_full_name() &&
      service != v1::Admin::service_full_name()) {
    response.set_status(health::HealthCheckResponse::SERVICE_UNKNOWN);
  } else if (worker.draining().stop_requested()) {
    response.set_status(health::HealthCheckResponse::NOT_SERVING);
  } else {
    response.set_status(health::HealthCheckResponse::SERVING);
  }
  return response;
}

Task<Reply> CheckHealth(Services& /*services*/, Call& call, grpc::ByteBuffer& bytes) {
  health::HealthCheckRequest request;
  BATON_CO_TRY(Parse(bytes, request));
  const health::HealthCheckResponse response = HealthOf(request.service(), call.worker);
  if (response.status() == health::HealthCheckResponse::SERVICE_UNKNOWN) {
    co_return grpc::Status(grpc::NOT_FOUND, "unknown service");
  }
  co_return response;
}

Task<grpc::Status> WatchHealth(Call& call, grpc::ByteBuffer& bytes, Writer& writer) {
  health::HealthCheckRequest request;
  if (const Status parsed = Parse(bytes, request); !parsed.ok()) co_return Conclude(call, parsed);
  Signal ended(call.worker);
  const std::stop_token draining = call.worker.draining();
  const std::stop_callback on_drain(draining, [&ended] { ended.Notify(); });
  const std::stop_callback on_cancel(call.cancelled.get_token(), [&ended] { ended.Notify(); });

  const health::HealthCheckResponse first = HealthOf(request.service(), call.worker);
  co_await Write(writer, first);
  if (!draining.stop_requested() && !call.cancelled.stop_requested()) co_await ended.Wait();
  const health::HealthCheckResponse last = HealthOf(request.service(), call.worker);
  if (last.status() != first.status()) co_await Write(writer, last);
  co_return Conclude(call, ShuttingDown());
}

}  // namespace

void AcceptUnaryCalls(Services& services, Worker& worker) {
  const auto unary = [&](auto& service, const std::string& method, UnaryHandler handle) {
    ServeUnary(services, service, worker, service.MethodIndex(method), handle);
  };
  using In = v1::Request;
  using Out = v1::Response;
  unary(services.baton, "Get", Standalone<&In::mutable_get, &Out::get>);
  unary(services.baton, "Put", Standalone<&In::mutable_put, &Out::write>);
  unary(services.baton, "Delete", Standalone<&In::mutable_delete_, &Out::write>);
  unary(services.baton, "Add", Standalone<&In::mutable_add, &Out::add>);
  unary(services.baton, "Expire", Standalone<&In::mutable_expire, &Out::write>);
  unary(services.baton, "Apply", Standalone<&In::mutable_apply, &Out::apply>);
  unary(services.admin, "Status", Administer<v1::StatusRequest, ReportStatus>);
  unary(services.admin, "Locks", Administer<v1::LocksRequest, ListLocks>);
  unary(services.admin, "Transactions", Administer<v1::TransactionsRequest, ListTransactions>);
  unary(services.admin, "Waits", Administer<v1::WaitsRequest, ListWaits>);
  unary(services.admin, "Cancel", Administer<v1::CancelRequest, CancelTransaction>);
  unary(services.health, "Check", CheckHealth);
  ServeStreaming(services.baton, worker, services.baton.MethodIndex("Scan"), Scan);
  ServeStreaming(services.health, worker, services.health.MethodIndex("Watch"), WatchHealth);
}

}  // namespace baton::server
