#include "txn/maintenance.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/error.h"
#include "txn/common/memory_limit.h"
#include "txn/expiry.h"
#include "txn/waiting.h"

namespace baton {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTickPause{5};
constexpr milliseconds kSweepPause{20};
constexpr milliseconds kDuePause{50};
constexpr milliseconds kGuardPause{250};
constexpr milliseconds kPauseAfterFailure{1000};
constexpr milliseconds kExpiryPause{10};
constexpr std::chrono::microseconds kSyncPollPause{100};
constexpr std::size_t kExpiriesPerCommit = 1024;

}  // namespace

Maintenance::Maintenance(Engine& engine, Checkpointer* checkpointer, wal::Archiver* archiver)
    : engine_(engine),
      checkpointer_(checkpointer),
      archiver_(archiver),
      pruner_(engine.store),
      clock_steps_(*engine.options.clock, engine.options.on_warning) {
  if (Heap* const heap = engine.options.heap) {
    defragmenter_.emplace(engine.store, pruner_.schedule(), *heap);
  }
}

void Maintenance::Start() {
  Sweep();
  Report(Expire());
  if (!engine_.options.background_maintenance) return;
  threads_.emplace_back("baton-timeouts").Every(kTickPause, [this] { Tick(); });
  threads_.emplace_back("baton-pruner").Every(kSweepPause, [this] { Sweep(); });
  Repeat("baton-expiry", kExpiryPause, [this] { return Expire(); });
  if (checkpointer_ != nullptr) {
    checkpointer_->StartTending();
    Repeat("baton-tier", kDuePause, [this] { return checkpointer_->Tend(); });
    threads_.emplace_back("baton-guard").Every(kGuardPause, [this] { Guard(); });
  }
  if (archiver_ != nullptr) {
    Repeat("baton-archiver", engine_.options.archive_interval, [this] { return Archive(); });
  }
}

void Maintenance::Stop() {
  engine_.log->StopWaitingForRoom();
  if (checkpointer_ != nullptr) checkpointer_->Interrupt();
  threads_.clear();
  if (checkpointer_ != nullptr) Report(checkpointer_->Close());
  if (archiver_ != nullptr) Report(Archive());
}

Status Maintenance::Archive() {
  BATON_TRY(BlockUntilSynced(engine_, engine_.log->durable()));
  return archiver_->CatchUp();
}

void Maintenance::Tick() {
  engine_.locks.Tick();
  engine_.work.Tick();
  const std::scoped_lock lock(tick_mutex_);
  clock_steps_.Check();
}

void Maintenance::Sweep() {
  const std::scoped_lock lock(sweep_mutex_);
  const Readers readers = engine_.snapshots.List(engine_.log->durable());
  pruner_.Sweep(readers);
  if (defragmenter_) defragmenter_->Step();
  oldest_snapshot_age_.store(snapshot_age_.Update(readers, engine_.clock().Now()));

  const std::map<Position, std::uint64_t> parked = pruner_.ParkedBytes();
  std::uint64_t total = 0;
  for (const auto& [snapshot, bytes] : parked) total += bytes;
  old_version_bytes_.store(total);
  if (total <= OldVersionBudget(engine_)) return;

  // Snapshots nearly as old keep nearly the same versions. Taken one a sweep, a crowd of them would
  // pass the lot from hand to hand while it grew.
  const Position oldest = parked.begin()->first;
  engine_.snapshots.Revoke(oldest, oldest + (readers.durable - oldest) / 16);
}

void Maintenance::Guard() {
  const std::scoped_lock lock(guard_mutex_);
  checkpointer_->CheckInPlace();
  const Status refusal = engine_.log->refusal();
  const bool is_news = std::exchange(warned_of_, refusal.message()) != refusal.message();
  if (is_news && !refusal.ok() && engine_.options.on_warning) {
    engine_.options.on_warning(refusal.message());
  }
}

Status Maintenance::CommitExpiries(Locker& locker, std::vector<Record*> overdue, RunLoop& loop) {
  std::ranges::sort(overdue, {}, &Record::key);
  const Result<Position> commit =
      overdue.empty() ? Position{0} : loop.Wait(CommitExpiry(engine_, overdue, loop));
  engine_.locks.Release(locker);
  BATON_TRY(commit);
  // One commit to a flush, so that a crowd of expiries does not lengthen other people's syncs.
  // It polls, so that a flush which waits for room cannot keep the server from starting.
  while (engine_.log->durable() < *commit) {
    if (!engine_.log->lost()) BATON_TRY(engine_.log->refusal());
    std::this_thread::sleep_for(kSyncPollPause);
  }
  return {};
}

Status Maintenance::ExpireKeys(RunLoop& loop) {
  const UnixMillis now = engine_.clock().SteadyTime();
  const auto is_due = [this](const Record& record) {
    return IsOverdue(record.newest(), engine_.clock());
  };
  ExpirySchedule::Slot after;
  for (bool more = true; more;) {
    Locker locker;
    std::vector<Record*> overdue;
    {
      const std::scoped_lock lock(sweep_mutex_);
      const EpochGuard guard;
      after = pruner_.schedule().VisitDue(after, now, [&](Record& record) {
        // Looked at again under the lock, since the key may just have been written anew.
        if (is_due(record) && engine_.locks.TryAcquire(locker, record) && is_due(record)) {
          overdue.push_back(&record);
        }
        return overdue.size() < kExpiriesPerCommit;
      });
    }
    more = !overdue.empty();
    BATON_TRY(CommitExpiries(locker, std::move(overdue), loop));
  }
  return {};
}

Status Maintenance::ExpireReceipts(RunLoop& loop) {
  if (engine_.receipts.count() == 0) return {};
  const milliseconds ttl = engine_.limits().idempotency_ttl;
  const UnixMillis now = engine_.clock().SteadyTime();
  Locker locker;
  std::vector<Record*> overdue;
  for (std::size_t shard = 0; shard < IdempotencyTable::kShards; ++shard) {
    for (const std::string& key : engine_.receipts.FindEnded(shard, ttl, now)) {
      Record* const record = engine_.locks.TryAcquire(locker, KeySpace::kIdempotency, key);
      if (record != nullptr && !engine_.receipts.FindLive(key, ttl)) overdue.push_back(record);
      if (overdue.size() < kExpiriesPerCommit) continue;
      BATON_TRY(CommitExpiries(locker, std::exchange(overdue, {}), loop));
      BATON_TRY(ExpireKeys(loop));  // Those are seen, and must not wait behind a crowd of ids.
    }
  }
  return CommitExpiries(locker, std::move(overdue), loop);
}

Status Maintenance::Expire() {
  RunLoop loop;
  BATON_TRY(ExpireKeys(loop));
  return ExpireReceipts(loop);
}

void Maintenance::Repeat(const char* name, milliseconds pause, std::function<Status()> job) {
  threads_.emplace_back(name).Every(
      pause, [this, job = std::move(job), resting_until = Instant()]() mutable {
        if (engine_.clock().Now() < resting_until) return;
        const Status status = job();
        if (status.ok()) return;
        Report(status);
        resting_until = engine_.clock().Now() + kPauseAfterFailure;
      });
}

void Maintenance::Report(const Status& status) {
  if (status.ok()) return;
  ++failures_;
  if (engine_.options.on_background_failure) engine_.options.on_background_failure(status);
}

}  // namespace baton
