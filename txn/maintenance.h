#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/background_thread.h"
#include "base/run_loop.h"
#include "storage/defragmenter.h"
#include "storage/pruner.h"
#include "txn/engine.h"
#include "txn/lifetime/clock_steps.h"
#include "txn/recovery/checkpointer.h"
#include "txn/ssi/snapshot_age.h"
#include "wal/archiver.h"

namespace baton {

// The work that no request waits for. Each job has a thread of its own, since any may take a while,
// and can also be called directly.
//
// Threads: any method, from any thread, but Start and Stop from one. Jobs that give a Status block.
class Maintenance {
 public:
  // Either may be null, and then its jobs must not be called.
  Maintenance(Engine& engine, Checkpointer* checkpointer, wal::Archiver* archiver);

  // Expires what is overdue, and then starts the threads, unless the options say otherwise.
  void Start();
  // Ends the threads, and completes the archive.
  void Stop();

  // Ends the waits for locks and for work whose time is up, and looks at the wall clock.
  void Tick();

  // Prunes, moves data out of holes, and gives up the oldest snapshot if snapshots keep more than
  // their budget.
  void Sweep();

  // Brings the tier up to D, and lets the log be cut behind it.
  Status Checkpoint() { return checkpointer_->Checkpoint(); }
  // Reads all that a restart would, and writes a new tier if any of it is damaged.
  Status Verify() { return checkpointer_->Verify(); }
  // Looks whether the data directory is still there, and warns when the log starts to refuse
  // writes.
  void Guard();

  // Deletes the overdue keys that a sweep has seen, and the overdue receipts, unless they are
  // locked.
  Status Expire();

  // Copies all commits so far to the archive.
  Status Archive();

  std::uint64_t failures() const { return failures_.load(); }
  std::uint64_t clock_steps() const { return clock_steps_.count(); }
  std::uint64_t old_version_bytes() const { return old_version_bytes_.load(); }
  std::chrono::milliseconds oldest_snapshot_age() const { return oldest_snapshot_age_.load(); }

 private:
  Status ExpireKeys(RunLoop& loop);
  Status ExpireReceipts(RunLoop& loop);
  // Commits the expiries of those records, unlocks all, and waits for the sync.
  Status CommitExpiries(Locker& locker, std::vector<Record*> overdue, RunLoop& loop);
  // Runs `job` again and again on a new thread, and rests for longer after a failure.
  void Repeat(const char* name, std::chrono::milliseconds pause, std::function<Status()> job);
  void Report(const Status& status);

  Engine& engine_;
  Checkpointer* const checkpointer_;
  wal::Archiver* const archiver_;
  std::atomic<std::uint64_t> failures_ = 0;
  std::atomic<std::uint64_t> old_version_bytes_ = 0;
  std::atomic<std::chrono::milliseconds> oldest_snapshot_age_{};

  std::mutex sweep_mutex_;
  Pruner pruner_;
  std::optional<Defragmenter> defragmenter_;
  SnapshotAge snapshot_age_;

  std::mutex tick_mutex_;
  ClockSteps clock_steps_;

  std::mutex guard_mutex_;
  std::string warned_of_;

  std::list<BackgroundThread> threads_;  // Last, so that they stop first.
};

}  // namespace baton
