#pragma once

#include <cstdint>
#include <optional>

#include "storage/heap.h"
#include "storage/schedule.h"
#include "storage/store.h"

namespace baton {

// Moves records and versions off pages that deletes have left mostly empty. An allocator keeps each
// page for one size, so those holes would otherwise be of no use to values of another.
//
// Threads: one at a time, and not while the pruner runs.
class Defragmenter {
 public:
  Defragmenter(Store& store, Schedule& schedule, Heap& heap)
      : store_(store), schedule_(schedule), heap_(heap) {}

  // Does some milliseconds of a pass, if one is under way or there are holes enough for one.
  void Step();
  // For when holes keep a writer out: fewer are then worth a pass. Gives whether one is now
  // under way.
  bool Hurry(const Heap::Usage& usage);

 private:
  bool StartPassAt(std::uint64_t hole_bytes_min, const Heap::Usage& usage);
  void Visit(Record& record);

  Store& store_;
  Schedule& schedule_;
  Heap& heap_;
  std::optional<Index::Cursor> pass_;
  std::uint64_t moved_bytes_ = 0;     // In this pass.
  std::uint64_t stubborn_bytes_ = 0;  // Holes that the last pass could do nothing about.
};

}  // namespace baton
