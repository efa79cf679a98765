// The calls with one request and one response: standalone commands, and Admin.

#include <string>

#include "server/access/authorize.h"
#include "server/admin.h"
#include "server/handlers.h"
#include "server/serving.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// The call's deadline ends a lock wait by cancelling the call.
Task<Status> RunUnary(Call& call, const Received& received, google::protobuf::Message& message,
                      Incoming& incoming, v1::Response& response) {
  BATON_CO_TRY(call.Admit(Call::Kind::kData));
  BATON_CO_TRY(call.worker.CheckOpen());
  if (!call.HasBufferRoom()) co_return call.NoBufferRoom();
  incoming.bytes = received.bytes().size();
  if (incoming.request.has_apply() && incoming.bytes >= kBulkyBytes) {
    incoming.bulky_apply = received.bytes();
  } else {
    BATON_CO_TRY(received.Parse(message));
    BATON_CO_TRY(Authorize(call.principal(), incoming.request));
  }

  const Holding held(call.share(), Resource::kBufferBytes, WeightOf(incoming));
  const Caller caller{.home = &call.worker,
                      .stop = call.stopped(),
                      .replies = &call.share().replies,
                      .principal = call.principal().name};
  const Status status = co_await HandleStandalone(call, incoming, caller, response);
  const bool interrupted = status.code() == Code::kAborted && !call.why_stopped().ok();
  co_return interrupted ? call.why_stopped() : Redact(call.principal(), status);
}

// Wraps the message as a Request, and unwraps the Response.
template <auto kRequestField, auto kResponseField>
Task<Reply> Standalone(Services& /*services*/, Call& call, const Received& received) {
  const Instant arrived = Clock::System().Now();
  Incoming incoming;
  v1::Response response;
  const Status status =
      co_await RunUnary(call, received, *(incoming.request.*kRequestField)(), incoming, response);
  RecordAnswer(call, incoming.request, status, arrived);
  BATON_CO_TRY(status);
  co_return (response.*kResponseField)();
}

template <typename Request, auto kHandle>
Task<Reply> Administer(Services& services, Call& call, const Received& received) {
  Status admitted = call.Admit(Call::Kind::kAdmin);
  if (admitted.ok() && call.principal().admin.empty()) {
    admitted =
        Error(Code::kPermissionDenied, "the token of {} has no admin right", call.principal().name);
  }
  call.worker.stats().CountFailure(admitted.code());
  BATON_CO_TRY(admitted);
  BATON_CO_TRY(call.worker.CheckOpen());
  Request request;
  BATON_CO_TRY(received.CheckSize(kKiB));
  BATON_CO_TRY(received.Parse(request));
  const auto response = co_await kHandle(services.workers, call.principal(), request);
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
