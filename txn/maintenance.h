#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "base/background_thread.h"
#include "storage/pruner.h"
#include "storage/tier.h"
#include "txn/engine.h"

namespace baton {

// The work that no request waits for. It runs on threads of its own unless the options say
// otherwise, and each job can also be called directly.
//
// Threads: any method, from any thread. Checkpoint and ExpireReceipts block.
// Locks:   the checkpoint's, then the sweep's.
class Maintenance {
 public:
  Maintenance(Engine& engine, std::unique_ptr<Tier> tier);

  // Ends the waits for locks and for work whose time is up.
  void Tick();

  // Prunes, and gives up the oldest snapshot if snapshots keep more than their budget.
  void Sweep();

  // Brings the tier up to D, and lets the log be cut behind it.
  Status Checkpoint();

  // Deletes the overdue receipts that nobody has locked.
  Status ExpireReceipts();

  Position tier_position() const { return tier_->position(); }
  std::uint64_t checkpoints() const { return checkpoints_.load(); }
  std::uint64_t old_version_bytes() const { return old_version_bytes_.load(); }

 private:
  void SweepLocked();
  void RunWhatIsDue();
  void Report(const Status& status) const;

  Engine& engine_;
  const std::unique_ptr<Tier> tier_;
  std::atomic<std::uint64_t> checkpoints_ = 0;
  std::atomic<std::uint64_t> old_version_bytes_ = 0;

  std::mutex checkpoint_mutex_;
  std::mutex sweep_mutex_;
  Pruner pruner_;
  Snapshot checkpoint_snapshot_;  // Changes under both locks.

  // The checkpoint thread's.
  Instant last_checkpoint_;
  Instant next_attempt_;
  Instant next_expiry_;

  // Last, so that they stop first. Timeouts have their own, since a sweep may take a while.
  std::optional<BackgroundThread> timer_thread_;
  std::optional<BackgroundThread> sweep_thread_;
  std::optional<BackgroundThread> checkpoint_thread_;
};

}  // namespace baton
