#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "baton/status.h"
#include "wal/entry_index.h"

namespace baton::wal {

// What a member's files hold, as a start finds them.
struct StoredEntries {
  EntryIndex index;
  LogIndex commit = 0;  // As far as the files say. The cluster may have come further.
  // The entries after that. Any of them may have been acknowledged, and any may yet be superseded.
  std::deque<LogEntry> in_doubt;
  // What to report if anything is needed from before the index's base.
  Status gap;
};

// Follows a member's flushes in the order of the files, and gives out each entry once a flush says
// that it has committed. Until then a later flush may supersede it.
//
// Threads: one at a time.
class EntryReplay {
 public:
  using Visitor = std::function<Status(const LogEntry& entry, Position start)>;

  // Whether a flush is missing before this one, or this is the first.
  bool Breaks(const EntryBatch& batch) const;
  // For a batch that does: forgets all that came before. `gap` says what is missing.
  void Restart(const EntryBatch& batch, Status gap);
  Status Add(const EntryBatch& batch, Place place, const Visitor& committed);

  // Nothing until the first flush.
  std::optional<StoredEntries>& stored() { return stored_; }

 private:
  std::optional<StoredEntries> stored_;
};

}  // namespace baton::wal
