#include "client/src/contender.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "client/src/lease_keeper.h"
#include "client/src/lock_keys.h"

namespace baton::client {
namespace {

// A lease that was granted unseen has no key, and a key that was put unseen goes with its lease. So
// the caller is left in no doubt: it does not hold the lock.
Status WithoutDoubt(Status failure) {
  if (failure.code() != Code::kOutcomeUnknown) return failure;
  return {Code::kUnavailable, failure.message()};
}

}  // namespace

Contender::Contender(Client& client, Connection& connection, std::string name, std::string value,
                     LockOptions options, Callback<HeldLock> done)
    : client_(client),
      connection_(connection),
      name_(std::move(name)),
      value_(std::move(value)),
      options_(std::move(options)),
      done_(std::move(done)),
      on_stop_(options_.stop, [this] { halt_.request_stop(); }),
      on_close_(connection.closing(), [this] { halt_.request_stop(); }) {}

void Contender::Start() {
  connection_.loop().Post([self = shared_from_this()] { self->Grant(); });
}

void Contender::Grant() {
  for (const Status& check : {CheckLockName(name_), CheckDuration("a timeout", options_.timeout)}) {
    if (!check.ok()) return Fail(check);
  }
  if (halt_.stop_requested()) return Fail(WhyHalted());
  const auto self = shared_from_this();
  const auto timeout = options_.timeout.count() != 0 ? options_.timeout : kDurationMax;
  RunAt(connection_.loop(), DeadlineAfter(timeout), halt_.get_token(), [self] {
    if (!self->ended()) self->Fail(self->WhyHalted());
  });

  const auto on_grant = [this, self](Result<std::shared_ptr<LeaseKeeper>> keeper) {
    if (!keeper.ok()) {
      if (!ended()) Fail(keeper.status());
      return;
    }
    KeptLease lease(*std::move(keeper));
    if (ended()) return;  // That revokes it.
    key_ = ContenderKey(name_, lease.id());
    on_loss_.emplace(lease.lost(), [this] { halt_.request_stop(); });
    lease_ = std::move(lease);
    Enter();
  };
  // It outlasts the timer above, which tells the caller.
  CallOptions call{.stop = halt_.get_token()};
  if (options_.timeout.count() != 0) {
    call.timeout = std::min(timeout, kDurationMax) + kSearchTimeMax;
  }
  LeaseKeeper::Grant(connection_, options_.ttl, call, on_grant);
}

void Contender::Enter() {
  Operation put = Operation::Put(key_, value_);
  put.if_absent = true;
  put.lease = lease_->id();
  Callback<Commit> on_put = [this, self = shared_from_this()](const Result<Commit>& commit) {
    if (ended()) return;
    // Either an earlier try got through or the lease has ended. The line tells which.
    if (commit.ok() || commit.status().code() == Code::kConditionFailed) return ReadLine();
    Retry(commit.status(), &Contender::Enter);
  };
  connection_.Send(WriteRequest(put), std::move(on_put), {.stop = halt_.get_token()});
}

// The pages need not share a snapshot: all who stand ahead were there before the first one.
void Contender::ReadLine() {
  line_.clear();
  ReadPage({.range = ContenderRange(name_), .keys_only = true});
}

void Contender::ReadPage(ScanOptions rest) {
  const Request request = ScanRequest(rest);
  Callback<Page> on_page = [this, self = shared_from_this(),
                            rest = std::move(rest)](Result<Page> page) mutable {
    if (ended()) return;
    if (!page.ok()) return Retry(page.status(), &Contender::ReadLine);
    if (!rest.continues) line_version_ = page->version;
    const bool more = NextPage(*page, rest);
    for (Item& item : page->items) {
      if (IsContender(name_, item)) line_.push_back(std::move(item));
    }
    if (more) return ReadPage(std::move(rest));
    OnLine();
  };
  connection_.Send(request, std::move(on_page), {.stop = halt_.get_token()});
}

void Contender::OnLine() {
  std::vector<Item> line = std::exchange(line_, {});
  std::ranges::sort(line, StandsBefore);
  const auto own = std::ranges::find(line, key_, &Item::key);
  if (own == line.end()) return Fail(LockKeyGone(key_));
  lease_->keeper_->Guard(key_);

  if (own == line.begin()) {
    HeldLock lock(client_, *std::exchange(lease_, std::nullopt), key_, own->metadata.created);
    halt_.request_stop();
    return std::exchange(done_, nullptr)(std::move(lock));
  }
  if (options_.no_wait) {
    return Fail(Error(Code::kLockBusy, "the lock {} is held", QuoteBriefly(name_)));
  }
  const WatchOptions watch{.after = line_version_, .call = {.stop = halt_.get_token()}};
  AwaitChange(
      std::make_shared<WatchState>(connection_, KeyRange::Only(std::prev(own)->key), watch));
}

void Contender::AwaitChange(const std::shared_ptr<WatchState>& watch) {
  watch->Next([this, self = shared_from_this(), watch](const Result<Changes>& changes) {
    if (ended() || halt_.stop_requested()) return;  // The timer tells why.
    if (!changes.ok()) return Retry(changes.status(), &Contender::ReadLine);
    backoff_ = {};
    if (changes->events.empty()) return AwaitChange(watch);
    watch->Stop();
    ReadLine();
  });
}

void Contender::Retry(const Status& failure, void (Contender::*step)()) {
  const Code code = failure.code();
  const bool passes = MayPass(code) || code == Code::kOutcomeUnknown ||
                      code == Code::kHistoryGone || code == Code::kSnapshotTooOld;
  if (!passes || options_.no_wait) return Fail(failure);
  RunAt(connection_.loop(), DeadlineAfter(backoff_.Next()), halt_.get_token(),
        [self = shared_from_this(), step] {
          if (!self->ended() && !self->halt_.stop_requested()) std::invoke(step, *self);
        });
}

Status Contender::WhyHalted() const {
  if (connection_.closing().stop_requested()) {
    return {Code::kUnavailable, "the client is shutting down"};
  }
  if (options_.stop.stop_requested()) {
    return Error(Code::kAborted, "the wait for the lock {} was stopped", QuoteBriefly(name_));
  }
  if (lease_ && lease_->lost().stop_requested()) return lease_->status();
  if (!lease_) BATON_TRY(connection_.WhyAway());
  return Error(Code::kLockTimeout, "could not get the lock {} within {}", QuoteBriefly(name_),
               FormatDuration(options_.timeout));
}

// The caller hears once the key has gone, so that its next try does not stand behind this one.
void Contender::Fail(Status failure) {
  const std::function<void()> tell = [done = std::exchange(done_, nullptr),
                                      failure = WithoutDoubt(std::move(failure))] {
    done(failure);
  };
  halt_.request_stop();
  if (!lease_) return tell();
  std::exchange(lease_->keeper_, nullptr)->Abandon(tell);
  lease_.reset();
}

}  // namespace baton::client
