#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>

#include "base/durable_horizon.h"
#include "storage/defragmenter.h"
#include "storage/pruner.h"
#include "txn/common/memory_limit.h"
#include "txn/ssi/snapshot_age.h"
#include "txn/ssi/snapshots.h"

namespace baton {

// Frees the versions that no snapshot can see, and bounds what snapshots may keep.
//
// Threads: any method, from any thread.
class GarbageCollector {
 public:
  struct Env {
    Store& store;
    SnapshotRegistry& snapshots;
    const DurableHorizon& durable;
    const MemoryLimit& memory;
    const Clock& clock;
    Heap* heap;  // Without it, nothing is done about holes in the heap.
  };

  explicit GarbageCollector(const Env& env);

  // Prunes, moves data out of holes, and revokes the oldest snapshots if snapshots keep more than
  // their budget.
  void Sweep();

  // For a writer that has reached the memory limit. If holes are what is in its way, this sweeps
  // now and returns true. That holds writers to the pace at which holes can be closed.
  bool HelpDefragment(std::uint64_t limit_bytes);

  // As Schedule::VisitDue, on the lifetimes that sweeps have seen. No sweep runs meanwhile.
  Schedule::Slot VisitDue(Schedule::Slot after, UnixMillis now,
                          const std::function<bool(Record&)>& visit);

  // Likewise, as Schedule::TakeEndedDelays.
  void TakeEndedDelays(const std::function<void(const Record&)>& visit);

  // Both as of the last sweep.
  std::uint64_t old_version_bytes() const { return old_version_bytes_.load(); }
  std::chrono::milliseconds oldest_snapshot_age() const { return oldest_snapshot_age_.load(); }

 private:
  const Env env_;
  std::atomic<std::uint64_t> old_version_bytes_ = 0;
  std::atomic<std::chrono::milliseconds> oldest_snapshot_age_{};

  std::mutex mutex_;  // Guards the rest.
  Pruner pruner_;
  std::optional<Defragmenter> defragmenter_;
  SnapshotAge snapshot_age_;
};

}  // namespace baton
