#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/task.h"
#include "baton/status.h"
#include "txn/commit/pipeline.h"
#include "txn/lock/lock_table.h"
#include "txn/lock/own_keys.h"
#include "txn/lock/work_queues.h"
#include "txn/read/snapshot_reader.h"

namespace baton {

// One transaction's `skip locked` scans, with which a worker takes jobs from a range. They look at
// the newest versions rather than the snapshot, lock the keys that are free and not delayed, and
// pass over the rest.
//
// Threads:  one at a time. Tasks start and end on the caller's executor.
// Lifetime: outlived by all that it is given.
class SkipLockedReader {
 public:
  struct Env {
    Store& store;
    LockTable& locks;
    WorkQueues& work;
    CommitPipeline& pipeline;  // For overdue keys.
    const CurrentLimits& limits;
    const Clock& clock;
    WaitStats& waits;
  };

  SkipLockedReader(const Env& env, const Caller& caller, Locker& locker, const WriteSet& writes,
                   SnapshotReader& reader)
      : env_(env), caller_(caller), locker_(locker), writes_(writes), reader_(reader) {}

  // Waits up to `options.wait` if no key is available.
  Task<Result<Page>> Scan(ScanOptions options);

  // Call after a put or an add is buffered.
  void NoteWrite(std::string_view key) { own_keys_.NoteWrite(key); }
  // Call before locks are released, or after writes are rolled back.
  void ForgetOwnKeys() { own_keys_.Clear(); }

  bool has_scanned() const { return has_scanned_; }

 private:
  // What one pass over a range has come to.
  struct Pass {
    PageBuilder& builder;
    Position newest = 0;  // Of the versions that it has taken.
    Status failure;
    bool stopped = false;  // By a failure or a full page.
    std::size_t passed = 0;
    std::optional<std::uint64_t> offers;  // Of its first bookmark, if the range has any.
    std::set<const Record*> vanished;  // Locked, but just deleted or delayed by their last holder.
    std::vector<Record*> overdue;  // Counters that the transaction's own adds will start afresh.
  };

  // One pass.
  Task<Status> LockAvailable(const ScanOptions& options, Pass& pass);
  // Calls Take for the stretches of the range in which a key may be available.
  Task<> Walk(const ScanOptions& options, Pass& pass);
  // Adds the key to the page if it is available, and returns whether to go on. Either pointer may
  // be null. Under an EpochGuard.
  bool Take(std::string_view key, Record* record, const KeyWrite* own, Pass& pass);

  const Env& env_;
  const Caller& caller_;
  Locker& locker_;
  const WriteSet& writes_;
  SnapshotReader& reader_;
  OwnKeys own_keys_{locker_, writes_};
  bool has_scanned_ = false;
};

}  // namespace baton
