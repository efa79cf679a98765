#pragma once

#include <deque>
#include <map>

#include "wal/entry.h"
#include "wal/flush_assembler.h"

namespace baton::wal {

// Which entries a member's files hold, and where. The files also hold entries that have been
// superseded, and this is what tells those from the live ones.
//
// Threads:   one at a time.
// Invariant: it has every entry after base(), through last().
class EntryIndex {
 public:
  // One with no entries, after one that ends at `end`.
  explicit EntryIndex(EntryId base = {}, Position end = 0)
      : base_(base), slots_{{end, base.term}} {}

  // Whether it has the entry that the batch follows.
  bool Reaches(const EntryBatch& batch) const;
  // For a batch that it reaches, whose flush begins at `place`.
  void Add(const EntryBatch& batch, Place place);
  // Forgets the entries that the files need no longer hold once they are cut at `position`.
  void DropThrough(Position position);

  EntryId base() const { return base_; }
  EntryId last() const { return IdOf(base_.index + slots_.size() - 1); }

  // These take an index from the base to the last, and PlaceOf one after the base.
  EntryId IdOf(LogIndex index) const { return {index, SlotOf(index).term}; }
  Position EndOf(LogIndex index) const { return SlotOf(index).end; }
  Place PlaceOf(LogIndex index) const { return SlotOf(index).place; }
  // How far a checkpoint must have come before the files may lose this entry. One that covers no
  // position is not in a checkpoint that ends where it lies.
  Position NeededUntil(LogIndex index) const;

  // The first, from the base on, that ends at `position` or later. One beyond the last if none.
  LogIndex FirstReaching(Position position) const;

  // The entry without its records. Others have their payload, even before the base.
  LogEntry Outline(LogIndex index) const;
  // Moves a summary on through `index`. It has all that this has never held.
  void Summarize(LogIndex index, EntrySummary& summary) const;

 private:
  struct Slot {
    Position end;
    Term term;
    Place place;
  };

  const Slot& SlotOf(LogIndex index) const;

  EntryId base_;
  std::deque<Slot> slots_;                 // From the base on.
  std::map<LogIndex, LogEntry> not_data_;  // There are few: only elections and operators add any.
};

}  // namespace baton::wal
