#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "replication/storage.h"
#include "txn/replica.h"

namespace baton::replication {

// Fails with CORRUPTION if its list of members is not one.
Result<Snapshot> SnapshotOf(const wal::EntrySummary& checkpoint);

// A data directory, as consensus sees it. Its segments are the log, and its tier is the snapshot.
//
// Entries never make it wait. It keeps the recent ones in memory, queues those that are to be
// written, and notes which older ones are wanted. Its owner does that I/O.
//
// Threads:   one at a time.
// Invariant: memory has every entry that has yet to be applied.
class NodeStorage final : public Storage {
 public:
  // Writes that can share a flush, as the arguments of wal::ReplicatedLog::Write.
  struct Flush {
    LogIndex previous = 0;
    std::vector<LogEntry> entries;
    LogIndex commit = 0;
    std::uint64_t bytes = 0;
    std::uint64_t last_write = 0;  // Its number, or 0 in a seal.
  };

  // `before_vote` is called before the wait for a vote's sync.
  NodeStorage(Replica& replica, std::function<void()> before_vote);

  Result<StoredState> Load() const;

  void Append(LogWrite write) override;
  std::vector<LogEntry> Read(LogIndex first, LogIndex last, std::uint64_t bytes_max) override;
  Status SaveVote(const Vote& vote) override;
  // Leaves the rest to the next opening of the directory. So it fails even if all goes well, which
  // stops consensus, and is_installed() then tells.
  Status Install(const Snapshot& snapshot) override;
  bool is_installed() const { return is_installed_; }

  // The lowest index of all that have been superseded since the last call.
  std::optional<LogIndex> TakeSuperseded() { return std::exchange(superseded_, {}); }

  bool has_writes() const { return !writes_.empty(); }
  // A seal if there are no writes. Each is written, and then given back, before the next is taken.
  Flush NextFlush(LogIndex commit) const;
  Flush Seal(LogIndex commit) const;
  void OnFlushed(LogIndex last, std::uint64_t last_write);

  const LogEntry& At(LogIndex index) const { return recent_.at(index - recent_base_ - 1).entry; }
  // Of the entries after `after`, through `through`, as far as memory has them.
  std::uint64_t BytesBetween(LogIndex after, LogIndex through) const;
  void ForgetThrough(LogIndex index);

  // The entries to read from the files, if Read has missed any.
  struct Wanted {
    LogIndex first;
    LogIndex last;
  };
  std::optional<Wanted> TakeWanted();
  bool has_wanted() const { return !wanted_.empty(); }
  void OnFetched(LogIndex first, std::vector<LogEntry> entries);
  void ForgetFetched();

 private:
  struct Recent {
    LogEntry entry;
    std::uint64_t bytes_through;  // A running total.
  };

  void Remember(LogEntry entry);
  std::uint64_t BytesThrough(LogIndex index) const;

  Replica& replica_;
  const std::function<void()> before_vote_;
  bool is_installed_ = false;
  std::optional<LogIndex> superseded_;

  LogIndex recent_base_;
  std::uint64_t bytes_through_base_ = 0;
  std::deque<Recent> recent_;  // All after the base.

  std::deque<LogWrite> writes_;
  LogIndex written_;  // The last entry in the files.

  std::map<LogIndex, LogIndex> wanted_;                // From the first to the last.
  std::map<LogIndex, std::vector<LogEntry>> fetched_;  // By the first.
};

}  // namespace baton::replication
