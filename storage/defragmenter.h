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

  // Whether a pass is under way, or there are holes enough for one.
  bool HasWork(const Heap::Usage& usage) const;
  // Does some milliseconds of it, if so.
  void Step();

 private:
  void Visit(Record& record);

  Store& store_;
  Schedule& schedule_;
  Heap& heap_;
  std::optional<Index::Cursor> pass_;
  std::uint64_t moved_bytes_ = 0;     // In this pass.
  std::uint64_t stubborn_bytes_ = 0;  // Holes that the last pass could do nothing about.
};

}  // namespace baton
