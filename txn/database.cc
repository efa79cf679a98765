#include "txn/database.h"

#include <algorithm>

#include "base/error.h"
#include "txn/apply.h"
#include "txn/reading.h"
#include "txn/recovery.h"

namespace baton {
namespace {

// What was loaded from another tier is not in this one.
void OweAllToTier(Store& store) {
  const EpochGuard guard;
  for (const Space space : {Space::kUser, Space::kReceipts}) {
    for (Index::Cursor cursor(store.index(space), {}, false); !cursor.done();) {
      for (Record* const record : cursor.Next()) store.Enqueue(*record);
    }
  }
}

}  // namespace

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
  database->feed_.emplace(*engine.log, engine.clock(), engine.options.watch_queue_bytes);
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
  engine_.log->Cut((*tier)->position());
  maintenance_.emplace(engine_, *std::move(tier), archiver_.get());
  return {};
}

Status Database::OpenArchive() {
  const DatabaseOptions& options = engine_.options;
  auto archiver =
      wal::Archiver::Open(*engine_.log, {options.files, options.archive_directory, id()});
  BATON_TRY(archiver);
  archiver_ = *std::move(archiver);
  if (archiver_->gap_after() && options.narrator) {
    options.narrator(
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
    Loader loader(engine.store, engine.options);
    const Result<Position> reached = fill(loader);
    BATON_TRY(reached);
    loader.Finish();
    OweAllToTier(engine.store);
    if (*reached >= kNever / 2)
      return Error(Code::kCorruption, "version {} is out of range", *reached);

    const Position start =
        std::max(*reached + wal::kRestartGap, wal::PositionAtTime(engine.clock().WallTime()));
    auto tier = StartHistory(engine, *directory, start);
    BATON_TRY(tier);
    BATON_TRY(Maintenance(engine, *std::move(tier), nullptr).Checkpoint());
  }
  return directory->FinishSetUp();
}

Database::~Database() {
  if (maintenance_) maintenance_->Stop();
}

Task<Result<std::optional<Entry>>> Database::Get(std::string_view key, Executor& home,
                                                 Instant deadline) {
  return ReadDurable(engine_, key, home, deadline);
}

Task<Result<OneShotResult>> Database::Apply(OneShot request, Caller caller) {
  return baton::Apply(engine_, std::move(request), std::move(caller));
}

std::vector<Database::Figure> Database::Figures() const {
  using Lock = LockTable::Event;
  const Counters<Lock>& locks = engine_.locks.events();
  const wal::Log::Stats log = engine_.log->stats();
  const Position durable = engine_.log->durable();
  return {
      {"keys", engine_.store.key_count()},
      {"records", engine_.store.record_count()},
      {"commits", engine_.events[Engine::Event::kCommits]},
      {"conflicts", engine_.events[Engine::Event::kConflicts]},
      {"conservative_conflicts", engine_.events[Engine::Event::kConservativeConflicts]},
      {"deadlocks", locks[Lock::kDeadlocks]},
      {"lock_timeouts", locks[Lock::kTimeouts]},
      {"lock_handoffs", locks[Lock::kHandoffs]},
      {"lock_waiters", locks[Lock::kWaiters]},
      {"snapshots", engine_.snapshots.List(durable).snapshots.size()},
      {"old_version_bytes", maintenance_->old_version_bytes()},
      {"syncs", log.syncs},
      {"durable_position", durable},
      {"tier_position", maintenance_->tier_position()},
      {"checkpoints", maintenance_->checkpoints()},
      {"log_bytes", log.full_segment_bytes},
      {"log_segments_cut", log.segments_cut},
      {"synced_position", engine_.log->synced()},
      {"history_position", engine_.log->earliest()},
      {"archive_position", archiver_ ? archiver_->position() : 0},
      {"expired_keys", engine_.events[Engine::Event::kExpiries]},
      {"watchers", feed_->subscriber_count()},
  };
}

}  // namespace baton
