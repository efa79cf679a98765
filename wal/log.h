#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "base/durable_horizon.h"
#include "base/event_count.h"
#include "base/task.h"
#include "wal/inserter.h"
#include "wal/writer.h"

namespace baton::wal {

class ReplicatedLog;

// What D, the horizon that replies wait for, stands for.
enum class Durability : std::uint8_t {
  kSync,   // Synced.
  kAsync,  // Visible. The flusher syncs a moment later.
  kNone,   // Visible. There are no files.
};

struct LogOptions {
  Durability durability = Durability::kSync;
  std::size_t slots = 8;
  std::size_t ring_bytes = 8 * kMiB;  // A power of two. Writers wait when this much is unsynced.
  std::uint64_t segment_bytes = 16 * kMiB;
  // Cut segments are kept for reuse up to this much.
  std::uint64_t spare_bytes_max = 512 * kMiB;
  // Beyond this much log that the tier lacks, flushes slow down with the square of the excess, so
  // that the tier can catch up.
  std::uint64_t slowdown_bytes = kGiB;
  std::chrono::milliseconds seal_after{200};
  // Called on one of the log's threads when a write or sync fails.
  std::function<void(const Status&)> on_failure;

  // Called before this run writes anything, and again until it succeeds. Meanwhile the log behaves
  // as on a full disk.
  std::function<Status()> before_writing;

  Status Check() const;
};

// The write-ahead log: an inserter, and a thread that flushes whatever has become visible and then
// publishes the synced horizon S. Records that arrive during one sync share the next.
//
// It also advances the DurableHorizon that it is given: to S, or to V if the options ask for less
// durability. A commit waits for that horizon before it is acknowledged, and not for S.
//
// In a cluster it has no such thread. Consensus drives it through a ReplicatedLog, and it takes
// records only while its node leads.
//
// To add a record: take credit, claim a slot from inserter(), reserve, write, free the slot, and
// call RequestFlush() or RequestFlushSoon().
//
// Threads:   any method, from any thread.
// Lifetime:  nobody is inserting or waiting when it is destroyed.
// Invariant: S <= V and D <= V. All are record boundaries, and none falls. S stops at a failure.
class Log {
 public:
  // Holds back this thread's requests for a flush until it is destroyed, so that a burst of commits
  // is not split between two syncs. Its replies would be split too, and the next requests after
  // them, until each message carried only a few. The thread must not block on D meanwhile.
  class FlushBatchScope {
   public:
    explicit FlushBatchScope(Log& log) : log_(log), outer_(std::exchange(current, this)) {}
    ~FlushBatchScope();
    FlushBatchScope(const FlushBatchScope&) = delete;
    FlushBatchScope& operator=(const FlushBatchScope&) = delete;

   private:
    friend Log;
    static inline thread_local FlushBatchScope* current = nullptr;

    Log& log_;
    FlushBatchScope* outer_;
    bool requested_ = false;
  };

  // Told of each flush once it is synced, on the flusher's thread, which it must not hold up.
  class Listener {
   public:
    // `copy` may be called, during this call, for the stream between the two. They are equal where
    // the position has jumped.
    virtual void OnSynced(Position from, Position to, const Writer::Source& copy) = 0;

   protected:
    ~Listener() = default;
  };

  // Who may use the last of a full disk's room. Expiry cannot use up what fences need.
  enum class Priority : std::uint8_t { kOrdinary, kExpiry, kEssential };

  struct Stats {
    std::uint64_t syncs;
    std::uint64_t full_segment_bytes;
    std::uint64_t unapplied_bytes;  // Of those, what a replay needs.
    std::uint64_t segments_cut;
    bool short_of_room;  // The latest attempt to make a segment, or to write, found no room.
    bool awaits_cut;     // It would have to take the room that a checkpoint needs.
  };

  // Goes on from `state`, which is what Replay found.
  static Result<std::unique_ptr<Log>> Open(const Location& location, const LogState& state,
                                           LogOptions options, DurableHorizon& durable,
                                           WaitStats& stats);
  // For a member of the cluster with that id. `checkpoint` is the tier's.
  static Result<std::unique_ptr<Log>> OpenReplicated(const Location& location,
                                                     const LogState& state, EntrySummary checkpoint,
                                                     std::uint64_t cluster, LogOptions options,
                                                     DurableHorizon& durable, WaitStats& stats);
  // For Durability::kNone.
  static std::unique_ptr<Log> OpenInMemory(Position start, LogOptions options,
                                           DurableHorizon& durable, WaitStats& stats);
  ~Log();  // Flushes and seals.

  // Takes *credit*: a promise of room, in memory and on disk, for a record with this much payload.
  // The caller must go on to reserve exactly that without suspending. If TryTakeCredit fails,
  // TakeCredit waits for the flusher or for a new segment, and fails with UNAVAILABLE if the disk
  // is full, the log is broken or the node does not lead.
  bool TryTakeCredit(std::size_t payload_bytes, Priority priority);
  Task<Status> TakeCredit(std::size_t payload_bytes, Priority priority, Executor& executor);

  Inserter& inserter() { return inserter_; }

  // Both tell the flusher that V may have moved. The second lets it wait a moment for more commits,
  // unless somebody calls the first.
  void RequestFlush();
  void RequestFlushSoon();

  // S. What outlives the process, such as a checkpoint or a backup, waits for this and not for D.
  Position synced() const { return synced_.load(); }
  // Both fail with UNAVAILABLE if the log fails short of `target`.
  Task<Status> AwaitSynced(Position target, Executor& executor);
  Status BlockUntilSynced(Position target);  // For a background thread.

  // Null for none. Once this returns, the listener before is no longer being called.
  void SetListener(Listener* listener);

  // The files hold every record after this.
  Position earliest() const {
    return writer_ && !lost() ? writer_->segments().earliest() : synced();
  }
  // Fails with HISTORY_GONE if they may not hold those after `position`.
  Status CheckRetained(Position position) const;
  // Names this log as this run continues it. No other directory, and no copy of this one, has it.
  // The members of a cluster share one.
  std::uint64_t history() const { return history_; }
  // Fails with HISTORY_GONE unless this log has what `history` had up to `position`.
  Status CheckHistory(std::uint64_t history, Position position) const;
  // For a position in the gap that a restart has left: where the gap begins. Otherwise `position`.
  Position BeforeGap(Position position) const;
  // For LogState::runs after a restart, once the log has been cut at `applied`. It leaves out the
  // runs that no position from `floor` on can be of.
  std::map<RunId, Position> RunsBetween(Position floor, Position applied) const;
  // Where the last run's records end.
  Position recovered() const { return recovered_; }
  // Why writes are refused for now or for good, if they are, apart from a lack of segments.
  Status refusal() const;
  bool lost() const { return state_.load() == State::kLost; }

  // Null on a lone server.
  ReplicatedLog* replicated() const { return replicated_.get(); }
  // For a stop: from now on, a flush that finds no room fails instead of waiting for it.
  void StopWaitingForRoom() { waits_for_room_ = false; }

  // Null if there are no files, and then the methods from here to AwaitSegmentsGone must not be
  // called.
  const Writer* writer() const { return writer_.get(); }

  // Where a Cursor ends. That is S, or a moment ahead of it, unless writes are refused.
  Position stored() const { return replicated_ ? synced() : writer_->tip().position; }

  // For when the files have gone from under it. It refuses ordinary records from then on, and takes
  // the rest without storing them, so that reads and a backup can still get the data out.
  void Lose(const Status& cause);
  // Calls Lose if a segment is missing.
  void CheckFiles();

  // Declares that no replay will start before `applied` again.
  void Cut(Position applied) { writer_->segments().Cut(applied); }
  // Keeps the records after `position` all the same.
  void Hold(Segments::Holder holder, Position position) {
    writer_->segments().Hold(holder, position);
  }

  void SetReserve(std::optional<Segments::Reserve> reserve) {
    writer_->segments().SetReserve(reserve);
  }
  void AwaitReserve() { writer_->segments().AwaitReserve(); }

  // Gives the disk back the spare segments that no promise needs.
  void ShedSpares();

  // To erase what the log has ever held: call the first, cut the log at D, and call the second with
  // the first's result. The first moves on to a segment that has never been used, and has all the
  // others deleted once they are cut. Both block, and fail if the disk does.
  Result<std::uint64_t> LeaveSegments(const std::stop_token& stop);
  Status AwaitSegmentsGone(std::uint64_t last, const std::stop_token& stop) const;

  Stats stats() const;

 private:
  friend ReplicatedLog;

  enum class State : std::uint8_t { kWriting, kOutOfRoom, kLost, kFailed };

  // In `credited_end_`, while the node does not lead. So one step both ends the giving of credit
  // and tells how much has been given.
  static constexpr Position kClosed = Position{1} << 63;

  Log(std::unique_ptr<Writer> writer, const LogState& state, const Status& resumed,
      std::uint64_t data_id, LogOptions options, DurableHorizon& durable, WaitStats& stats);

  // kLost and kFailed are final.
  void Enter(State state, Status refusal);
  bool Admits(Priority priority) const;

  // The spare segment bytes that the stream needs in order to reach `end`.
  std::uint64_t SpareBytesNeeded(Position end, Priority priority) const;
  bool TryGrantCredit(std::size_t payload_bytes, Priority priority);

  // Polls until `done`, unless the files fail first or it takes unreasonably long.
  Status AwaitFiles(const std::stop_token& stop, const std::function<bool()>& done) const;
  // Whether the flusher should leave its segment now.
  bool TakeRequestToLeave();

  void NoteEndOfRun(RunId run, Position end);

  void RunFlusher();
  Status FlushUntilStopped();
  // Without a timeout, it returns only once `is_urgent` holds.
  void AwaitWork(std::optional<std::chrono::milliseconds> timeout,
                 const std::function<bool()>& is_urgent);
  bool AwaitRoom(const Status& cause);
  // Runs a write of the writer's, which waits for room if it must.
  Status WriteToFiles(const std::function<Status(const Writer::AwaitRoom&)>& write);
  void Publish(Position from, Position to, const Writer::Source& source);
  void Throttle(std::uint64_t flushed_bytes) const;

  const LogOptions options_;
  DurableHorizon& durable_;
  WaitStats& stats_;
  const std::unique_ptr<Writer> writer_;
  const Position recovered_;
  const std::uint64_t data_id_;  // The directory's id, or the cluster's.
  const std::uint64_t history_;
  mutable std::mutex runs_mutex_;  // A leaf.
  // In a cluster, each term ends the run before it, and lends that its number.
  std::map<RunId, Position> earlier_runs_;
  std::atomic<State> state_;
  mutable std::mutex refusal_mutex_;  // A leaf. Held to change the state.
  Status refusal_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> waits_for_room_ = true;
  std::atomic<bool> leave_segment_ = false;

  Inserter inserter_;
  Padded<std::atomic<Position>> credited_end_;  // Where the tail will be once all credit is used.
  Padded<std::atomic<Position>> flush_target_;  // V when a flush last fell due.
  Padded<std::atomic<bool>> flush_soon_{false};
  Padded<std::atomic<Position>> synced_;
  Padded<EventCount> work_;
  Padded<std::atomic<std::uint64_t>> syncs_{0};
  WaitList synced_waiters_{synced_, stats_};

  std::mutex listener_mutex_;  // Taken before the listener's own locks.
  Listener* listener_ = nullptr;

  // One or the other.
  std::unique_ptr<ReplicatedLog> replicated_;
  std::thread flusher_;
};

}  // namespace baton::wal
