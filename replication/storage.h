#pragma once

#include <cstdint>
#include <vector>

#include "baton/status.h"
#include "replication/log_entry.h"
#include "replication/log_outline.h"
#include "replication/membership.h"

namespace baton::replication {

// The latest term that a node has seen, and whom it chose in that.
struct Vote {
  Term term = 0;
  MemberId candidate = 0;

  bool operator==(const Vote&) const = default;
};

// What a node's disk holds when it starts, all of it synced. The default is that of a node which
// has yet to be added to a cluster.
struct StoredState {
  Vote vote;
  LogOutline log;
};

// Entries for the log, in place of any that it has from `first` on.
struct LogWrite {
  std::uint64_t number = 0;  // Rises from 1 with each write since the start.
  LogIndex first = 0;
  std::vector<LogEntry> entries;
};

// What consensus needs of a node's disk.
//
// Threads: called by the one that runs Raft, which it must not call back.
class Storage {
 public:
  // Starts a write and does not wait. Writes reach the disk in order, and a crash may keep any
  // prefix of their entries. The owner reports their syncs to Raft::OnSynced.
  virtual void Append(LogWrite write) = 0;

  // Entries from `first` on, synced or not: none beyond `last`, and no more once they have
  // `bytes_max`. Rather than wait for the disk it gives fewer, or none, and the owner calls
  // Raft::OnEntriesRead when it has them.
  virtual std::vector<LogEntry> Read(LogIndex first, LogIndex last, std::uint64_t bytes_max) = 0;

  // These two are rare, and block until the change is durable. A failure stops the node.
  virtual Status SaveVote(const Vote& vote) = 0;
  // Replaces the data with the checkpoint that has arrived, and drops the whole log with any writes
  // that are under way. A crash leaves all of that or none.
  virtual Status Install(const Snapshot& snapshot) = 0;

 protected:
  ~Storage() = default;
};

}  // namespace baton::replication
