#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "storage/schedule.h"
#include "storage/store.h"

namespace baton {

// Who may still read old versions.
struct Readers {
  Position durable;                 // Snapshots not listed here are at this position or later.
  std::vector<Position> snapshots;  // Sorted.
};

// Visits the records that have changed. It unlinks the versions that nobody can see, removes the
// records that hold nothing, and keeps the schedule of lifetimes and delays.
//
// A version lives while its overwriter is not durable, or a snapshot falls between the two. So a
// chain grows with the number of snapshots and not with their age. A version kept for a snapshot is
// parked under it, and costs no more work until that snapshot ends.
//
// Writers do not prune. What they have just overwritten is never prunable yet, and with one thread
// unlinking, the chains need no latch.
//
// Threads: one at a time.
class Pruner {
 public:
  explicit Pruner(Store& store) : store_(store) {}

  void Sweep(const Readers& readers);

  // For each snapshot, the bytes that are kept for it and for no older one.
  std::map<Position, std::uint64_t> ParkedBytes() const;

  Schedule& schedule() { return schedule_; }

 private:
  struct RetainedVersions {
    std::vector<std::pair<Record*, Overwrite*>> parked;
    std::uint64_t bytes = 0;
  };

  void ReleaseEnded(const Readers& readers);
  void Visit(Record& record, const Readers& readers);
  // Returns false if the record needs another visit, as when an overwriter is not durable yet.
  bool PruneOverwrites(Record& record, const Readers& readers);
  void Park(Record& record, Overwrite& overwrite, Position snapshot);

  Store& store_;
  std::map<Position, RetainedVersions> retained_;
  Schedule schedule_;
};

}  // namespace baton
