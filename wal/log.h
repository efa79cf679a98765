#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

#include "base/event_count.h"
#include "base/task.h"
#include "wal/inserter.h"
#include "wal/writer.h"

namespace baton::wal {

struct LogOptions {
  std::size_t slots = 8;
  std::size_t ring_bytes = 8 * kMiB;  // A power of two. Writers wait when this much is unsynced.
  std::uint64_t segment_bytes = 16 * kMiB;
  // Cut segments are kept for reuse up to this much.
  std::uint64_t spare_bytes_max = 512 * kMiB;
  // Beyond this much uncut log, flushes slow down in proportion, so that the tier can catch up.
  std::uint64_t slowdown_bytes = kGiB;
  std::chrono::milliseconds seal_after{200};
  // Called on one of the log's threads when a write or sync fails.
  std::function<void(const Status&)> on_failure;

  Status Check() const;
};

// The write-ahead log: an inserter, and a thread that flushes whatever has become visible and then
// publishes the durable horizon D. Records that arrive during one sync share the next.
//
// To add a record: take credit, claim a slot from inserter(), reserve, write, free the slot,
// Kick().
//
// Threads:   any method, from any thread.
// Lifetime:  nobody is inserting or waiting when it is destroyed.
// Invariant: D <= V, both are record boundaries, and neither falls. After a failure D stays put.
class Log {
 public:
  // Holds back this thread's kicks until it is destroyed, so that a burst of commits is not split
  // into a sync for the first and a sync for the rest. The thread must not block on D meanwhile.
  class Plug {
   public:
    explicit Plug(Log& log) : log_(log), outer_(std::exchange(current, this)) {}
    ~Plug();
    Plug(const Plug&) = delete;
    Plug& operator=(const Plug&) = delete;

   private:
    friend Log;
    static inline thread_local Plug* current = nullptr;

    Log& log_;
    Plug* outer_;
    bool kicked_ = false;
  };

  // An essential record, such as a fence, may use the last of a full disk's room.
  enum class Priority : std::uint8_t { kOrdinary, kEssential };

  struct Stats {
    std::uint64_t syncs;
    std::uint64_t full_segment_bytes;
    std::uint64_t segments_cut;
    bool short_of_room;  // The latest attempt to make a segment failed.
  };

  // Goes on from `state`, which is what Replay found.
  static Result<std::unique_ptr<Log>> Open(const Location& location, const LogState& state,
                                           LogOptions options, WaitStats& stats);
  ~Log();  // Flushes and seals.

  // Promises room, in memory and on disk, for a record with this much payload. The caller must go
  // on to reserve exactly that without suspending. If TryTakeCredit fails, TakeCredit waits for the
  // flusher or for a new segment, and fails with UNAVAILABLE if the disk is full or the log broken.
  bool TryTakeCredit(std::size_t payload_bytes, Priority priority);
  Task<Status> TakeCredit(std::size_t payload_bytes, Priority priority, Executor& home);

  Inserter& inserter() { return inserter_; }

  // Tells the flusher that V may have moved.
  void Kick();

  Position durable() const { return durable_.load(); }

  // co_await gives false if the log has failed short of `target`.
  WaitList::Waiter UntilDurable(Position target, Executor& home) {
    stats_.CountCall(WaitKind::kSync);
    return durable_waiters_.Until(target, home, WaitKind::kSync);
  }

  // Declares that no replay will start before `applied` again.
  void Cut(Position applied) { writer_->segments().Cut(applied); }

  // Gives the disk back the spare segments that no promise needs.
  void ShedSpares();

  Stats stats() const;

 private:
  Log(std::unique_ptr<Writer> writer, LogOptions options, WaitStats& stats);

  // The spare segment bytes that the stream needs in order to reach `end`.
  std::uint64_t SpareBytesNeeded(Position end, Priority priority) const;
  bool TryPromise(std::size_t payload_bytes, Priority priority);

  void RunFlusher();
  Status FlushUntilStopped();
  void SlowDownIfTierLags(std::uint64_t flushed_bytes);

  const LogOptions options_;
  WaitStats& stats_;
  const std::unique_ptr<Writer> writer_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;

  Inserter inserter_;
  Padded<std::atomic<Position>> promised_;  // Where the tail will be once all credit is used.
  Padded<std::atomic<Position>> durable_;
  Padded<EventCount> work_;
  Padded<std::atomic<std::uint64_t>> syncs_{0};
  WaitList durable_waiters_{durable_, stats_};

  std::thread flusher_;
};

}  // namespace baton::wal
