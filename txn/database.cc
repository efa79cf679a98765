#include "txn/database.h"

#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton {

Database::Database(DatabaseOptions options) : options_(std::move(options)) {
  SetLimits(options_.limits);
}

Database::Serving::Serving(Database& db)
    : validator({db.store_, db.range_stamps_, db.watched_keys_, db.log_->inserter(), db.conflicts_,
                 db.waits_}),
      read_only_validator({db.store_, db.range_stamps_, db.log_->inserter(), db.durable_,
                           db.conflicts_, db.waits_}),
      pipeline({*db.log_, db.store_, db.system_tables_, db.leases_, validator, db.leadership_,
                db.clock()}),
      snapshots(
          {db.snapshots_, db.range_stamps_, db.log_->inserter(), db.durable_, pipeline, db.waits_}),
      committer({db.store_.index(), db.locks_, db.retry_gate_, pipeline, db.large_commits_,
                 db.durable_, db.leadership_, db.memory_, db.limits_, db.clock()}),
      one_shots({db.store_.index(), db.locks_, db.range_stamps_, pipeline, db.ids_, db.durable_,
                 db.leadership_, db.memory_, db.limits_, db.clock()},
                read_only_validator, db.large_commits_),
      history({db.store_.index(), *db.log_, db.durable_, db.leadership_, db.limits_, db.clock()},
              db.history_store_ ? &*db.history_store_ : nullptr,
              [&db] { return db.checkpointer_->Checkpoint(); }),
      transactions{
          .reader = {db.store_.index(), snapshots, read_only_validator, db.conflicts_, db.limits_},
          .locking_reader = {db.locks_, snapshots, pipeline, db.limits_, db.clock()},
          .skip_locked_reader = {db.store_, db.locks_, db.work_, pipeline, db.limits_, db.clock(),
                                 db.waits_},
          .committer = committer,
          .history = history,
          .locks = db.locks_,
          .retry_gate = db.retry_gate_,
          .ids = db.ids_,
          .durable = db.durable_,
          .leadership = db.leadership_,
          .memory = db.memory_,
          .limits = db.limits_,
          .clock = db.clock(),
          .background = db.large_commits_.thread(),
          .transaction_ids = db.transaction_ids_},
      expirer({db.collector_, db.ids_, db.locks_, pipeline, db.durable_, db.leadership_, *db.log_,
               db.clock()}),
      lessor({db.leases_, db.locks_, pipeline, db.large_commits_, db.durable_, db.leadership_,
              db.memory_, db.limits_}),
      feed(*db.log_, db.clock(), db.options_.watch_queue_bytes,
           [&limits = db.limits_] { return limits->memory_bytes / 32; }) {}

Transaction::Transaction(Database& database, Executor& executor)
    : Transaction(database.serving_->transactions, executor) {}

std::unique_ptr<Watch> Database::OpenWatch(Watch::Options options, Executor& executor) {
  const Watch::Env env{serving_->feed, serving_->history, watched_keys_, *log_,
                       durable_,       limits_,           clock()};
  return std::make_unique<Watch>(env, std::move(options), executor);
}

Loader Database::MakeLoader() {
  // Deletes leave the holes that they left the first time, and those must be closed as they were
  // then. But data that does not fit is loaded all the same.
  const auto make_room = [this] { (void)memory_.CheckRoomToStore(limits_->memory_bytes / 8); };
  return {
      store_,   system_tables_, leases_, clock(), options_.recovery_threads, options_.on_progress,
      make_room};
}

TierWriter Database::MakeTierWriter() {
  return TierWriter({store_, system_tables_, *log_, limits_, clock()});
}

Result<std::unique_ptr<Database>> Database::Open(DatabaseOptions options) {
  BATON_TRY(options.log.Check());
  const bool has_files = options.log.durability != wal::Durability::kNone;
  std::unique_ptr<Database> db(new Database(std::move(options)));
  BATON_TRY(has_files ? db->OpenOnDisk() : db->OpenInMemory());
  const Maintenance::Env jobs{db->locks_,
                              db->work_,
                              db->retry_gate_,
                              db->collector_,
                              db->serving_->expirer,
                              db->serving_->lessor,
                              *db->log_,
                              db->durable_,
                              db->checkpointer_ ? &*db->checkpointer_ : nullptr,
                              db->archiver_.get()};
  db->leases_.RestartClocks();  // Or those that were loaded first might end at once.
  db->maintenance_.emplace(jobs, db->options_).Start();
  return db;
}

Status Database::OpenInMemory() {
  if (!options_.archive_directory.empty()) {
    return Error(Code::kInvalidArgument, "with durability none there is no log to archive");
  }
  const Position start = wal::StartInMemory(clock().WallTime());
  log_ = wal::Log::OpenInMemory(start, options_.log, durable_, waits_);
  serving_.emplace(*this);
  return {};
}

Status Database::OpenOnDisk() {
  Result<DataDirectory> directory = DataDirectory::Open(*options_.files, options_.directory);
  BATON_TRY(directory);
  directory_ = *std::move(directory);
  if (directory_->is_member() && options_.log.durability != wal::Durability::kSync) {
    return Error(Code::kInvalidArgument, "{} is a member of a cluster, which needs durability sync",
                 Quote(options_.directory.native()));
  }
  Result<Recovered> recovered = directory_->is_new() ? StartEmpty(*directory_, 0)
                                                     : Recover(*directory_, MakeLoader(), clock());
  BATON_TRY(recovered);
  const UnixMillis tier_time = recovered->tier->state().time;
  leadership_.NoteCheckpoint(tier_time);
  is_unused_ =
      tier_time == 0 && recovered->newest_stamp == 0 && leases_.count() == 0 && ids_.count() == 0;
  BATON_TRY(directory_->is_member() ? OpenReplicatedLog(*recovered) : OpenLog(recovered->log));
  if (directory_->is_new()) BATON_TRY(directory_->FinishSetUp());
  if (!options_.archive_directory.empty()) BATON_TRY(OpenArchive());
  BATON_TRY(OpenHistory(*recovered->tier));
  serving_.emplace(*this);

  const auto mutations = [this, replayed = recovered->mutations] {
    return replayed + serving_->pipeline.events()[CommitPipeline::Event::kMutations];
  };
  checkpointer_.emplace(
      Checkpointer::Env{*directory_, *log_, durable_, MakeTierWriter(), *history_store_, clock(),
                        mutations},
      Checkpointer::Options{options_.checkpoint_bytes, options_.checkpoint_interval,
                            options_.history_age, options_.history_bytes,
                            options_.log.segment_bytes, options_.on_warning},
      std::move(recovered->tier));
  return directory_->is_member() ? OpenReplica(*recovered) : Status();
}

Status Database::OpenReplicatedLog(Recovered& recovered) {
  leadership_.JoinCluster();
  leadership_.NoteStamp(recovered.newest_stamp);
  auto log = wal::Log::OpenReplicated(directory_->log(), recovered.log, recovered.checkpoint, id(),
                                      options_.log, durable_, waits_);
  BATON_TRY(log);
  log_ = *std::move(log);
  return directory_->is_installing() ? directory_->FinishInstall() : Status();
}

Status Database::OpenReplica(Recovered& recovered) {
  auto file =
      MemberFile::Open(*options_.files, directory_->member_file_path(), directory_->own_id());
  BATON_TRY(file);
  wal::StoredEntries& stored = *recovered.log.entries;
  replica_.emplace(Replica{*directory_, *std::move(file), *log_->replicated(), leadership_,
                           FollowerApplier({locks_, serving_->pipeline, log_->inserter(), clock()}),
                           leases_, *checkpointer_, stored.commit, std::move(stored.in_doubt)});
  return {};
}

Status Database::OpenLog(const wal::LogState& state) {
  wal::LogOptions options = options_.log;
  options.before_writing = [this] { return directory_->Upgrade(); };
  auto log = wal::Log::Open(directory_->log(), state, std::move(options), durable_, waits_);
  BATON_TRY(log);
  log_ = *std::move(log);
  return {};
}

Status Database::OpenArchive() {
  auto archiver = wal::Archiver::Open(*log_, {options_.files, options_.archive_directory, id()});
  BATON_TRY(archiver);
  archiver_ = *std::move(archiver);
  if (archiver_->gap_after() && options_.on_warning) {
    options_.on_warning(
        fmt::format("the archive lacks the commits between versions {} and {}, which are no longer "
                    "in the log: take a new backup",
                    *archiver_->gap_after(), archiver_->position()));
  }
  return {};
}

// Damage to the history is no reason not to serve the present.
Status Database::OpenHistory(Tier& tier) {
  HistoryFolder folder(*options_.files, directory_->history_path(), id());
  Status damage;
  Result<HistoryStore::Files> files = HistoryStore::OpenChain(folder, tier.position(), damage);
  BATON_TRY(files);
  history_store_.emplace(std::move(folder), *std::move(files), tier);
  if (!damage.ok() && options_.on_warning) {
    options_.on_warning(fmt::format("{}; history now starts at version {}", damage.message(),
                                    history_store_->floor()));
  }
  return {};
}

Status Database::Rebuild(DatabaseOptions options,
                         const std::function<Result<Position>(Loader&)>& fill) {
  BATON_TRY(options.log.Check());
  options.log.durability = wal::Durability::kSync;
  Result<DataDirectory> directory = DataDirectory::CreateToFill(*options.files, options.directory);
  BATON_TRY(directory);
  const std::unique_ptr<Database> db(new Database(std::move(options)));
  db->directory_ = *std::move(directory);
  {
    Loader loader = db->MakeLoader();
    const Result<Position> reached = fill(loader);
    BATON_TRY(reached);
    loader.Finish();
    if (*reached >= kTierPositionMax / 8 * 7) {  // The rest is room for the log to grow.
      return Error(Code::kCorruption, "version {} is out of range", *reached);
    }

    const Position start = wal::StartOfRestored(*reached, db->clock().WallTime());
    const Result<Recovered> empty = StartEmpty(*db->directory_, start);
    BATON_TRY(empty);
    BATON_TRY(db->OpenLog(empty->log));
    BATON_TRY(db->MakeTierWriter().CopyMemory(*empty->tier));
  }
  db->Close();
  return db->directory_->FinishSetUp();
}

Database::~Database() { Close(); }

void Database::Close() {
  if (maintenance_) maintenance_->Stop();
  maintenance_.reset();
  replica_.reset();
  checkpointer_.reset();
  serving_.reset();
  history_store_.reset();
  archiver_.reset();
  log_.reset();
}

void Database::SetLimits(Limits limits) {
  limits.longest_key = &store_.longest_key();
  limits_.Set(limits);
}

std::vector<Figure> Database::Figures() const {
  using enum Figure::Kind;
  using Event = CommitPipeline::Event;
  const Counters<LockEvent>& locks = lock_queues().events();
  const Counters<Event>& commits = serving_->pipeline.events();
  const wal::Log::Stats log = log_->stats();
  const Position durable = durable_.position();
  const std::uint64_t snapshot_age_ms = collector_.oldest_snapshot_age().count();
  const Position tier = checkpointer_ ? checkpointer_->position() : 0;
  const Position archive = archiver_ ? archiver_->position() : 0;
  return {
      {kLevel, "keys", store_.key_count(), "Keys present"},
      {kLevel, "records", store_.record_count(), "Entries in the index"},
      {kCount, "commits", commits[Event::kCommits], "Commits that wrote"},
      {kCount, "conflicts", conflicts_.count(), "Conflicts"},
      {kCount, "conservative_conflicts", conflicts_.conservative_count(),
       "Conflicts that rest on an approximation"},
      {kCount, "deadlocks", locks[LockEvent::kDeadlocks], "Deadlocks broken"},
      {kCount, "lock_timeouts", locks[LockEvent::kTimeouts], "Lock waits that timed out"},
      {kCount, "lock_handoffs", locks[LockEvent::kHandoffs], "Locks passed straight to a waiter"},
      {kLevel, "lock_waiters", locks[LockEvent::kWaiters], "Requests in lock queues"},
      {kLevel, "snapshots", snapshots_.List(durable).snapshots.size(), "Open snapshots"},
      {kLevel, "oldest_snapshot_ms", snapshot_age_ms, "How long the oldest has been out of date"},
      {kLevel, "old_version_bytes", collector_.old_version_bytes(), "Memory that snapshots keep"},
      {kCount, "syncs", log.syncs, "Syncs of the log"},
      {kLevel, "durable_position", durable, "The newest version that readers see"},
      {kLevel, "synced_position", log_->synced(), "The newest version on disk"},
      {kLevel, "tier_position", tier, "The newest version in the tier"},
      {kLevel, "tier_lag_bytes", log.unapplied_bytes, "Full log segments that the tier lacks"},
      {kCount, "checkpoints", checkpointer_ ? checkpointer_->checkpoints() : 0, "Checkpoints"},
      {kLevel, "log_bytes", log.full_segment_bytes, "Full log segments not yet cut"},
      {kCount, "log_segments_cut", log.segments_cut, "Log segments cut"},
      {kLevel, "disk_full", log.short_of_room, "1 while the log lacks room"},
      {kLevel, "storage_lost", log_->lost(), "1 once the data directory has gone"},
      {kCount, "damaged_files", checkpointer_ ? checkpointer_->damaged_files() : 0,
       "Damaged files that were found while memory had their data"},
      {kLevel, "history_position", serving_->history.floor(),
       "The oldest version to read or watch after"},
      {kLevel, "history_bytes", history_store_ ? history_store_->bytes() : 0,
       "Disk that the history takes"},
      {kLevel, "archive_position", archive, "The newest version in the archive"},
      {kCount, "background_failures", maintenance_->failures(),
       "Failed tries to checkpoint, archive or expire"},
      {kCount, "expired_keys", commits[Event::kExpiries],
       "Keys, ids and leases whose lifetime ran out"},
      {kCount, "clock_steps", maintenance_->clock_steps(), "Times that the wall clock was set"},
      {kLevel, "idempotency_ids", ids_.count(), "Stored idempotency ids"},
      {kLevel, "idempotency_bytes", ids_.bytes(), "Memory that they take"},
      {kLevel, "max_idempotency_bytes", ids_.budget_bytes(), "The limit on that"},
      {kLevel, "leases", leases_.count(), "Leases that have not ended"},
      {kCount, "expired_leases", serving_->lessor.expired(),
       "Leases that were not renewed in time"},
      {kLevel, "watchers", serving_->feed.subscriber_count(), "Open watches"},
      {kLevel, "max_key_bytes", limits_->key_bytes, "The limit on a key"},
      {kLevel, "max_value_bytes", limits_->value_bytes, "The limit on a value"},
  };
}

}  // namespace baton
