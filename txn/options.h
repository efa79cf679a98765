#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "base/clock.h"
#include "base/file_system.h"
#include "storage/heap.h"
#include "txn/common/limits.h"
#include "txn/common/progress.h"
#include "txn/lock/grant_order.h"
#include "wal/log.h"

namespace baton {

struct DatabaseOptions {
  Path directory;
  Limits limits;  // At the start. See Database::SetLimits.
  wal::LogOptions log;

  GrantOrder grant_order = GrantOrder::kContention;

  // Called for every write, on any thread.
  std::function<std::uint64_t()> memory_in_use = [] { return 0; };

  Heap* heap = nullptr;  // Without it, nothing is done about holes.

  // Range reads that each thread remembers exactly. Older ones count as reads of everything.
  std::size_t range_stamps = 8192;

  // A checkpoint starts at this much log that the tier lacks, or this long after the last. See
  // Checkpointer for what makes it start sooner.
  std::uint64_t checkpoint_bytes = 256 * kMiB;
  std::chrono::milliseconds checkpoint_interval = std::chrono::minutes(5);

  // The past is kept for this long, unless it takes more of the disk than this. Either may be 0.
  std::chrono::milliseconds history_age = std::chrono::hours(1);
  std::uint64_t history_bytes = 4 * kGiB;

  Path archive_directory;  // Empty for none.
  std::chrono::milliseconds archive_interval = std::chrono::seconds(1);

  // A watcher with this much unread goes on from the disk.
  std::uint64_t watch_queue_bytes = 2 * kMiB;

  int recovery_threads = 0;  // 0 for one a core, up to 32.
  // Told how a long job, such as recovery, is going. Both are called on any thread.
  ProgressCallback on_progress;
  ProgressCallback on_warning;  // Of what the operator must act on.

  // If false, pruning, timeouts, expiry, archiving and checkpoints happen only through
  // Database::maintenance().
  bool background_maintenance = true;
  // Told of each failure of background work, which will be tried again. Called on its thread.
  std::function<void(const Status&)> on_background_failure;

  FileSystem* files = &FileSystem::Posix();
  Clock* clock = &Clock::System();
};

}  // namespace baton
