// The calls with one request and one response: standalone commands, and Admin.

#include <string>

#include "server/admin.h"
#include "server/handlers.h"
#include "server/serving.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// Wraps the message as a Request, and unwraps the Response. The call's deadline ends a lock wait by
// cancelling the call.
template <auto kRequestField, auto kResponseField>
Task<Reply> Standalone(Services& /*services*/, Call& call, grpc::ByteBuffer& bytes) {
  const std::stop_token draining = call.worker.draining();
  if (draining.stop_requested()) co_return ShuttingDown();
  BATON_CO_TRY(call.worker.CheckOpen());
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
  BATON_CO_TRY(call.worker.CheckOpen());
  Request request;
  BATON_CO_TRY(Parse(bytes, request));
  const auto response = co_await kHandle(services.workers, request);
  co_await call.worker.Enter();
  BATON_CO_TRY(response);
  co_return *response;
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
}

}  // namespace baton::server
