#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "wal/entry_index.h"
#include "wal/log.h"

namespace baton::wal {

// The side of a member's Log that consensus drives, in place of the flusher.
//
// A lone server takes records from the ring, writes them and publishes them, in one step. Here
// those are three, with the cluster in between:
//
//   the leader:   TakeRecords --> an entry --> Write --+--> once committed: Publish
//   a follower:                   an entry --> Write --+--> once committed and applied: Publish
//
// So the log's synced horizon is what has committed *and* is in this node's files. Nobody who reads
// the log, be it a watch, a checkpoint or the archive, sees an entry that may yet be superseded.
//
// Threads: any, but Write and AwaitWork from one, and the rest that is not const from one at a
//          time.
class ReplicatedLog {
 public:
  // `checkpoint` stands for the entries that the tier had at the start.
  ReplicatedLog(Log& log, EntryIndex index, EntrySummary checkpoint);

  // Taking commits. The log starts out closed to them.

  // All that is in the files has been published, or else was taken from here.
  void Open();
  // Gives where the records of those who have taken credit will end.
  Position Close();
  // The next records for which a flush is due, as an entry's payload. Empty if there are none. Once
  // the log is closed, all are due.
  std::string TakeRecords();
  // Moves the position on by an empty record, unless that would have to wait.
  bool TryAppendFence();
  Position taken() const { return taken_.load(); }
  bool has_records_due() const { return log_.flush_target_.load() > taken(); }

  // The files.

  // Sleeps until the time is up, or `has_work` holds after a request for a flush or a call of Wake.
  void AwaitWork(std::chrono::milliseconds timeout, const std::function<bool()>& has_work);
  void Wake() { log_.work_.Notify(); }
  // Has the segments kept that hold the entries after this position.
  void Hold(Position position) { log_.Hold(Segments::Holder::kFollowers, position); }
  // Whether the segments have room for this many more bytes. If not, they try to make it.
  bool MakeRoom(std::uint64_t bytes);
  // For a simulation. See Segments.
  void AwaitRest(bool retries) { writer_.segments().AwaitRest(retries); }
  // Whether somebody waits for a flush, even one of no entries.
  bool wants_flush() const { return log_.leave_segment_.load(); }
  // Stores entries in place of any after `previous`, and syncs them. None makes a seal. All up to
  // `commit` have committed. After a failure, nobody knows what the files hold.
  Status Write(LogIndex previous, std::vector<LogEntry> entries, LogIndex commit);

  // Some of the synced entries from `first` on: at least that one, and none beyond `last`. Blocks
  // on the disk. Fails with HISTORY_GONE if the log has been cut beyond it.
  Result<std::vector<LogEntry>> Read(LogIndex first, LogIndex last) const;
  // For a Cursor: visits some of the published records after `position`, and moves that on.
  Status Advance(Position& position, const RecordVisitor& visit) const;

  // Publishing.

  // For the entry that follows the last one published. Its records are installed in memory.
  void Publish(const LogEntry& entry);
  // Whether waits for what has not been published end at once, as when nobody knows if it will be.
  void SetWaitsFail(bool fail);

  // The entries in the files.

  EntryIndex CopyIndex() const;
  LogIndex base() const;  // The entries after this one can be read.
  // Where an entry ends, or the nearest that the files hold.
  Position EndOf(LogIndex index) const;
  // How far a checkpoint must come before the files may lose all the entries that they have now.
  Position NeededUntil() const;
  // For a checkpoint at `position`, where a published entry ends.
  EntrySummary SummaryAt(Position position) const;
  // It goes no further back than the tier was at the start.
  EntrySummary SummaryThrough(LogIndex index) const;

 private:
  // Adds to `entries` those of the batch at `place` that come next, and have not been superseded.
  void TakeLive(EntryBatch batch, Place place, LogIndex first, LogIndex last,
                std::vector<LogEntry>& entries) const;

  Log& log_;
  Writer& writer_;
  const EntrySummary checkpoint_;
  std::atomic<Position> taken_;

  mutable std::mutex mutex_;  // A leaf.
  EntryIndex index_;
};

}  // namespace baton::wal
