// The methods that concern the server, and not its keys.

#include <boost/asio/ip/host_name.hpp>

#include "server/etcd/errors.h"
#include "server/etcd/handlers.h"
#include "server/etcd/leader_call.h"
#include "server/rpc/cluster_service.h"
#include "server/session/worker.h"

namespace baton::server::etcd {
namespace {

std::shared_ptr<const replication::View> ViewOf(const Context& context) {
  const Cluster* const cluster = context.call.worker.cluster();
  return cluster != nullptr ? cluster->view() : nullptr;
}

std::string UrlOf(const Context& context, const std::string& address) {
  return (context.shared.has_tls ? "https://" : "http://") + address;
}

// A client that syncs its endpoints will call this, so a wildcard must give way to a real host.
void AddClientUrl(const Context& context, std::string address, const std::string& host,
                  pb::Member& member) {
  if (address.empty()) return;
  if (address.starts_with("0.0.0.0:") || address.starts_with("[::]:")) {
    address.replace(0, address.rfind(':'), host);
  }
  member.add_clienturls(UrlOf(context, address));
}

// Whether some request could be refused for it.
bool IsOutOfSpace(const Context& context) {
  return !context.database.memory().CheckRoomToStore(kRequestBytesMax).ok() ||
         context.database.log().stats().short_of_room;
}

Answer<pb::CompactionResponse> CompactHere(Context& context, const pb::CompactionRequest& request) {
  BATON_CO_TRY(co_await ConfirmLead(context));
  const Revision revision = request.revision();
  if (revision > context.applied()) co_return ErrorOf(Fault::kFutureRevision);
  if (const Revision last = context.compacted(); revision < 0 || (last != 0 && revision <= last)) {
    co_return ErrorOf(Fault::kCompacted);
  }
  if (revision > 1) {
    v1::CompactRequest compact;
    compact.set_version(revision - 1);
    const Result<v1::CompactResponse> done = co_await CompactHistory(context.call, compact);
    co_await context.call.worker.Enter();
    BATON_CO_TRY(done);
  }
  co_return pb::CompactionResponse();
}

}  // namespace

Answer<pb::CompactionResponse> Compact(Context& context, const pb::CompactionRequest& request) {
  BATON_CO_TRY(CheckAdminOfAll(context.call, "a compaction"));
  Result<pb::CompactionResponse> response =
      co_await OnLeader(context, request, CompactHere, "/etcdserverpb.KV/Compact", Effect::kWrite);
  if (response.ok()) RaiseTo(context.shared.compacted, request.revision());
  co_return response;
}

Answer<pb::MemberListResponse> MemberList(Context& context,
                                          const pb::MemberListRequest& /*request*/) {
  pb::MemberListResponse response;
  const auto view = ViewOf(context);
  if (view == nullptr) {
    pb::Member& self = *response.add_members();
    self.set_id(context.member_id());
    self.set_name("default");
    boost::system::error_code unnamed;
    AddClientUrl(context, context.shared.address, boost::asio::ip::host_name(unnamed), self);
    return response;
  }
  for (const replication::Member& member : view->members) {
    pb::Member& row = *response.add_members();
    row.set_id(member.id);
    row.set_name(member.name);
    row.set_islearner(!member.is_voter);
    row.add_peerurls(UrlOf(context, member.address));
    const std::string address = member.id == view->self
                                    ? context.shared.address
                                    : context.call.worker.cluster()->EtcdAddressOf(member.id);
    AddClientUrl(context, address, member.address.substr(0, member.address.rfind(':')), row);
  }
  return response;
}

// An alarm here is a state, which ends with its cause. So to disarm one only tells whether it has.
Answer<pb::AlarmResponse> Alarm(Context& context, const pb::AlarmRequest& request) {
  if (request.action() == pb::AlarmRequest::ACTIVATE) return ErrorOf(Fault::kAlarmFromClient);
  pb::AlarmResponse response;
  if (!IsOutOfSpace(context) || request.alarm() == pb::CORRUPT) return response;
  if (request.action() == pb::AlarmRequest::DEACTIVATE) return ErrorOf(Fault::kNoSpace);
  pb::AlarmMember& alarm = *response.add_alarms();
  alarm.set_memberid(context.member_id());
  alarm.set_alarm(pb::NOSPACE);
  return response;
}

Answer<pb::StatusResponse> ReportStatus(Context& context, const pb::StatusRequest& /*request*/) {
  pb::StatusResponse response;
  response.set_version(std::string(kServerVersion));
  // etcdctl divides by it.
  const std::uint64_t bytes =
      std::max<std::uint64_t>(1, context.call.worker.server_state().memory_in_use());
  response.set_dbsize(static_cast<std::int64_t>(bytes));
  response.set_dbsizeinuse(response.dbsize());
  response.set_raftindex(context.applied());
  response.set_raftappliedindex(response.raftindex());
  const auto view = ViewOf(context);
  response.set_leader(view != nullptr ? view->leader : context.member_id());
  response.set_raftterm(view != nullptr ? view->term : 1);
  if (const auto* const self = view != nullptr ? view->Find(view->self) : nullptr) {
    response.set_islearner(!self->is_voter);
  }
  if (response.leader() == 0) response.add_errors(ErrorOf(Fault::kNoLeader).message());
  if (IsOutOfSpace(context)) {
    response.add_errors(fmt::format("memberID:{} alarm:NOSPACE ", context.member_id()));
  }
  return response;
}

// Memory and files are kept compact as the server runs, which leaves this nothing to do.
Answer<pb::DefragmentResponse> Defragment(Context& context,
                                          const pb::DefragmentRequest& /*request*/) {
  BATON_TRY(CheckAdminOfAll(context.call, "a defragmentation"));
  return pb::DefragmentResponse();
}

Answer<pb::MoveLeaderResponse> MoveLeader(Context& context, const pb::MoveLeaderRequest& request) {
  BATON_CO_TRY(CheckAdminOfAll(context.call, "a change to the cluster"));
  if (!context.database.leadership().leads()) co_return ErrorOf(Fault::kNotLeader);
  if (request.targetid() == context.member_id()) co_return pb::MoveLeaderResponse();
  const auto view = ViewOf(context);
  const replication::Member* const target =
      view != nullptr ? view->Find(request.targetid()) : nullptr;
  if (target == nullptr || !target->is_voter) co_return ErrorOf(Fault::kBadTransferee);
  const Status moved = co_await context.call.worker.cluster()->HandOver(target->name);
  co_await context.call.worker.Enter();
  BATON_CO_TRY(moved);
  co_return pb::MoveLeaderResponse();
}

// A principal's token is its password, and serves as etcd's token too. So every member takes it,
// and it does not run out.
Answer<pb::AuthenticateResponse> Authenticate(Context& context,
                                              const pb::AuthenticateRequest& request) {
  const Tokens& tokens = *context.call.worker.server_state().tokens;
  if (!tokens.required()) return ErrorOf(Fault::kAuthNotEnabled);
  const Principal* const principal = tokens.Find(HashOf(request.password()));
  if (principal == nullptr || principal->name != request.name()) {
    return ErrorOf(Fault::kWrongPassword);
  }
  pb::AuthenticateResponse response;
  response.set_token(request.password());
  return response;
}

}  // namespace baton::server::etcd
