#pragma once

// etcd's methods that give one response to one request, on any node. Each checks the caller's
// rights. A handler sets the revision in its response's header where that is not simply the newest.
//
// Threads: the call's worker's, where every task also ends.

#include <functional>
#include <string_view>

#include "base/task.h"
#include "baton/status.h"
#include "etcd/election.pb.h"
#include "etcd/lock.pb.h"
#include "server/etcd/context.h"

namespace baton::server::etcd {

namespace lock_pb = v3lockpb;
namespace election_pb = v3electionpb;

template <typename Response>
using Answer = Task<Result<Response>>;

// Kubernetes turns off progress requests and streaming lists below 3.5.13.
inline constexpr std::string_view kServerVersion = "3.5.16";
inline constexpr std::string_view kClusterVersion = "3.5.0";

// range.cc
Answer<pb::RangeResponse> Range(Context& context, const pb::RangeRequest& request);

// txn.cc
Answer<pb::PutResponse> Put(Context& context, const pb::PutRequest& request);
Answer<pb::DeleteRangeResponse> DeleteRange(Context& context,
                                            const pb::DeleteRangeRequest& request);
Answer<pb::TxnResponse> Txn(Context& context, const pb::TxnRequest& request);

// leases.cc
Answer<pb::LeaseGrantResponse> LeaseGrant(Context& context, const pb::LeaseGrantRequest& request);
Answer<pb::LeaseRevokeResponse> LeaseRevoke(Context& context,
                                            const pb::LeaseRevokeRequest& request);
Answer<pb::LeaseKeepAliveResponse> LeaseKeepAlive(Context& context,
                                                  const pb::LeaseKeepAliveRequest& request);
Answer<pb::LeaseTimeToLiveResponse> LeaseTimeToLive(Context& context,
                                                    const pb::LeaseTimeToLiveRequest& request);
Answer<pb::LeaseLeasesResponse> LeaseLeases(Context& context,
                                            const pb::LeaseLeasesRequest& request);

// locks.cc
Answer<lock_pb::LockResponse> Lock(Context& context, const lock_pb::LockRequest& request);
Answer<lock_pb::UnlockResponse> Unlock(Context& context, const lock_pb::UnlockRequest& request);
Answer<election_pb::CampaignResponse> Campaign(Context& context,
                                               const election_pb::CampaignRequest& request);
Answer<election_pb::ProclaimResponse> Proclaim(Context& context,
                                               const election_pb::ProclaimRequest& request);
Answer<election_pb::LeaderResponse> Leader(Context& context,
                                           const election_pb::LeaderRequest& request);
Answer<election_pb::ResignResponse> Resign(Context& context,
                                           const election_pb::ResignRequest& request);
// Gives each leader and each of its proclamations to `send`, until that fails or the call ends.
Task<Status> Observe(Context& context, const election_pb::LeaderRequest& request,
                     std::function<Task<Status>(election_pb::LeaderResponse&)> send);

// maintenance.cc
Answer<pb::CompactionResponse> Compact(Context& context, const pb::CompactionRequest& request);
Answer<pb::MemberListResponse> MemberList(Context& context, const pb::MemberListRequest& request);
Answer<pb::AlarmResponse> Alarm(Context& context, const pb::AlarmRequest& request);
Answer<pb::StatusResponse> ReportStatus(Context& context, const pb::StatusRequest& request);
Answer<pb::DefragmentResponse> Defragment(Context& context, const pb::DefragmentRequest& request);
Answer<pb::MoveLeaderResponse> MoveLeader(Context& context, const pb::MoveLeaderRequest& request);
// The caller has not been authenticated.
Answer<pb::AuthenticateResponse> Authenticate(Context& context,
                                              const pb::AuthenticateRequest& request);

}  // namespace baton::server::etcd
