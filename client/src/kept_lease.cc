#include "baton/kept_lease.h"

#include "baton/client.h"
#include "client/src/blocking.h"
#include "client/src/lease_keeper.h"
#include "client/src/pool.h"

namespace baton::client {

void Client::KeepLeaseAsync(std::chrono::milliseconds ttl, Callback<KeptLease> done,
                            const CallOptions& call) {
  LeaseKeeper::Grant(pool_->Pick(), ttl, call,
                     [done = std::move(done)](Result<std::shared_ptr<LeaseKeeper>> keeper) {
                       if (!keeper.ok()) return done(keeper.status());
                       done(KeptLease(*std::move(keeper)));
                     });
}

Result<KeptLease> Client::KeepLease(std::chrono::milliseconds ttl, const CallOptions& call) {
  return Await<Result<KeptLease>>([&](auto done) { KeepLeaseAsync(ttl, done, call); });
}

KeptLease& KeptLease::operator=(KeptLease&& other) noexcept {
  const KeptLease replaced(std::exchange(keeper_, std::move(other.keeper_)));
  return *this;
}

// It waits, or a program that drops its client next would leave before the request does.
KeptLease::~KeptLease() {  // NOLINT(bugprone-exception-escape): as in the header.
  if (!keeper_ || keeper_->closing()) return;
  if (Loop::OnAnyIoThread()) {
    keeper_->Abandon([] {});
  } else {
    (void)Await<Status>([this](auto done) { keeper_->Abandon([done] { done(Status()); }); });
  }
}

LeaseId KeptLease::id() const { return keeper_->id(); }

std::chrono::milliseconds KeptLease::ttl() const { return keeper_->ttl(); }

Status KeptLease::status() const { return keeper_->status(); }

std::stop_token KeptLease::lost() const { return keeper_->lost(); }

void KeptLease::RevokeAsync(StatusCallback done, const CallOptions& call) {
  keeper_->Revoke(std::move(done), call);
}

Status KeptLease::Revoke(const CallOptions& call) {
  return Await<Status>([&](auto done) { RevokeAsync(done, call); });
}

}  // namespace baton::client
