// The calls with one request and one response: standalone commands, and Admin.

#include <string>
#include <type_traits>

#include "server/access/authorize.h"
#include "server/rpc/admin_service.h"
#include "server/rpc/call_lifecycle.h"
#include "server/rpc/cluster_service.h"
#include "server/session/handlers.h"
#include "server/session/unary_request.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// A leader is seldom deposed in the middle of a call, which is not worth a second copy of a large
// one.
bool MayBeForwarded(const Call& call, const RequestMessage& received) {
  constexpr std::size_t kKeptBytesMax = 4 * kKiB;
  return call.worker.cluster() != nullptr &&
         (received.bytes().size() <= kKeptBytesMax || !call.worker.database().leadership().leads());
}

Task<Status> RunUnary(Call& call, RequestMessage& received, Instant arrived,
                      DecodedRequest& request, wire::Answer& answer) {
  BATON_CO_TRY(call.AdmitIfOpen());
  if (!call.HasBufferRoom()) co_return call.NoBufferRoom();
  BATON_CO_TRY(received.CheckSize(wire::kRequestMessageBytesMax));
  request.DecodeBody(received.bytes());
  if (!MayBeForwarded(call, received)) received.Clear();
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

template <auto kHandle, typename Request>
auto StartAdmin(Services& services, Call& call, const Request& request) {
  if constexpr (std::is_invocable_v<decltype(kHandle), Call&, const Request&>) {
    return kHandle(call, request);
  } else {
    return kHandle(services.workers, call.principal(), request);
  }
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
  const auto response = co_await StartAdmin<kHandle>(services, call, request);
  co_await call.worker.Enter();
  BATON_CO_TRY(response);
  co_return *response;
}

}  // namespace

void AcceptUnaryCalls(Services& services, Worker& worker) {
  const auto unary = [&](auto& service, const std::string& method, UnaryHandler handle) {
    ServeUnary(services, service, worker, service.MethodIndex(method), handle);
  };
  // For those whose outcome is in doubt if they are forwarded, and no answer comes.
  const auto write = [&](auto& service, const std::string& method, UnaryHandler handle) {
    ServeUnary(services, service, worker, service.MethodIndex(method), handle,
               Forwarder::Kind::kWrite);
  };
  unary(services.baton, "Get", Standalone<v1::Request::kGet>);
  unary(services.baton, "MGet", Standalone<v1::Request::kMget>);
  unary(services.baton, "Count", Standalone<v1::Request::kCount>);
  unary(services.baton, "Usage", Standalone<v1::Request::kUsage>);
  unary(services.baton, "LookUpId", Standalone<v1::Request::kLookUpId>);
  write(services.baton, "Clear", Standalone<v1::Request::kClear>);
  write(services.baton, "Put", Standalone<v1::Request::kPut>);
  write(services.baton, "Delete", Standalone<v1::Request::kDelete>);
  write(services.baton, "Add", Standalone<v1::Request::kAdd>);
  write(services.baton, "Expire", Standalone<v1::Request::kExpire>);
  write(services.baton, "Apply", Standalone<v1::Request::kApply>);
  write(services.baton, "LeaseGrant", Standalone<v1::Request::kLeaseGrant>);
  unary(services.baton, "LeaseRenew", Standalone<v1::Request::kLeaseRenew>);
  write(services.baton, "LeaseRevoke", Standalone<v1::Request::kLeaseRevoke>);
  unary(services.baton, "LeaseShow", Standalone<v1::Request::kLeaseShow>);
  unary(services.baton, "Leases", Standalone<v1::Request::kLeases>);
  unary(services.admin, "Status", HandleAdmin<v1::StatusRequest, ReportStatus>);
  unary(services.admin, "Locks", HandleAdmin<v1::LocksRequest, ListLocks>);
  unary(services.admin, "Transactions", HandleAdmin<v1::TransactionsRequest, ListTransactions>);
  unary(services.admin, "Waits", HandleAdmin<v1::WaitsRequest, ListWaits>);
  unary(services.admin, "Cancel", HandleAdmin<v1::CancelRequest, CancelTransaction>);
  unary(services.admin, "Compact", HandleAdmin<v1::CompactRequest, CompactHistory>);
  unary(services.admin, "Cluster", HandleAdmin<v1::ClusterRequest, ListMembers>);
  write(services.admin, "AddMember", HandleAdmin<v1::AddMemberRequest, AddMember>);
  write(services.admin, "RemoveMember", HandleAdmin<v1::RemoveMemberRequest, RemoveMember>);
  write(services.admin, "TransferLeadership",
        HandleAdmin<v1::TransferLeadershipRequest, TransferLeadership>);
}

}  // namespace baton::server
