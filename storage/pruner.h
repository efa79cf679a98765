#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "storage/expiry_schedule.h"
#include "storage/key_batch.h"
#include "storage/store.h"

namespace baton {

// Who may still read old versions.
struct Readers {
  Position durable;                 // Snapshots not listed here are at this position or later.
  std::vector<Position> snapshots;  // Sorted.
};

// Visits the records that have changed. It unlinks the versions that nobody can see, removes the
// records that hold nothing, keeps the expiry schedule, and collects the keys that the tier must be
// told about.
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
  Pruner(Store& store, Position tier_position) : store_(store), taken_through_(tier_position) {}

  void Sweep(const Readers& readers);

  // For each snapshot, the bytes that are kept for it and for no older one.
  std::map<Position, std::uint64_t> ParkedBytes() const;

  // Hands over the keys changed since the last call, for a checkpoint at `position`. That must have
  // been visible before the latest Sweep. Those also changed after it must be given back.
  KeyBatch TakeChanged(Position position);
  void GiveBack(const KeyBatch& keys) { changed_.Add(keys); }

  const ExpirySchedule& schedule() const { return schedule_; }

 private:
  struct Lot {
    std::vector<std::pair<Record*, Version*>> parked;
    std::uint64_t bytes = 0;
  };

  void ReleaseEnded(const Readers& readers);
  void Visit(Record& record, const Readers& readers);
  // Returns false if an overwriter is not durable yet.
  bool PruneChain(Record& record, Version& newest, const Readers& readers);

  Store& store_;
  std::map<Position, Lot> lots_;
  ExpirySchedule schedule_;
  KeyBatch changed_;
  Position taken_through_;
  std::uint32_t round_ = 1;
};

}  // namespace baton
