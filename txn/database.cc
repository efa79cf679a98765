#include "txn/database.h"

#include "base/error.h"
#include "txn/apply.h"
#include "txn/reading.h"
#include "txn/recovery.h"

namespace baton {

Result<std::unique_ptr<Database>> Database::Open(DatabaseOptions options) {
  BATON_TRY(options.log.Check());
  Result<DataDirectory> directory = DataDirectory::Open(*options.files, options.directory);
  BATON_TRY(directory);
  std::unique_ptr<Database> database(new Database(*std::move(directory), std::move(options)));
  Result<std::unique_ptr<Tier>> tier = Recover(database->engine_, database->directory_);
  BATON_TRY(tier);
  database->maintenance_.emplace(database->engine_, *std::move(tier));
  return database;
}

Task<Result<std::optional<Entry>>> Database::Get(std::string_view key, Executor& home) {
  return ReadDurable(engine_, key, home);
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
  };
}

}  // namespace baton
