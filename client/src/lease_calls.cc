// The client's plain calls on leases.

#include <algorithm>
#include <iterator>
#include <utility>

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/messages.h"
#include "client/src/pool.h"

namespace baton::client {
namespace {

// Reads the pages beyond `after`, and gives `done` their leases after those in `so_far`.
void CollectLeases(Pool& pool, LeaseId after, const CallOptions& call,
                   Callback<std::vector<LeaseInfo>> done, std::vector<LeaseInfo> so_far) {
  Callback<LeasePage> on_page = [&pool, call, done = std::move(done),
                                 leases = std::move(so_far)](Result<LeasePage> page) mutable {
    if (!page.ok()) return done(page.status());
    std::ranges::move(page->leases, std::back_inserter(leases));
    if (page->resume_after == 0) return done(std::move(leases));
    CollectLeases(pool, page->resume_after, call, std::move(done), std::move(leases));
  };
  pool.Pick().Send({v1::Request::kLeases, wire::EncodeLeases(after)}, std::move(on_page), call);
}

}  // namespace

void Client::GrantLeaseAsync(std::chrono::milliseconds ttl, Callback<LeaseInfo> done,
                             const CallOptions& call) {
  pool_->Pick().Send(GrantRequest(ttl), std::move(done), call);
}

void Client::RenewLeaseAsync(LeaseId lease, Callback<LeaseInfo> done, const CallOptions& call) {
  pool_->Pick().Send({v1::Request::kLeaseRenew, wire::EncodeLease(lease)}, std::move(done), call);
}

void Client::RevokeLeaseAsync(LeaseId lease, Callback<Commit> done, const CallOptions& call) {
  pool_->Pick().Send({v1::Request::kLeaseRevoke, wire::EncodeLease(lease)}, std::move(done), call);
}

void Client::ShowLeaseAsync(LeaseId lease, Callback<LeaseInfo> done, const CallOptions& call) {
  pool_->Pick().Send({v1::Request::kLeaseShow, wire::EncodeLease(lease)}, std::move(done), call);
}

void Client::LeasesAsync(Callback<std::vector<LeaseInfo>> done, const CallOptions& call) {
  CollectLeases(*pool_, 0, call, std::move(done), {});
}

Result<LeaseInfo> Client::GrantLease(std::chrono::milliseconds ttl, const CallOptions& call) {
  return Await<Result<LeaseInfo>>([&](auto done) { GrantLeaseAsync(ttl, done, call); });
}

Result<LeaseInfo> Client::RenewLease(LeaseId lease, const CallOptions& call) {
  return Await<Result<LeaseInfo>>([&](auto done) { RenewLeaseAsync(lease, done, call); });
}

Result<Commit> Client::RevokeLease(LeaseId lease, const CallOptions& call) {
  return Await<Result<Commit>>([&](auto done) { RevokeLeaseAsync(lease, done, call); });
}

Result<LeaseInfo> Client::ShowLease(LeaseId lease, const CallOptions& call) {
  return Await<Result<LeaseInfo>>([&](auto done) { ShowLeaseAsync(lease, done, call); });
}

Result<std::vector<LeaseInfo>> Client::Leases(const CallOptions& call) {
  return Await<Result<std::vector<LeaseInfo>>>([&](auto done) { LeasesAsync(done, call); });
}

}  // namespace baton::client
