#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/background_thread.h"
#include "base/counters.h"
#include "base/reloadable.h"
#include "base/wait_stats.h"
#include "storage/store.h"
#include "txn/commit/idempotency_table.h"
#include "txn/lock/lock_table.h"
#include "txn/lock/work_queues.h"
#include "txn/options.h"
#include "txn/ssi/range_stamps.h"
#include "txn/ssi/snapshots.h"
#include "txn/ssi/validator.h"
#include "txn/ssi/watched_keys.h"
#include "wal/log.h"

namespace baton {

// The parts of a database that requests share. Each is thread-safe by itself, and there is no lock
// over them. Outside txn/, only backups and the server's checks of limits and size reach in.
struct Engine {
  enum class Event : std::uint8_t {
    kCommits,
    kConflicts,
    // Those that rest only on a hashed stamp, a ring's floor or a coarsened read set.
    kConservativeConflicts,
    kExpiries,
    kMutations,  // Keys written, counting those that recovery replayed.
    kCount,
  };

  explicit Engine(DatabaseOptions settings) : options(std::move(settings)) {
    SetLimits(options.limits);
  }

  void SetLimits(Limits limits) {
    limits.longest_key = &store.longest_key();
    current_limits.Set(limits);
  }

  const Limits& limits() const { return *current_limits; }
  const Clock& clock() const { return *options.clock; }
  wal::Inserter& inserter() const { return log->inserter(); }

  const DatabaseOptions options;
  Reloadable<Limits> current_limits{Limits()};
  WaitStats waits;
  Counters<Event> events;
  Store store{waits};
  IdempotencyTable receipts{clock()};
  SnapshotRegistry snapshots;
  RangeStamps range_stamps{options.range_stamps};
  WorkQueues work{store, clock(), waits};
  LockTable locks{store, work, clock(), waits, options.grant_order};
  OverwriteWatch overwrite_watch;
  WatchedKeys watched_keys;
  std::unique_ptr<wal::Log> log;  // Set once recovery is done.

  Padded<std::atomic<TransactionId>> last_transaction_id{0};

  // Commits that would keep a request thread from its other work for long run here instead.
  Padded<std::atomic<int>> large_commit_count{0};
  BackgroundThread large_commits{"baton-large"};
};

}  // namespace baton
