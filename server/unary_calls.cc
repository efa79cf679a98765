// The calls with one request and one response: standalone commands, and Admin.

#include <string>

#include "server/access/authorize.h"
#include "server/admin.h"
#include "server/handlers.h"
#include "server/serving.h"

namespace baton::server {
namespace {

// The call's deadline ends a lock wait by cancelling the call.
Task<Status> RunUnary(Call& call, const Received& received, Incoming& request,
                      wire::Answer& answer) {
  BATON_CO_TRY(call.AdmitIfOpen());
  if (!call.HasBufferRoom()) co_return call.NoBufferRoom();
  BATON_CO_TRY(received.CheckSize(wire::kRequestMessageBytesMax));
  request.DecodeBody(received.bytes());
  BATON_CO_TRY(request.refusal);
  BATON_CO_TRY(Authorize(call.principal(), request.verb, request.arguments));

  const Holding held(call.share(), Resource::kBufferBytes, request.weight());
  const Caller caller{.home = &call.worker,
                      .stop = call.stopped(),
                      .replies = &call.share().replies,
                      .principal = call.principal().name};
  const Status status = co_await HandleStandalone(call, request, caller, answer);
  co_return call.Explain(status);
}

template <wire::Verb kVerb>
Task<Reply> Standalone(Services& /*services*/, Call& call, const Received& received) {
  const Instant arrived = Clock::System().Now();
  Incoming request;
  request.verb = kVerb;
  wire::Answer answer;
  const Status status = co_await RunUnary(call, received, request, answer);
  RecordAnswer(call, request, status, arrived);
  BATON_CO_TRY(status);
  co_return wire::EncodeAnswer(answer);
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
  BATON_CO_TRY(received.Parse(request, kKiB));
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
  unary(services.baton, "Get", Standalone<v1::Request::kGet>);
  unary(services.baton, "Put", Standalone<v1::Request::kPut>);
  unary(services.baton, "Delete", Standalone<v1::Request::kDelete>);
  unary(services.baton, "Add", Standalone<v1::Request::kAdd>);
  unary(services.baton, "Expire", Standalone<v1::Request::kExpire>);
  unary(services.baton, "Apply", Standalone<v1::Request::kApply>);
  unary(services.admin, "Status", Administer<v1::StatusRequest, ReportStatus>);
  unary(services.admin, "Locks", Administer<v1::LocksRequest, ListLocks>);
  unary(services.admin, "Transactions", Administer<v1::TransactionsRequest, ListTransactions>);
  unary(services.admin, "Waits", Administer<v1::WaitsRequest, ListWaits>);
  unary(services.admin, "Cancel", Administer<v1::CancelRequest, CancelTransaction>);
}

}  // namespace baton::server
