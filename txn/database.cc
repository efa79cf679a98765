#include "txn/database.h"

#include <algorithm>

#include "base/error.h"
#include "txn/common/memory_limit.h"
#include "txn/one_shot.h"
#include "txn/reading.h"
#include "txn/recovery/recovery.h"
#include "txn/recovery/tier_writer.h"
#include "txn/write_alone.h"

namespace baton {

Result<std::unique_ptr<Database>> Database::Open(DatabaseOptions options) {
  BATON_TRY(options.log.Check());
  std::unique_ptr<Database> database(new Database(std::move(options)));
  Engine& engine = database->engine_;
  if (engine.options.log.durability != wal::Durability::kNone) {
    BATON_TRY(database->OpenOnDisk());
  } else if (engine.options.archive_directory.empty()) {
    const Position start = wal::PositionAtTime(engine.clock().WallTime());
    engine.log = wal::Log::OpenInMemory(start, engine.options.log, engine.waits);
    database->maintenance_.emplace(engine, nullptr, nullptr);
  } else {
    return Error(Code::kInvalidArgument, "with durability none there is no log to archive");
  }
  database->feed_.emplace(*engine.log, engine.clock(), engine.options.watch_queue_bytes,
                          [&engine] { return engine.limits().memory_bytes / 32; });
  database->maintenance_->Start();
  return database;
}

Status Database::OpenOnDisk() {
  Result<DataDirectory> directory =
      DataDirectory::Open(*engine_.options.files, engine_.options.directory);
  BATON_TRY(directory);
  directory_ = *std::move(directory);
  auto tier =
      directory_->is_new() ? StartHistory(engine_, *directory_, 0) : Recover(engine_, *directory_);
  BATON_TRY(tier);
  if (directory_->is_new()) BATON_TRY(directory_->FinishSetUp());
  if (!engine_.options.archive_directory.empty()) BATON_TRY(OpenArchive());
  checkpointer_.emplace(engine_, *directory_, *std::move(tier));
  maintenance_.emplace(engine_, &*checkpointer_, archiver_.get());
  return {};
}

Status Database::OpenArchive() {
  const DatabaseOptions& options = engine_.options;
  auto archiver =
      wal::Archiver::Open(*engine_.log, {options.files, options.archive_directory, id()});
  BATON_TRY(archiver);
  archiver_ = *std::move(archiver);
  if (archiver_->gap_after() && options.on_warning) {
    options.on_warning(
        fmt::format("the archive lacks the commits between versions {} and {}, which are no longer "
                    "in the log: take a new backup",
                    *archiver_->gap_after(), archiver_->position()));
  }
  return {};
}

Status Database::Rebuild(DatabaseOptions options,
                         const std::function<Result<Position>(Loader&)>& fill) {
  BATON_TRY(options.log.Check());
  options.log.durability = wal::Durability::kSync;
  Result<DataDirectory> directory = DataDirectory::CreateToFill(*options.files, options.directory);
  BATON_TRY(directory);
  {
    Engine engine(std::move(options));
    Loader loader(engine.store, engine.receipts, engine.options);
    const Result<Position> reached = fill(loader);
    BATON_TRY(reached);
    loader.Finish();
    if (*reached >= kNever / 2) {
      return Error(Code::kCorruption, "version {} is out of range", *reached);
    }

    const Position start =
        std::max(*reached + wal::kRestartGap, wal::PositionAtTime(engine.clock().WallTime()));
    auto tier = StartHistory(engine, *directory, start);
    BATON_TRY(tier);
    BATON_TRY(CopyMemoryToTier(engine, **tier));
  }
  return directory->FinishSetUp();
}

Database::~Database() { Close(); }

void Database::Close() {
  if (maintenance_) maintenance_->Stop();
  maintenance_.reset();
  checkpointer_.reset();
  feed_.reset();
  archiver_.reset();
  engine_.log.reset();
}

Task<Result<std::optional<Entry>>> Database::Get(std::string_view key, Executor& executor,
                                                 Instant deadline) {
  return ReadDurable(engine_, key, {.executor = &executor, .deadline = deadline});
}

Task<Result<OneShotResult>> Database::Apply(OneShot request, Caller caller) {
  return baton::Apply(engine_, std::move(request), std::move(caller));
}

std::optional<OperationResult> Database::TryWrite(const Operation& write) {
  return TryWriteAlone(engine_, write);
}

std::vector<Figure> Database::Figures() const {
  using enum Figure::Kind;
  using Lock = LockTable::Event;
  using Event = Engine::Event;
  const Counters<Lock>& locks = engine_.locks.events();
  const Counters<Event>& events = engine_.events;
  const wal::Log::Stats log = engine_.log->stats();
  const Position durable = engine_.log->durable();
  const std::uint64_t snapshot_age_ms = maintenance_->oldest_snapshot_age().count();
  const Position tier = checkpointer_ ? checkpointer_->position() : 0;
  const Position archive = archiver_ ? archiver_->position() : 0;
  return {
      {kLevel, "keys", engine_.store.key_count(), "Keys present"},
      {kLevel, "records", engine_.store.record_count(), "Entries in the index"},
      {kCount, "commits", events[Event::kCommits], "Commits that wrote"},
      {kCount, "conflicts", events[Event::kConflicts], "Conflicts"},
      {kCount, "conservative_conflicts", events[Event::kConservativeConflicts],
       "Conflicts that rest on an approximation"},
      {kCount, "deadlocks", locks[Lock::kDeadlocks], "Deadlocks broken"},
      {kCount, "lock_timeouts", locks[Lock::kTimeouts], "Lock waits that timed out"},
      {kCount, "lock_handoffs", locks[Lock::kHandoffs], "Locks passed straight to a waiter"},
      {kLevel, "lock_waiters", locks[Lock::kWaiters], "Requests in lock queues"},
      {kLevel, "snapshots", engine_.snapshots.List(durable).snapshots.size(), "Open snapshots"},
      {kLevel, "oldest_snapshot_ms", snapshot_age_ms, "How long the oldest has been out of date"},
      {kLevel, "old_version_bytes", maintenance_->old_version_bytes(),
       "Memory that snapshots keep"},
      {kCount, "syncs", log.syncs, "Syncs of the log"},
      {kLevel, "durable_position", durable, "The newest version that readers see"},
      {kLevel, "synced_position", engine_.log->synced(), "The newest version on disk"},
      {kLevel, "tier_position", tier, "The newest version in the tier"},
      {kLevel, "tier_lag_bytes", log.unapplied_bytes, "Full log segments that the tier lacks"},
      {kCount, "checkpoints", checkpointer_ ? checkpointer_->checkpoints() : 0, "Checkpoints"},
      {kLevel, "log_bytes", log.full_segment_bytes, "Full log segments not yet cut"},
      {kCount, "log_segments_cut", log.segments_cut, "Log segments cut"},
      {kLevel, "disk_full", log.short_of_room, "1 while the log lacks room"},
      {kLevel, "storage_lost", engine_.log->lost(), "1 once the data directory has gone"},
      {kCount, "damaged_files", checkpointer_ ? checkpointer_->damaged_files() : 0,
       "Damaged files that were found while memory had their data"},
      {kLevel, "history_position", engine_.log->earliest(), "The oldest version to watch after"},
      {kLevel, "archive_position", archive, "The newest version in the archive"},
      {kCount, "background_failures", maintenance_->failures(),
       "Failed tries to checkpoint, archive or expire"},
      {kCount, "expired_keys", events[Event::kExpiries], "Keys and ids whose lifetime ran out"},
      {kCount, "clock_steps", maintenance_->clock_steps(), "Times that the wall clock was set"},
      {kLevel, "idempotency_ids", engine_.receipts.count(), "Stored idempotency ids"},
      {kLevel, "idempotency_bytes", engine_.receipts.bytes(), "Memory that they take"},
      {kLevel, "max_idempotency_bytes", ReceiptBudget(engine_), "The limit on that"},
      {kLevel, "watchers", feed_->subscriber_count(), "Open watches"},
      {kLevel, "max_key_bytes", engine_.limits().key_bytes, "The limit on a key"},
      {kLevel, "max_value_bytes", engine_.limits().value_bytes, "The limit on a value"},
  };
}

}  // namespace baton
