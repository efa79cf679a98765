#include "txn/maintenance.h"

#include <chrono>
#include <utility>

#include "base/error.h"
#include "base/run_loop.h"
#include "txn/commit.h"

namespace baton {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTickPause{20};
constexpr milliseconds kSweepPause{20};
constexpr milliseconds kDuePause{50};
constexpr milliseconds kPauseAfterFailure{1000};

// Commits the deletes of up to a few leaves' worth of receipts.
Task<Status> ExpireSome(Engine& engine, Index::Cursor& cursor, Executor& here) {
  constexpr std::size_t kPerCommit = 512;
  const UnixMillis now = engine.clock().WallTime();
  const auto overdue = [now](const Record& record) {
    return record.newest().present() && record.newest().expires_at <= now;
  };

  Locker locker;
  CommitPlan plan{.is_expiry = true};
  while (!cursor.done() && plan.writes.size() < kPerCommit) {
    const EpochGuard guard;
    for (Record* const record : cursor.Next()) {
      // Looked at again under the lock, since the id may just have been used anew.
      if (overdue(*record) && engine.locks.TryAcquire(locker, *record) && overdue(*record)) {
        plan.writes.push_back({record, Version::Make(std::nullopt)});
      }
    }
    if (plan.writes.empty()) break;
  }
  Status status;
  if (!plan.writes.empty()) status = StatusOf(co_await Publish(engine, plan, here));
  engine.locks.Release(locker);
  co_return status;
}

}  // namespace

Maintenance::Maintenance(Engine& engine, std::unique_ptr<Tier> tier)
    : engine_(engine),
      tier_(std::move(tier)),
      pruner_(engine.store, tier_->position()),
      last_checkpoint_(engine.clock().Now()) {
  if (!engine.options.background_maintenance) return;
  timer_thread_.emplace("baton-timeouts").Every(kTickPause, [this] { Tick(); });
  sweep_thread_.emplace("baton-pruner").Every(kSweepPause, [this] { Sweep(); });
  checkpoint_thread_.emplace("baton-tier").Every(kDuePause, [this] { RunWhatIsDue(); });
}

void Maintenance::Tick() {
  engine_.locks.Tick();
  engine_.work.Tick();
}

void Maintenance::Sweep() {
  const std::scoped_lock lock(sweep_mutex_);
  SweepLocked();
}

void Maintenance::SweepLocked() {
  const Readers readers = engine_.snapshots.List(engine_.log->durable());
  pruner_.Sweep(readers);

  // What a checkpoint keeps is not the clients' doing, and its snapshot must never be given up.
  const Position spared = checkpoint_snapshot_ ? checkpoint_snapshot_.position() : kNever;
  std::map<Position, std::uint64_t> parked = pruner_.ParkedBytes();
  parked.erase(spared);
  std::uint64_t total = 0;
  for (const auto& [snapshot, bytes] : parked) total += bytes;
  old_version_bytes_.store(total);
  if (total <= engine_.options.old_version_bytes) return;

  // Snapshots nearly as old keep nearly the same versions. Taken one a sweep, a crowd of them would
  // pass the lot from hand to hand while it grew.
  const Position oldest = parked.begin()->first;
  engine_.snapshots.Revoke(oldest, oldest + (readers.durable - oldest) / 16, spared);
}

Status Maintenance::Checkpoint() {
  const std::scoped_lock lock(checkpoint_mutex_);
  std::unique_lock sweeping(sweep_mutex_);
  checkpoint_snapshot_ = engine_.snapshots.Pin([this] { return engine_.log->durable(); });
  const Position position = checkpoint_snapshot_.position();
  SweepLocked();
  const KeyBatch changed = pruner_.TakeChanged(position);
  sweeping.unlock();

  KeyBatch still_owed;
  const auto lookup = [&](SpacedKey key) -> const Version* {
    const Record* const record = engine_.store.index(key.space()).Find(key.key());
    if (record == nullptr) return nullptr;
    if (record->newest().commit > position) still_owed.Add(key.space(), key.key());
    return &record->At(position);
  };
  const std::vector<SpacedKey> keys = changed.Sorted();
  const Status status = tier_->Checkpoint(position, keys, lookup);
  if (!status.ok()) {
    still_owed = {};
    for (const SpacedKey key : keys) still_owed.Add(key.space(), key.key());
    engine_.log->ShedSpares();  // In case it failed for lack of room.
  }

  sweeping.lock();
  pruner_.GiveBack(still_owed);
  checkpoint_snapshot_ = {};
  BATON_TRY(status);
  engine_.log->Cut(position);
  ++checkpoints_;
  return {};
}

Status Maintenance::ExpireReceipts() {
  RunLoop loop;
  for (Index::Cursor cursor(engine_.store.index(Space::kReceipts), {}, false); !cursor.done();) {
    BATON_TRY(loop.Wait(ExpireSome(engine_, cursor, loop)));
  }
  return {};
}

void Maintenance::RunWhatIsDue() {
  const DatabaseOptions& options = engine_.options;
  const Instant now = engine_.clock().Now();
  if (now >= next_expiry_) {
    // An overdue receipt already counts as absent. This only frees its memory.
    next_expiry_ = now + options.idempotency_ttl / 8;
    Report(ExpireReceipts());
  }

  const wal::Log::Stats log = engine_.log->stats();
  const bool due = log.full_segment_bytes >= options.checkpoint_bytes ||
                   (log.short_of_room && log.full_segment_bytes > 0) ||
                   now - last_checkpoint_ >= options.checkpoint_interval;
  if (!due || now < next_attempt_ || engine_.log->durable() == tier_position()) return;
  const Status status = Checkpoint();
  Report(status);
  if (status.ok()) {
    last_checkpoint_ = engine_.clock().Now();
  } else {
    next_attempt_ = engine_.clock().Now() + kPauseAfterFailure;
  }
}

void Maintenance::Report(const Status& status) const {
  if (!status.ok() && engine_.options.on_background_failure) {
    engine_.options.on_background_failure(status);
  }
}

}  // namespace baton
