#pragma once

#include <map>
#include <optional>

#include "baton/status.h"
#include "replication/log_entry.h"
#include "replication/membership.h"

namespace baton::replication {

// What consensus knows of a checkpoint: the last entry that is in it, and the members as of that.
struct Snapshot {
  EntryId last;
  Membership membership;
  LogIndex membership_index = 0;  // Of the entry that brought it.

  bool operator==(const Snapshot&) const = default;
};

// A log without its data: the term of each entry, and the memberships. It grows with the number of
// terms, and not with that of entries.
//
//     base            snapshot          last
//      |  kept for      |   not in the   |
//      |  followers     |   snapshot     |
//
// Threads:   one at a time.
// Invariant: base <= snapshot <= last, and terms never fall along the log.
class LogOutline {
 public:
  // A log with no entries yet.
  explicit LogOutline(Snapshot snapshot = {});

  // Adds the entry at `index`, in place of any from there on. Fails with CORRUPTION, and changes
  // nothing, unless it can follow the one before it and lies behind the snapshot.
  Status Append(LogIndex index, const LogEntry& entry);

  // Moves the snapshot up to `through`, and the base up to `keep_after` if that is not beyond it.
  void Compact(LogIndex through, LogIndex keep_after);

  // The entries after this one can be read.
  EntryId base() const { return *IdOf(base_); }
  const Snapshot& snapshot() const { return snapshot_; }
  EntryId last() const { return *IdOf(last_); }
  // Nothing outside base to last.
  std::optional<EntryId> IdOf(LogIndex index) const;

  // The last index of an earlier term than that entry's, or else the base.
  LogIndex BeforeTermOf(LogIndex index) const;

  // The one in force, which may not have committed.
  const Membership& membership() const { return memberships_.rbegin()->second; }
  LogIndex membership_index() const { return memberships_.rbegin()->first; }
  // By index, from the snapshot's on.
  const std::map<LogIndex, Membership>& memberships() const { return memberships_; }
  // What a checkpoint through `index` stands for. That lies from the snapshot to last.
  Snapshot SnapshotAt(LogIndex index) const;

 private:
  Snapshot snapshot_;
  LogIndex base_;
  LogIndex last_;
  std::map<LogIndex, Term> terms_;  // By where each begins.
  std::map<LogIndex, Membership> memberships_;
};

}  // namespace baton::replication
