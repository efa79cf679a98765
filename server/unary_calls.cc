// The calls with one request and one response: standalone commands, and Admin.

#include <optional>
#include <string>

#include "server/access/authorize.h"
#include "server/admin.h"
#include "server/attendant.h"
#include "server/handlers.h"
#include "server/serving.h"

namespace baton::server {
namespace {

// A unary call's request, from when it is decoded.
class UnaryRequest final : public Attendant {
 public:
  UnaryRequest(Call& call, const Incoming& request)
      : Attendant(call),
        request_(request),
        held_(std::in_place, call.share(), Resource::kBufferBytes, request.weight()) {}

 private:
  void Park() override {
    const std::size_t weight = request_.waiting_weight();
    if (!call_.HasRoomToWait(Stay::kWhole, weight)) return call_.Stop(call_.NoRoomToWait());
    held_.emplace(call_.share(), Resource::kWaitingBytes, weight);
  }

  const Incoming& request_;
  std::optional<Holding> held_;
};

Task<Status> RunUnary(Call& call, Received& received, Instant arrived, Incoming& request,
                      wire::Answer& answer) {
  BATON_CO_TRY(call.AdmitIfOpen());
  if (!call.HasBufferRoom()) co_return call.NoBufferRoom();
  BATON_CO_TRY(received.CheckSize(wire::kRequestMessageBytesMax));
  request.DecodeBody(received.bytes());
  received.Clear();
  BATON_CO_TRY(request.refusal);
  BATON_CO_TRY(Authorize(call.principal(), request.verb, request.arguments));

  UnaryRequest attendant(call, request);
  const Caller caller = attendant.CallerWith(call.stopped(), call.WaitDeadline(arrived));
  Status status = co_await attendant.Prepare(request, 0);
  if (status.ok()) {
    status = co_await attendant.Settle(HandleStandalone(call, request, caller, answer));
  }
  co_return call.Explain(status);
}

template <wire::Verb kVerb>
Task<Reply> Standalone(Services& /*services*/, Call& call, Received& received) {
  const Instant arrived = Clock::System().Now();
  Incoming request;
  request.verb = kVerb;
  wire::Answer answer;
  const Status status = co_await RunUnary(call, received, arrived, request, answer);
  RecordAnswer(call, request, status, arrived);
  BATON_CO_TRY(status);
  co_return wire::EncodeAnswer(answer);
}

template <typename Request, auto kHandle>
Task<Reply> Administer(Services& services, Call& call, Received& received) {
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
