#include "txn/maintenance.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "txn/expiry.h"
#include "txn/memory.h"
#include "txn/waiting.h"

namespace baton {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTickPause{20};
constexpr milliseconds kSweepPause{20};
constexpr milliseconds kDuePause{50};
constexpr milliseconds kPauseAfterFailure{1000};
constexpr milliseconds kExpiryPause{10};
constexpr std::size_t kExpiriesPerCommit = 1024;

Status BlockUntilSynced(Engine& engine, Position position) {
  RunLoop loop;
  return loop.Wait(AwaitSynced(engine, position, loop));
}

}  // namespace

Maintenance::Maintenance(Engine& engine, std::unique_ptr<Tier> tier, wal::Archiver* archiver)
    : engine_(engine),
      tier_(std::move(tier)),
      archiver_(archiver),
      pruner_(engine.store, tier_ ? tier_->position() : kNever),
      last_checkpoint_(engine.clock().Now()) {}

void Maintenance::Start() {
  Sweep();
  Report(Expire());
  if (!engine_.options.background_maintenance) return;
  threads_.emplace_back("baton-timeouts").Every(kTickPause, [this] { Tick(); });
  threads_.emplace_back("baton-pruner").Every(kSweepPause, [this] { Sweep(); });
  Repeat("baton-expiry", kExpiryPause, [this] { return Expire(); });
  if (tier_) Repeat("baton-tier", kDuePause, [this] { return CheckpointIfDue(); });
  if (archiver_ != nullptr) {
    Repeat("baton-archiver", engine_.options.archive_interval, [this] { return Archive(); });
  }
}

void Maintenance::Stop() {
  threads_.clear();
  if (archiver_ != nullptr) Report(Archive());
}

Status Maintenance::Archive() {
  BATON_TRY(BlockUntilSynced(engine_, engine_.log->durable()));
  return archiver_->CatchUp();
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
  oldest_snapshot_age_.store(snapshot_age_.Update(readers, engine_.clock().Now()));

  // What a checkpoint keeps is not the clients' doing, and its snapshot must never be given up.
  const Position spared = checkpoint_snapshot_ ? checkpoint_snapshot_.position() : kNever;
  std::map<Position, std::uint64_t> parked = pruner_.ParkedBytes();
  parked.erase(spared);
  std::uint64_t total = 0;
  for (const auto& [snapshot, bytes] : parked) total += bytes;
  old_version_bytes_.store(total);
  if (total <= OldVersionBudget(engine_)) return;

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
  // The tier must never be ahead of the log on disk.
  Status status = BlockUntilSynced(engine_, position);
  if (status.ok()) status = tier_->Checkpoint(position, keys, lookup);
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

Result<Position> Maintenance::ExpireSome(ExpirySchedule::Slot& after, UnixMillis now,
                                         RunLoop& loop) {
  Locker locker;
  std::vector<Record*> overdue;
  {
    const std::scoped_lock lock(sweep_mutex_);
    const EpochGuard guard;
    const auto is_due = [this](const Record& record) {
      return IsOverdue(record.newest(), engine_.clock());
    };
    after = pruner_.schedule().VisitDue(after, now, [&](Record& record) {
      // Looked at again under the lock, since the key may just have been written anew.
      if (is_due(record) && engine_.locks.TryAcquire(locker, record) && is_due(record)) {
        overdue.push_back(&record);
      }
      return overdue.size() < kExpiriesPerCommit;
    });
  }
  std::ranges::sort(overdue, {},
                    [](const Record* one) { return std::pair(one->space(), one->key()); });
  Result<Position> commit =
      overdue.empty() ? Position{0} : loop.Wait(CommitExpiry(engine_, overdue, loop));
  engine_.locks.Release(locker);
  return commit;
}

Status Maintenance::Expire() {
  RunLoop loop;
  const UnixMillis now = engine_.clock().WallTime();
  for (ExpirySchedule::Slot after;;) {
    const Result<Position> commit = ExpireSome(after, now, loop);
    BATON_TRY(commit);
    if (*commit == 0) return {};
    // One commit to a flush, so that a crowd of expiries does not lengthen other people's syncs.
    BATON_TRY(loop.Wait(AwaitDurable(engine_, *commit, loop)));
  }
}

Status Maintenance::CheckpointIfDue() {
  const DatabaseOptions& options = engine_.options;
  const wal::Log::Stats log = engine_.log->stats();
  const bool due = log.unapplied_bytes >= options.checkpoint_bytes ||
                   (log.short_of_room && log.unapplied_bytes > 0) ||
                   engine_.clock().Now() - last_checkpoint_ >= options.checkpoint_interval;
  if (!due || engine_.log->durable() == tier_position()) return {};
  BATON_TRY(Checkpoint());
  last_checkpoint_ = engine_.clock().Now();
  return {};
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
