#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/wait_list.h"
#include "base/wait_stats.h"
#include "wal/reader.h"

namespace baton::wal {

// The segment files other than the one being written: full ones until the log is cut, and spares.
//
// Its thread makes spares ahead of need, by renaming cut segments or else by writing zeros. A flush
// then overwrites blocks that exist, so its sync touches no metadata and cannot find the disk full.
//
// Threads:   any method, from any thread.
// Invariant: the segment numbers on disk are consecutive, after a crash at any point too.
class Segments {
 public:
  struct Options {
    std::uint64_t segment_bytes;
    std::uint64_t spare_bytes_max;  // Cut segments beyond this are deleted instead of kept.
    // Called if the directory cannot be synced. No segment is made or cut after that.
    std::function<void(const Status&)> on_failure;
  };

  Segments(Location log, Options options, Position earliest, std::uint64_t next_number,
           std::deque<Segment> full, std::deque<Segment> spares, WaitStats& stats);
  ~Segments();

  // Both block while there is no spare, and fail if none can be made.
  Status AwaitSpare();
  Result<Segment> TakeSpare();

  // For the writer, which now has this one open.
  void NoteOpened(const Segment& segment);

  // Makes room on the disk for a checkpoint that has failed: deletes the spares beyond this many
  // bytes and the usual few.
  void Shed(std::uint64_t keep_bytes);

  // What checkpoints need of the disk: `bytes`, and as much again as the log has, up to
  // `log_bytes_max`. Rather than use that, the log waits to be cut.
  struct Reserve {
    std::uint64_t bytes;
    std::uint64_t log_bytes_max;
  };
  void SetReserve(std::optional<Reserve> reserve);
  bool awaits_cut() const { return awaits_cut_.load(); }
  // Blocks while the disk lacks the reserve, and segments that have been cut are still on it.
  void AwaitReserve();

  // For a segment that cannot be read: it is deleted once it is cut, and not used again.
  void NeverReuseThrough(std::uint64_t number);
  // Likewise for all that exist or are being made, since spares still hold old frames. Gives the
  // highest number of those.
  std::uint64_t NeverReuseAny();
  // Whether the disk may still have a full segment with this number or a lower one.
  bool HasFullThrough(std::uint64_t number) const;

  // Fails if a segment that a replay or the writer needs has been removed, cut short or replaced.
  // A spare is made again, and the log is cut behind any other. Blocks on the disk.
  Status CheckPresent();

  // Hands back a segment whose frames are all synced, as is a frame in a later one.
  void Retire(const Segment& segment);

  // Lets go of the segments that a replay from `applied` does not need.
  void Cut(Position applied);

  // Keeps the records after `position` whatever Cut says. Each call replaces that holder's last.
  enum class Holder : std::uint8_t { kArchive, kFollowers };
  void Hold(Holder holder, Position position);

  // For a log that has been truncated: no full segment is needed by a replay from `position`.
  void NeedNoneBeyond(Position position);

  // Every record after this is still in the files. It rises before a segment goes.
  Position earliest() const { return earliest_.load(); }
  // The full segment in which to start looking for the records after `position`, if any.
  std::optional<std::uint64_t> FirstNeededAfter(Position position) const;

  std::uint64_t spare_bytes() const { return spare_bytes_.load(); }
  std::uint64_t full_bytes() const { return full_bytes_.load(); }
  // Of the full segments that a replay needs.
  std::uint64_t unapplied_bytes() const { return unapplied_bytes_.load(); }
  std::uint64_t cut_count() const { return cut_count_.load(); }

  // Asks for this many spare bytes. co_await ends after the next attempt to provide them.
  WaitList::Waiter Demand(std::uint64_t bytes, Executor& executor);
  void Demand(std::uint64_t bytes);
  // Blocks until its thread has nothing to do, or has failed at it. If it had failed already, it
  // tries once more only if it `retries`. For a simulation.
  void AwaitRest(bool retries);

  // Why the latest attempt failed, if it did. Attempts go on by themselves.
  Status failure() const;

 private:
  void Run();
  void CountUnapplied();
  bool HasCutSegment() const;
  bool WantsSpare() const;
  bool HasSpareToShed() const;
  Status AwaitSpare(std::unique_lock<std::mutex>& lock);
  // These release the lock while they work.
  Status RemoveLastSpare(std::unique_lock<std::mutex>& lock);
  Status MakeSpare(std::unique_lock<std::mutex>& lock);
  bool WouldUseReserve(std::uint64_t more_bytes, std::unique_lock<std::mutex>& lock);
  Status Recycle(std::unique_lock<std::mutex>& lock);
  Status Allocate(std::unique_lock<std::mutex>& lock);
  Status WriteZeros(const Path& path) const;
  Status Publish(std::unique_lock<std::mutex>& lock);

  const Location log_;
  const Options options_;

  std::atomic<std::uint64_t> spare_bytes_ = 0;
  std::atomic<std::uint64_t> full_bytes_ = 0;
  std::atomic<std::uint64_t> unapplied_bytes_ = 0;
  std::atomic<Position> earliest_;
  std::atomic<std::uint64_t> cut_count_ = 0;
  std::atomic<bool> awaits_cut_ = false;
  std::atomic<std::uint64_t> attempts_ = 0;
  WaitList attempt_waiters_;

  mutable std::mutex mutex_;  // Taken before the wait list's locks.
  std::condition_variable changed_;
  std::deque<Segment> full_;
  std::deque<Segment> spares_;
  Segment current_;                     // The writer's.
  std::uint64_t current_identity_ = 0;  // Once that is open.
  std::uint64_t next_number_;
  std::uint64_t gone_through_ = 0;     // These numbers are no longer on disk, or about to go.
  std::uint64_t spoiled_through_ = 0;  // These must go, whatever would keep them.
  std::uint64_t unsound_through_ = 0;  // These are not used again.
  std::optional<std::uint64_t> spoiled_spare_;
  std::uint64_t spares_removed_ = 0;
  std::optional<Reserve> reserve_;
  bool checkpoints_fail_ = false;
  // A rename or removal is done, and the next must wait until the directory has been synced.
  bool directory_dirty_ = false;
  std::optional<Segment> unpublished_;  // The spare that it made.
  Position applied_ = 0;
  std::array<Position, 2> held_ = {UINT64_MAX, UINT64_MAX};  // By Holder.
  std::uint64_t demanded_bytes_ = 0;
  std::optional<std::uint64_t> shed_to_bytes_;
  Status failure_;
  bool broken_ = false;
  bool resting_ = false;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace baton::wal
