// The calls with one request and one response: standalone commands, and Admin.

#include <optional>
#include <string>

#include "server/access/authorize.h"
#include "server/rpc/admin_service.h"
#include "server/rpc/call_lifecycle.h"
#include "server/session/handlers.h"
#include "server/session/request_flow_control.h"

namespace baton::server {
namespace {

// Charges a unary call's request to its connection. Unlike a stream's, it cannot be shed.
class UnaryRequest final : public RequestFlowControl {
 public:
  UnaryRequest(Call& call, const DecodedRequest& request)
      : RequestFlowControl(call),
        request_(request),
        held_(std::in_place, call.quota(), Resource::kBufferBytes, request.memory_bytes()) {}

 private:
  void Park() override {
    const std::size_t bytes = request_.waiting_bytes();
    if (!call_.HasRoomToWait(ParkMode::kWithPayload, bytes)) {
      return call_.Stop(call_.NoRoomToWait());
    }
    held_.emplace(call_.quota(), Resource::kWaitingBytes, bytes);
  }

  const DecodedRequest& request_;
  std::optional<Reservation> held_;
};

Task<Status> RunUnary(Call& call, RequestMessage& received, Instant arrived,
                      DecodedRequest& request, wire::Answer& answer) {
  BATON_CO_TRY(call.AdmitIfOpen());
  if (!call.HasBufferRoom()) co_return call.NoBufferRoom();
  BATON_CO_TRY(received.CheckSize(wire::kRequestMessageBytesMax));
  request.DecodeBody(received.bytes());
  received.Clear();
  BATON_CO_TRY(request.refusal);
  BATON_CO_TRY(Authorize(call.principal(), request.verb, request.arguments));

  UnaryRequest flow_control(call, request);
  const Caller caller = flow_control.MakeCaller(call.stopped(), call.WaitDeadline(arrived));
  Status status = co_await flow_control.Prepare(request, request.scan_bytes());
  if (status.ok()) {
    status = co_await flow_control.Finish(
        HandleStandalone(call, request, caller, FastPath::kUntried, answer));
  }
  co_return call.ErrorForClient(status);
}

template <wire::Verb kVerb>
Task<Reply> Standalone(Services& /*services*/, Call& call, RequestMessage& received) {
  const Instant arrived = Clock::System().Now();
  DecodedRequest request;
  request.verb = kVerb;
  wire::Answer answer;
  const Status status = co_await RunUnary(call, received, arrived, request, answer);
  RecordAnswer(call, request, status, arrived);
  BATON_CO_TRY(status);
  co_return wire::EncodeAnswer(answer);
}

template <typename Request, auto kHandle>
Task<Reply> HandleAdmin(Services& services, Call& call, RequestMessage& received) {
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
  unary(services.baton, "LeaseGrant", Standalone<v1::Request::kLeaseGrant>);
  unary(services.baton, "LeaseRenew", Standalone<v1::Request::kLeaseRenew>);
  unary(services.baton, "LeaseRevoke", Standalone<v1::Request::kLeaseRevoke>);
  unary(services.baton, "LeaseShow", Standalone<v1::Request::kLeaseShow>);
  unary(services.baton, "Leases", Standalone<v1::Request::kLeases>);
  unary(services.admin, "Status", HandleAdmin<v1::StatusRequest, ReportStatus>);
  unary(services.admin, "Locks", HandleAdmin<v1::LocksRequest, ListLocks>);
  unary(services.admin, "Transactions", HandleAdmin<v1::TransactionsRequest, ListTransactions>);
  unary(services.admin, "Waits", HandleAdmin<v1::WaitsRequest, ListWaits>);
  unary(services.admin, "Cancel", HandleAdmin<v1::CancelRequest, CancelTransaction>);
  unary(services.admin, "Compact", HandleAdmin<v1::CompactRequest, CompactHistory>);
}

}  // namespace baton::server
