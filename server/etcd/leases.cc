// Only the leader knows when a lease runs out, so even a look at one goes there.

#include <algorithm>
#include <chrono>

#include "server/access/authorize.h"
#include "server/etcd/errors.h"
#include "server/etcd/handlers.h"
#include "server/etcd/leader_call.h"
#include "server/rpc/reply_reservation.h"
#include "server/session/decoded_request.h"

namespace baton::server::etcd {
namespace {

constexpr std::int64_t kTtlSecondsMax = 9'000'000'000;

std::int64_t WholeSeconds(std::chrono::milliseconds time) {
  return std::chrono::floor<std::chrono::seconds>(time).count();
}

bool HasEnded(const Status& status) { return status.code() == Code::kConditionFailed; }

Answer<pb::LeaseGrantResponse> GrantHere(Context& context, const pb::LeaseGrantRequest& request) {
  BATON_CO_TRY(co_await ConfirmLead(context));
  const std::chrono::seconds ttl(
      std::clamp<std::int64_t>(request.ttl(), 1, WholeSeconds(kDurationMax)));
  const Result<LeaseInfo> lease =
      co_await context.database.lessor().Grant(ttl, context.caller, request.id());
  if (lease.status().code() == Code::kConditionFailed) co_return ErrorOf(Fault::kLeaseExists);
  BATON_CO_TRY(lease);
  pb::LeaseGrantResponse response;
  response.set_id(static_cast<std::int64_t>(lease->id));
  response.set_ttl(ttl.count());
  co_return response;
}

Answer<pb::LeaseRevokeResponse> RevokeHere(Context& context,
                                           const pb::LeaseRevokeRequest& request) {
  BATON_CO_TRY(co_await ConfirmLead(context));
  const Result<Commit> commit =
      co_await context.database.lessor().Revoke(request.id(), context.caller);
  if (HasEnded(commit.status())) co_return ErrorOf(Fault::kLeaseNotFound);
  BATON_CO_TRY(commit);
  pb::LeaseRevokeResponse response;
  response.mutable_header()->set_revision(static_cast<Revision>(commit->version));
  co_return response;
}

Answer<pb::LeaseKeepAliveResponse> RenewHere(Context& context,
                                             const pb::LeaseKeepAliveRequest& request) {
  BATON_CO_TRY(co_await ConfirmLead(context));
  const Result<LeaseInfo> lease =
      context.database.leases().Renew(request.id(), context.caller.lease_rights);
  if (!HasEnded(lease.status())) BATON_CO_TRY(lease);
  pb::LeaseKeepAliveResponse response;
  response.set_id(request.id());
  // 0 would say that it has ended, and one of Baton's own may be shorter than a second.
  if (lease.ok()) response.set_ttl(std::max<std::int64_t>(1, WholeSeconds(lease->ttl)));
  co_return response;
}

Answer<pb::LeaseTimeToLiveResponse> ShowHere(Context& context,
                                             const pb::LeaseTimeToLiveRequest& request) {
  ReplyReservation reservation(context.call);
  if (request.keys()) co_await reservation.BeginInRequest(kPageMemoryBytes);
  BATON_CO_TRY(co_await ConfirmLead(context));
  const LeaseTable& leases = context.database.leases();
  const Result<LeaseInfo> lease = leases.Show(request.id(), context.caller.lease_rights);
  if (!HasEnded(lease.status())) BATON_CO_TRY(lease);
  pb::LeaseTimeToLiveResponse response;
  response.set_id(request.id());
  response.set_ttl(lease.ok() ? WholeSeconds(lease->left) : -1);
  if (lease.ok()) response.set_grantedttl(WholeSeconds(lease->ttl));
  if (!lease.ok() || !request.keys()) co_return response;
  for (std::string& key : leases.KeysOf(request.id())) {
    // It may have joined since the rights were checked.
    if (context.call.principal().read.Contains(key)) response.add_keys(std::move(key));
  }
  co_return response;
}

Answer<pb::LeaseLeasesResponse> ListHere(Context& context,
                                         const pb::LeaseLeasesRequest& /*request*/) {
  ReplyReservation reservation(context.call);
  co_await reservation.BeginInRequest(kPageMemoryBytes);
  BATON_CO_TRY(co_await ConfirmLead(context));
  pb::LeaseLeasesResponse response;
  for (LeaseId after = 0;;) {
    const LeasePage page = context.database.leases().List(after, context.caller.lease_rights);
    for (const LeaseInfo& lease : page.leases) {
      response.add_leases()->set_id(static_cast<std::int64_t>(lease.id));
    }
    after = page.resume_after;
    if (after == 0) co_return response;
    co_await context.call.worker.GiveWay();
  }
}

}  // namespace

Answer<pb::LeaseGrantResponse> LeaseGrant(Context& context, const pb::LeaseGrantRequest& request) {
  if (request.ttl() > kTtlSecondsMax) return ErrorOf(Fault::kLeaseTtlTooLarge);
  wire::Arguments none;
  BATON_TRY(Authorize(context.call.principal(), v1::Request::kLeaseGrant, none));
  return OnLeader(context, request, GrantHere, "/etcdserverpb.Lease/LeaseGrant", Effect::kWrite);
}

Answer<pb::LeaseRevokeResponse> LeaseRevoke(Context& context,
                                            const pb::LeaseRevokeRequest& request) {
  return OnLeader(context, request, RevokeHere, "/etcdserverpb.Lease/LeaseRevoke", Effect::kWrite);
}

Answer<pb::LeaseKeepAliveResponse> LeaseKeepAlive(Context& context,
                                                  const pb::LeaseKeepAliveRequest& request) {
  return OnLeader(context, request, RenewHere, "/etcdserverpb.Lease/LeaseKeepAlive", Effect::kRead);
}

Answer<pb::LeaseTimeToLiveResponse> LeaseTimeToLive(Context& context,
                                                    const pb::LeaseTimeToLiveRequest& request) {
  return OnLeader(context, request, ShowHere, "/etcdserverpb.Lease/LeaseTimeToLive", Effect::kRead);
}

Answer<pb::LeaseLeasesResponse> LeaseLeases(Context& context,
                                            const pb::LeaseLeasesRequest& request) {
  return OnLeader(context, request, ListHere, "/etcdserverpb.Lease/LeaseLeases", Effect::kRead);
}

}  // namespace baton::server::etcd
