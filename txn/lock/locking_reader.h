#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/task.h"
#include "baton/status.h"
#include "txn/commit/pipeline.h"
#include "txn/common/memory_charge.h"
#include "txn/lock/lock_table.h"
#include "txn/read/snapshot_reader.h"

namespace baton {

// One transaction's locking reads: `for update`, and the locks that it takes as it begins.
//
// A queue alone buys nothing under a fixed snapshot: each waiter would wake to find its snapshot
// stale, and abort. So a locking read moves the snapshot up to the newest version of what it has
// locked. See SnapshotReader::AdvanceSnapshot.
//
// Threads:  one at a time. Tasks start and end on the caller's executor.
// Lifetime: outlived by all that it is given.
class LockingReader {
 public:
  struct Env {
    LockTable& locks;
    const SnapshotSource& snapshots;
    CommitPipeline& pipeline;  // For overdue keys.
    const CurrentLimits& limits;
    const Clock& clock;
  };

  LockingReader(const Env& env, const TransactionOptions& options, const Caller& caller,
                Locker& locker, SnapshotReader& reader, MemoryCharge& charge)
      : env_(env),
        options_(options),
        caller_(caller),
        locker_(locker),
        reader_(reader),
        charge_(charge) {}

  // Before the first read. Both return once a new snapshot will see the last holders' commits.
  Task<Status> LockRanges(std::span<const KeyRange> ranges);
  Task<Status> LockKeys(std::span<const std::string> sorted_keys);

  Task<Result<std::optional<Entry>>> Get(std::string key, Locking locking);
  Task<Result<Page>> Scan(ScanOptions options);

  // Of the keys that it has ever locked, and of a page whose keys are being locked.
  std::uint64_t footprint_bytes() const { return footprint_bytes_; }
  void Clear() { footprint_bytes_ = 0; }  // Once all the locks are released.

 private:
  Task<Result<Record*>> Lock(std::string_view key, Locking locking);

  const Env& env_;
  const TransactionOptions& options_;
  const Caller& caller_;
  Locker& locker_;
  SnapshotReader& reader_;
  MemoryCharge& charge_;
  std::uint64_t footprint_bytes_ = 0;
};

}  // namespace baton
