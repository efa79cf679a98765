#include "txn/lifetime/expirer.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

constexpr std::chrono::microseconds kSyncPollPause{100};
constexpr std::size_t kExpiriesPerCommit = 1024;

}  // namespace

Status Expirer::Expire() const {
  if (!env_.leadership.leads()) return {};
  RunLoop loop;
  BATON_TRY(ExpireKeys(loop));
  return ExpireIds(loop);
}

Status Expirer::ExpireKeys(RunLoop& loop) const {
  const UnixMillis now = env_.clock.SteadyTime();
  const auto is_due = [this](const Record& record) {
    return record.newest().IsOverdue(env_.clock);
  };
  Schedule::Slot after;
  for (bool more = true; more;) {
    Locker locker;
    std::vector<Record*> overdue;
    after = env_.collector.VisitDue(after, now, [&](Record& record) {
      // Looked at again under the lock, since the key may just have been written anew.
      if (is_due(record) && env_.locks.TryAcquire(locker, record) && is_due(record)) {
        overdue.push_back(&record);
      }
      return overdue.size() < kExpiriesPerCommit;
    });
    more = !overdue.empty();
    BATON_TRY(CommitAndWait(locker, std::move(overdue), loop));
  }
  return {};
}

Status Expirer::ExpireIds(RunLoop& loop) const {
  if (env_.ids.count() == 0) return {};
  const UnixMillis now = env_.clock.SteadyTime();
  Locker locker;
  std::vector<Record*> overdue;
  for (std::size_t shard = 0; shard < env_.ids.shard_count(); ++shard) {
    for (const std::string& key : env_.ids.FindEnded(shard, now)) {
      Record* const record = env_.locks.TryAcquire(locker, KeySpace::kIdempotency, key);
      if (record != nullptr && !env_.ids.FindLive(key)) overdue.push_back(record);
      if (overdue.size() < kExpiriesPerCommit) continue;
      BATON_TRY(CommitAndWait(locker, std::exchange(overdue, {}), loop));
      BATON_TRY(ExpireKeys(loop));  // Those are seen, and must not wait behind a crowd of ids.
    }
  }
  return CommitAndWait(locker, std::move(overdue), loop);
}

Status Expirer::CommitAndWait(Locker& locker, std::vector<Record*> overdue, RunLoop& loop) const {
  std::ranges::sort(overdue, {}, &Record::key);
  const Result<Position> commit =
      overdue.empty() ? Position{0} : loop.Wait(env_.pipeline.CommitExpiry(overdue, loop));
  env_.locks.Release(locker);
  BATON_TRY(commit);
  // One commit to a flush, so that a crowd of expiries does not lengthen other people's syncs.
  // It polls, so that a flush which waits for room cannot keep the server from starting.
  while (env_.durable.position() < *commit) {
    if (env_.durable.closed()) return env_.durable.failure();
    if (!env_.log.lost()) BATON_TRY(env_.log.refusal());
    std::this_thread::sleep_for(kSyncPollPause);
  }
  return {};
}

}  // namespace baton
