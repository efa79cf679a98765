#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "base/background_thread.h"
#include "base/run_loop.h"
#include "storage/pruner.h"
#include "storage/tier.h"
#include "txn/engine.h"
#include "txn/snapshot_age.h"
#include "wal/archiver.h"

namespace baton {

// The work that no request waits for. Each job has a thread of its own, since any may take a while,
// and can also be called directly.
//
// Threads: any method, from any thread, but Start and Stop from one. Jobs that give a Status block.
// Locks:   the checkpoint's, then the sweep's.
class Maintenance {
 public:
  // Without a tier there are no checkpoints, and without an archiver no archiving.
  Maintenance(Engine& engine, std::unique_ptr<Tier> tier, wal::Archiver* archiver);

  // Expires what is overdue, and then starts the threads, unless the options say otherwise.
  void Start();
  // Ends the threads, and completes the archive.
  void Stop();

  // Ends the waits for locks and for work whose time is up.
  void Tick();

  // Prunes, and gives up the oldest snapshot if snapshots keep more than their budget.
  void Sweep();

  // Brings the tier up to D, and lets the log be cut behind it.
  Status Checkpoint();

  // Deletes the overdue keys and receipts that a sweep has seen and that nobody has locked.
  Status Expire();

  // Copies all commits so far to the archive.
  Status Archive();

  Position tier_position() const { return tier_ ? tier_->position() : 0; }
  std::uint64_t checkpoints() const { return checkpoints_.load(); }
  std::uint64_t failures() const { return failures_.load(); }
  std::uint64_t old_version_bytes() const { return old_version_bytes_.load(); }
  std::chrono::milliseconds oldest_snapshot_age() const { return oldest_snapshot_age_.load(); }

 private:
  void SweepLocked();
  // Commits the expiries of some records beyond `after`, and moves that. Gives 0 if there are none.
  Result<Position> ExpireSome(ExpirySchedule::Slot& after, UnixMillis now, RunLoop& loop);
  Status CheckpointIfDue();
  // Runs `job` again and again on a new thread, and rests for longer after a failure.
  void Repeat(const char* name, std::chrono::milliseconds pause, std::function<Status()> job);
  void Report(const Status& status);

  Engine& engine_;
  const std::unique_ptr<Tier> tier_;
  wal::Archiver* const archiver_;
  std::atomic<std::uint64_t> checkpoints_ = 0;
  std::atomic<std::uint64_t> failures_ = 0;
  std::atomic<std::uint64_t> old_version_bytes_ = 0;
  std::atomic<std::chrono::milliseconds> oldest_snapshot_age_{};

  std::mutex checkpoint_mutex_;
  std::mutex sweep_mutex_;
  Pruner pruner_;
  SnapshotAge snapshot_age_;
  Snapshot checkpoint_snapshot_;  // Changes under both locks.

  Instant last_checkpoint_;  // The checkpoint thread's.

  std::list<BackgroundThread> threads_;  // Last, so that they stop first.
};

}  // namespace baton
