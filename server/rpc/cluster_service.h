#pragma once

// The methods of the Admin service that are about the cluster. On a node that does not lead they
// fail as NotLeader, and so are forwarded.
//
// Threads: they start on the call's worker, and may end on any.

#include "base/task.h"
#include "baton/status.h"
#include "baton/v1/admin.pb.h"
#include "server/session/call_context.h"

namespace baton::server {

// `what` names the action, for the error.
Status CheckAdminOfAll(const CallContext& call, std::string_view what);

Task<Result<v1::ClusterResponse>> ListMembers(CallContext& call, const v1::ClusterRequest& request);
Task<Result<v1::ClusterResponse>> AddMember(CallContext& call, const v1::AddMemberRequest& request);
Task<Result<v1::ClusterResponse>> RemoveMember(CallContext& call,
                                               const v1::RemoveMemberRequest& request);
Task<Result<v1::ClusterResponse>> TransferLeadership(CallContext& call,
                                                     const v1::TransferLeadershipRequest& request);
// On a lone server too.
Task<Result<v1::CompactResponse>> CompactHistory(CallContext& call,
                                                 const v1::CompactRequest& request);

}  // namespace baton::server
