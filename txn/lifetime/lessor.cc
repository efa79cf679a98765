#include "txn/lifetime/lessor.h"

#include <random>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/not_leader.h"
#include "base/run_loop.h"
#include "txn/lock/lock_in_order.h"
#include "txn/lock/wakeup.h"

namespace baton {
namespace {

// In one round, so that a crowd of them does not fill the log ahead of other people's commits.
constexpr std::size_t kExpiriesAtOnce = 1024;

// At random, so that a client which outlives a restore cannot renew another's lease by mistake.
LeaseId RandomLeaseId() {
  thread_local std::mt19937_64 random = [] {
    std::random_device entropy;
    std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
    return std::mt19937_64(seed);
  }();
  return std::uniform_int_distribution<LeaseId>(1, (LeaseId{1} << 53) - 1)(random);
}

}  // namespace

void Lessor::Stop() {
  closing_.request_stop();
  EndOverdue();  // Starts none now, but waits for whatever its thread is in the middle of.
}

Lessor::~Lessor() {
  Stop();
  while (expiring_.load() != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

Task<Result<LeaseInfo>> Lessor::Grant(std::chrono::milliseconds ttl, Caller caller, LeaseId id) {
  if (ttl.count() <= 0 || ttl > kDurationMax) {
    co_return Error(Code::kInvalidArgument, "a lease needs a lifetime above 0, and of at most {}",
                    FormatDuration(kDurationMax));
  }
  BATON_CO_TRY(env_.memory.CheckRoomToStore(2 * kWriteOverheadBytes));
  LeaseInfo lease{.id = id, .ttl = ttl};
  const Result<Position> commit = co_await CommitGrant(lease, caller);
  const Status outcome = co_await AwaitOutcome(commit, *caller.executor);
  co_await ReturnTo(*caller.executor);
  BATON_CO_TRY(outcome);
  // The sync is not to count against it. If that took all its time, its first use will say so.
  if (env_.leases.Renew(lease.id).ok()) lease.left = ttl;
  co_return lease;
}

Task<Result<Position>> Lessor::CommitGrant(LeaseInfo& lease, const Caller& caller) {
  Locker locker;
  const Result<Record*> row = co_await LockUnused(lease.id, locker, caller);
  BATON_CO_TRY(row);
  WriteBatch batch{.writer = caller.writer};
  batch.writes.push_back({*row, LeaseTable::Encode(lease.ttl, caller.principal)});
  Result<Position> commit = co_await env_.pipeline.Commit(batch, nullptr, *caller.executor);
  env_.locks.Release(locker);
  co_return commit;
}

Task<Result<Record*>> Lessor::LockUnused(LeaseId& id, Locker& locker, const Caller& caller) {
  for (const bool is_chosen = id != 0;;) {
    if (!is_chosen) id = RandomLeaseId();
    const std::string row_key = LeaseTable::KeyOf(id);
    const LockRequest request{KeySpace::kLeases, row_key, env_.limits->lock_timeout};
    Result<Record*> row = co_await env_.locks.Acquire(locker, request, caller);
    if (!row.ok() || !env_.leases.Contains(id)) co_return row;
    env_.locks.Release(locker);
    if (is_chosen) co_return Error(Code::kConditionFailed, "lease {} exists already", id);
  }
}

Task<Result<Commit>> Lessor::Revoke(LeaseId id, Caller caller) {
  const Result<Position> commit = co_await End(id, Ending::kRevoked, caller);
  const Status outcome = co_await AwaitOutcome(commit, *caller.executor);
  co_await ReturnTo(*caller.executor);
  BATON_CO_TRY(outcome);
  co_return Commit{*commit};
}

Task<Status> Lessor::AwaitOutcome(const Result<Position>& commit, Executor& executor) const {
  BATON_CO_TRY(commit);
  const bool durable = co_await env_.durable.Until(*commit, executor);
  co_return env_.pipeline.OutcomeOfWrite(durable);
}

Task<Result<Position>> Lessor::End(LeaseId id, Ending ending, const Caller& caller) {
  Locker locker;
  const std::string row_key = LeaseTable::KeyOf(id);
  const LockRequest request{KeySpace::kLeases, row_key, env_.limits->lock_timeout};
  const Result<Record*> row = co_await env_.locks.Acquire(locker, request, caller);
  BATON_CO_TRY(row);

  const Result<LeaseTable::Size> size = ending == Ending::kExpired
                                            ? env_.leases.CloseOverdue(id)
                                            : env_.leases.Close(id, caller.lease_rights);
  if (!size.ok()) {
    env_.locks.Release(locker);
    co_return size.status();
  }
  Result<Position> commit = co_await DeleteKeys(*size, **row, ending, locker, caller);
  if (!commit.ok()) env_.leases.Reopen(id);
  env_.locks.Release(locker);
  co_return commit;
}

Task<Result<Position>> Lessor::DeleteKeys(LeaseTable::Size size, Record& row, Ending ending,
                                          Locker& locker, const Caller& caller) {
  const LargeCommits::Placement placement(env_.large_commits, caller, size.keys, size.bytes,
                                          nullptr);
  co_await placement.executor().Enter();
  const LeaseId id = LeaseTable::IdOf(row.key());
  const std::vector<std::string> listed = env_.leases.KeysOf(id);
  LockedKeys keys;
  for (const std::string& key : listed) keys.try_emplace(keys.end(), key);
  BATON_CO_TRY(
      co_await LockInOrder(env_.locks, locker, keys, env_.limits->lock_timeout, placement));

  WriteBatch batch{.is_expiry = ending == Ending::kExpired, .writer = caller.writer};
  batch.writes.reserve(keys.size() + 1);
  for (const auto& [key, locked] : keys) {
    // Its put may have failed, or another may have taken the key out of the lease since.
    if (locked.record->newest().lease() != id) continue;
    batch.writes.push_back({locked.record, Version::Make(std::nullopt)});
  }
  batch.writes.push_back({&row, Version::Make(std::nullopt)});
  co_return co_await env_.pipeline.Commit(batch, nullptr, placement.executor());
}

void Lessor::EndOverdue() {
  RunLoop loop;
  loop.Wait(StartEnding());
}

void Lessor::Start(std::chrono::milliseconds pause, std::function<void(const Status&)> on_failure) {
  env_.leases.RestartClocks();
  thread_.Every(pause, [this] { ExpireAll(); });
  thread_.Every(std::chrono::seconds(1), [this, on_failure = std::move(on_failure)] {
    if (!failure_.ok() && !closing_.stop_requested()) on_failure(std::exchange(failure_, {}));
  });
}

Task<> Lessor::StartEnding() {
  co_await thread_.Enter();
  ExpireAll();
}

void Lessor::ExpireAll() {
  if (closing_.stop_requested() || !env_.leadership.leads()) return;
  for (const LeaseId id : env_.leases.TakeOverdue(kExpiriesAtOnce)) Expire(id);
}

Detached Lessor::Expire(LeaseId id) {
  ++expiring_;
  const Caller nobody{&thread_, closing_.get_token()};
  const Result<Position> commit = co_await End(id, Ending::kExpired, nobody);
  co_await ReturnTo(thread_);
  if (commit.ok()) {
    ++expired_;
  } else if (IsNotLeader(commit.status())) {
    env_.leases.RetryLater(id);
  } else if (commit.status().code() != Code::kConditionFailed) {  // Else it has been revoked.
    env_.leases.RetryLater(id);
    failure_ =
        Error(commit.status().code(), "could not end lease {}: {}", id, commit.status().message());
  }
  --expiring_;
}

}  // namespace baton
