#include "client/src/lease_keeper.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton::client {
namespace {

constexpr std::chrono::milliseconds kAbandonTimeout{1000};

}  // namespace

Status LockKeyGone(const std::string& key) {
  return {Code::kConditionFailed,
          fmt::format("the lock is lost: its key {} is gone", QuoteBriefly(key)),
          {.keys = {key}}};
}

void LeaseKeeper::Grant(Connection& connection, std::chrono::milliseconds ttl,
                        const CallOptions& call, Callback<std::shared_ptr<LeaseKeeper>> done) {
  Callback<LeaseInfo> on_grant = [&connection, asked_at = Deadline::clock::now(), stop = call.stop,
                                  deadline = DeadlineAfter(connection.TimeoutOf(call)),
                                  done = std::move(done)](const Result<LeaseInfo>& lease) {
    if (!lease.ok()) return done(lease.status());
    auto keeper = std::make_shared<LeaseKeeper>(connection, *lease);
    const Deadline now = Deadline::clock::now();
    if (now < asked_at + keeper->period_) {
      keeper->OnConfirmed(asked_at);
      return done(std::move(keeper));
    }
    // It has waited for the server, so nothing tells how much of the lease is left.
    Callback<LeaseInfo> on_renewal = [keeper, now, done](const Result<LeaseInfo>& renewed) {
      if (renewed.status().code() == Code::kConditionFailed) return done(renewed.status());
      renewed.ok() ? keeper->OnConfirmed(now) : keeper->OnFailure(renewed.status());
      done(keeper);
    };
    keeper->SendRenewal(
        std::move(on_renewal),
        {.timeout = TimeLeft(std::min(deadline, now + keeper->ttl_)), .stop = stop});
  };
  connection.Send(GrantRequest(ttl), std::move(on_grant), call);
}

LeaseKeeper::LeaseKeeper(Connection& connection, const LeaseInfo& lease)
    : connection_(connection),
      id_(lease.id),
      ttl_(std::clamp(lease.ttl, {}, kDurationMax)),
      period_(std::max(ttl_ / 3, std::chrono::milliseconds(1))),
      closing_(connection.closing()),
      on_close_(closing_, [this] { wake_.request_stop(); }) {}

Status LeaseKeeper::status() const {
  const std::scoped_lock lock(mutex_);
  if (!loss_.ok() || Deadline::clock::now() < sure_until_) return loss_;
  return Error(Code::kUnavailable, "lease {} may have ended: {} has not confirmed it for {}", id_,
               connection_.address(), FormatDuration(ttl_));
}

void LeaseKeeper::Lose(Status cause) {
  {
    const std::scoped_lock lock(mutex_);
    if (loss_.ok()) loss_ = std::move(cause);
  }
  lost_.request_stop();
  wake_.request_stop();
}

void LeaseKeeper::Revoke(StatusCallback done, const CallOptions& call) {
  const auto self = shared_from_this();  // Those who hear of the loss may drop their share.
  // First, so that the holder hears before the next one can.
  Lose(Error(Code::kConditionFailed, "lease {} was revoked", id_));
  SendRevoke(std::move(done), call, DeadlineAfter(ttl_));
}

// The caller hears of the first try alone, and soon if the server is away. The others spare the
// waiters for a lock the full ttl that a restart would give the lease.
void LeaseKeeper::SendRevoke(StatusCallback done, const CallOptions& call, Deadline give_up_at) {
  Callback<Commit> on_answer = [self = shared_from_this(), done = std::move(done),
                                give_up_at](const Result<Commit>& commit) {
    const Code code = commit.status().code();
    if (code == Code::kOk || code == Code::kConditionFailed) self->revoked_ = true;
    if (MayPass(code) || code == Code::kOutcomeUnknown) self->RevokeLater(give_up_at);
    if (done) done(commit.status());
  };
  connection_.Send({.verb = v1::Request::kLeaseRevoke,
                    .body = wire::EncodeLease(id_),
                    .waits_for_server = false},
                   std::move(on_answer), call);
}

void LeaseKeeper::RevokeLater(Deadline give_up_at) {
  RunAt(connection_.loop(), DeadlineAfter(backoff_.Next()), closing_,
        [self = shared_from_this(), give_up_at] {
          if (self->revoked_ || self->closing() || Deadline::clock::now() >= give_up_at) return;
          self->SendRevoke(nullptr, {.timeout = TimeLeft(give_up_at)}, give_up_at);
        });
}

void LeaseKeeper::Abandon(std::function<void()> done) {
  if (revoked_) return connection_.loop().Post(std::move(done));
  Revoke([done = std::move(done)](const Status& /*ignored*/) { done(); },
         {.timeout = kAbandonTimeout});
}

void LeaseKeeper::RenewAt(Deadline when) {
  RunAt(connection_.loop(), when, wake_.get_token(),
        [self = shared_from_this()] { self->Renew(); });
}

// The requests time out after one ttl, since a later answer would confirm nothing.
void LeaseKeeper::Renew() {
  if (lost_.stop_requested()) return;
  if (closing()) {
    return Lose({Code::kUnavailable, "the client is shutting down"});
  }
  Callback<LeaseInfo> on_answer = [self = shared_from_this(), asked_at = Deadline::clock::now()](
                                      const Result<LeaseInfo>& lease) {
    if (!lease.ok()) return self->OnFailure(lease.status());
    if (self->guarded_key_.empty()) return self->OnConfirmed(asked_at);
    self->CheckKey(asked_at);
  };
  SendRenewal(std::move(on_answer), {.timeout = ttl_});
}

void LeaseKeeper::SendRenewal(Callback<LeaseInfo> done, const CallOptions& call) {
  connection_.Send({v1::Request::kLeaseRenew, wire::EncodeLease(id_)}, std::move(done), call);
}

void LeaseKeeper::CheckKey(Deadline asked_at) {
  Callback<std::optional<Entry>> on_read = [self = shared_from_this(),
                                            asked_at](const Result<std::optional<Entry>>& read) {
    if (!read.ok()) return self->OnFailure(read.status());
    if (*read && (*read)->metadata.lease == self->id_) return self->OnConfirmed(asked_at);
    self->Lose(LockKeyGone(self->guarded_key_));
  };
  connection_.Send(GetRequest(guarded_key_, Locking::kNone), std::move(on_read), {.timeout = ttl_});
}

void LeaseKeeper::OnConfirmed(Deadline asked_at) {
  {
    const std::scoped_lock lock(mutex_);
    sure_until_ = asked_at + ttl_;
  }
  backoff_ = {};
  RenewAt(asked_at + period_);
}

// A refusal is final only once the lease is overdue: the token may be in the midst of being
// replaced.
void LeaseKeeper::OnFailure(const Status& failure) {
  if (failure.code() == Code::kConditionFailed || (!MayPass(failure.code()) && !status().ok())) {
    return Lose(failure);
  }
  RenewAt(DeadlineAfter(std::min(backoff_.Next(), period_)));
}

}  // namespace baton::client
