#include "server/rpc/cluster_service.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/not_leader.h"
#include "server/session/worker.h"
#include "txn/database.h"

namespace baton::server {
namespace {

v1::ClusterResponse Describe(const replication::View& view) {
  v1::ClusterResponse response;
  response.set_term(view.term);
  std::vector members = view.members;
  std::ranges::sort(members, {}, &replication::Member::name);
  for (const replication::View::MemberState& member : members) {
    const bool leads = member.id == view.leader;
    if (leads) response.set_leader(member.name);
    v1::Member& row = *response.add_members();
    row.set_name(member.name);
    row.set_address(member.address);
    row.set_role(leads ? "leader" : member.is_voter ? "follower" : "standby");
    row.set_position(member.position);
    row.set_answering(member.is_answering);
  }
  return response;
}

// `change(cluster)` starts it.
template <typename Change>
Task<Result<v1::ClusterResponse>> ChangeCluster(CallContext& call, Change change) {
  BATON_CO_TRY(CheckAdminOfAll(call, "a change to the cluster"));
  Cluster* const cluster = call.worker.cluster();
  if (cluster == nullptr) {
    co_return Error(Code::kInvalidArgument,
                    "this server is alone; to make it a cluster of one, start it again with --node "
                    "NAME --peers NAME=HOST:PORT");
  }
  BATON_CO_TRY(co_await change(*cluster));
  co_return Describe(*cluster->view());
}

}  // namespace

Status CheckAdminOfAll(const CallContext& call, std::string_view what) {
  if (call.principal().admin.has_all()) return {};
  return Error(Code::kPermissionDenied,
               "{} needs the admin right for all keys, which the token of {} lacks", what,
               call.principal().name);
}

Task<Result<v1::ClusterResponse>> ListMembers(CallContext& call,
                                              const v1::ClusterRequest& /*request*/) {
  const Cluster* const cluster = call.worker.cluster();
  if (cluster == nullptr) return v1::ClusterResponse();
  if (call.route() == Route::kAny && !cluster->leader_address().empty()) return NotLeader();
  return Describe(*cluster->view());
}

Task<Result<v1::ClusterResponse>> AddMember(CallContext& call,
                                            const v1::AddMemberRequest& request) {
  return ChangeCluster(call, [&request](Cluster& cluster) {
    return cluster.AddMember(request.name(), request.address());
  });
}

Task<Result<v1::ClusterResponse>> RemoveMember(CallContext& call,
                                               const v1::RemoveMemberRequest& request) {
  return ChangeCluster(
      call, [&request](Cluster& cluster) { return cluster.RemoveMember(request.name()); });
}

Task<Result<v1::ClusterResponse>> TransferLeadership(CallContext& call,
                                                     const v1::TransferLeadershipRequest& request) {
  if (request.name().empty()) co_return Error(Code::kInvalidArgument, "the member's name is empty");
  const auto hand_over = [&request](Cluster& cluster) { return cluster.HandOver(request.name()); };
  Result<v1::ClusterResponse> members = co_await ChangeCluster(call, hand_over);
  // Only the new leader knows how the members are. It will find nothing left to do.
  if (members.ok() && !call.worker.database().leadership().leads()) co_return NotLeader();
  co_return members;
}

Task<Result<v1::CompactResponse>> CompactHistory(CallContext& call,
                                                 const v1::CompactRequest& request) {
  BATON_CO_TRY(CheckAdminOfAll(call, "a compaction"));
  Database& database = call.worker.database();
  if (Cluster* const cluster = call.worker.cluster()) {
    BATON_CO_TRY(co_await cluster->Compact(request.version(), call.stopped()));
  } else {
    BATON_CO_TRY(co_await database.maintenance().Compact(request.version(), call.worker));
  }
  v1::CompactResponse response;
  response.set_floor(database.history().floor());
  co_return response;
}

}  // namespace baton::server
