#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string_view>

#include "base/cache_line.h"
#include "baton/status.h"
#include "storage/store.h"
#include "txn/common/locked_key.h"
#include "txn/ssi/conflicts.h"
#include "txn/ssi/large_read_validator.h"
#include "txn/ssi/range_stamps.h"
#include "txn/ssi/read_set.h"
#include "txn/ssi/snapshots.h"
#include "txn/ssi/watched_keys.h"
#include "wal/inserter.h"

namespace baton {

// The reads that a serializable commit rests on.
struct ReadsToValidate {
  const ReadSet& set;
  const Snapshot& snapshot;
  bool strict = false;      // Every one of them must still hold at the commit.
  bool in_cluster = false;  // Likewise.
};

// The check of serializable snapshot isolation (SSI): decides whether a transaction that writes can
// be given a place in the serial order. ReadOnlyValidator does so for one that writes nothing.
// docs/serializability.md argues why the two are enough, and works through an example.
//
// A writer is ordered at its commit position `c`, unless something that it read has been
// overwritten: then it must come no later than the overwriter, at a serial position `p < c`. That
// is possible only if everything that must come before it lies below `p`: its snapshot, the
// versions that it overwrites, and the read stamps of all who read those.
//
// Versions and watches show the order of commits, so `p < c` is also refused wherever somebody
// relies on that order: the writer itself if it is strict, the next holder of a key with a
// lifetime, and an open watch. In a cluster it is always refused, since the readers and watches on
// other nodes leave no trace here.
//
// Threads: any, but one at a time for read sets that are large. It blocks its thread, only ever for
//          commits with lower positions, so two committers cannot wait for each other.
class Validator {
 public:
  struct Env {
    Store& store;
    RangeStamps& range_stamps;
    const WatchedKeys& watched_keys;
    wal::Inserter& inserter;
    Conflicts& conflicts;
    WaitStats& waits;
  };

  explicit Validator(const Env& env) : env_(env), large_(env.store.index(), env.inserter) {}

  // Whether walking these takes too long to do while holding a log slot.
  static bool IsLarge(const ReadSet& reads);

  // Comes before the slot is claimed. Validate must follow, or else CancelValidation.
  void BeginValidation(const ReadsToValidate& reads);
  void CancelValidation(const ReadsToValidate& reads, Position start);

  // For a writer that can set some of its intents only after it has reserved: before it reserves,
  // and once it has set them. A writer that validates in between waits for all earlier commits.
  void BeginLateIntents() { late_writers_.fetch_add(1); }
  void EndLateIntents() { late_writers_.fetch_sub(1); }
  // One of those keys that somebody who is ordered after `commit` has read already.
  std::optional<std::string_view> FindMissed(std::span<const LockedKey> late,
                                             Position commit) const;

  // For a writer that has set its commit intents, and holds the slot in which it has reserved the
  // log from `start` to `commit`. Stamps the reads and gives `p`, or fails with CONFLICT or
  // SNAPSHOT_TOO_OLD.
  Result<Position> Validate(const ReadsToValidate& reads, std::span<const LockedKey> writes,
                            Position start, Position commit);

  // For every writer that goes through, with reads or without, before it installs its versions.
  void NoteWrites(std::span<const LockedKey> writes, Position serial) {
    large_.NoteWrites(writes, serial);
  }

 private:
  StaleReads RevisitReads(const ReadsToValidate& reads, Position commit);
  // Fails unless the writer can be ordered at `stale.any.serial`, which is below `commit`.
  Status CheckEarlierOrder(const ReadsToValidate& reads, std::span<const LockedKey> writes,
                           const StaleReads& stale, Position start, Position commit);
  const Record* FindWatched(std::span<const LockedKey> writes) const;
  // A written key that someone at or after `serial` has read or written.
  std::optional<RangeStamps::Hit> FindObstacle(std::span<const LockedKey> writes, Position serial,
                                               bool heed_fences = true) const;
  // Keeps every later writer of what was read from being ordered at or before `serial`.
  void StampReads(const ReadSet& reads, Position serial);

  const Env env_;
  LargeReadValidator large_;
  Padded<std::atomic<int>> late_writers_{0};
};

}  // namespace baton
