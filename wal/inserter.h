#pragma once

#include <atomic>
#include <limits>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/atomics.h"
#include "base/cache_line.h"
#include "base/event_count.h"
#include "base/task.h"
#include "base/wait_list.h"
#include "base/wait_stats.h"
#include "wal/format.h"

namespace baton::wal {

// Lets many threads add records to the log at once, and tells how far they have all finished.
//
// An inserter claims a slot with a lower bound of its position, reserves with one fetch_add on the
// tail, puts its exact start in the slot, copies into the ring beside the others, and frees the
// slot. The visible horizon V is the minimum of the tail, read first, and all slots: a reservation
// below that tail had its bound in a slot before, so it is either seen there or finished.
//
// The simpler design, a mutex around the tail and the copy, puts every commit's validation and
// installation behind one lock too, because V may pass a record only when those are done.
//
// Threads: any method from any thread, except CopyOut and Discard, which are the flusher's.
class Inserter {
 public:
  // One insertion under way. It holds back V, so its thread must not suspend or fail halfway.
  class Slot {
   public:
    ~Slot();
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;

    // Reserves room for a record with this much payload, and returns the record's end.
    Position Reserve(std::size_t payload_bytes);
    Position start() const { return start_; }

    // Exactly one of these must follow Reserve. A large payload is moved from.
    void Write(std::string&& payload);
    void Skip();

    // In place of all that, on a follower: its records reach the files without the ring. Nobody
    // else is inserting.
    void SkipTo(Position end);

   private:
    friend Inserter;
    Slot(Inserter& inserter, std::atomic<Position>& bound) : inserter_(inserter), bound_(bound) {}

    void Fill(RecordHeader flags, std::string&& payload);

    Inserter& inserter_;
    std::atomic<Position>& bound_;
    Position start_ = 0;
    Position end_ = 0;
  };

  // `ring_bytes` is a power of two.
  Inserter(Position start, std::size_t slots, std::size_t ring_bytes, WaitStats& stats);

  // Sleeps if every slot is taken.
  Slot Claim();

  Position tail() const { return tail_.load(); }

  // V. Never falls.
  Position Visible();

  Task<> UntilVisible(Position target, Executor& executor, WaitKind kind);

  // Blocks the thread on holders of slots. `done` is tested again after each Announce() and
  // whenever a slot is freed, and must read with sequential consistency.
  template <typename Predicate>
  void BlockUntil(WaitKind kind, Predicate done) {
    if (done()) return;
    const WaitStats::Timer timer(stats_, kind);
    if (!SpinBriefly(done)) progress_.Await(done);
  }

  // For a committer, which may not suspend: blocks the thread until V reaches `target`.
  void BlockUntilVisible(Position target);

  // Call after Reserve, once whatever others may be waiting for has been published.
  void Announce();

  // Copies the stream from `from` on, which must lie below V and not have been discarded.
  void CopyOut(Position from, std::size_t bytes, char* out);
  // Frees the ring below `end`, a record boundary.
  void Discard(Position end);

 private:
  static constexpr Position kFree = std::numeric_limits<Position>::max();

  // A record that the ring had no room for.
  struct Outsized {
    RecordHeader header;
    std::string payload;
  };

  std::atomic<Position>* TryClaim();
  void CopyIn(Position at, std::string_view bytes);
  void CopyFromRing(Position from, std::size_t bytes, char* out) const;

  // Read-mostly.
  WaitStats& stats_;
  // The log slots. Each is padded to a cache line of its own, so that threads which insert at the
  // same time never write the same line.
  std::vector<Padded<std::atomic<Position>>> slots_;
  std::vector<char> ring_;

  Padded<std::atomic<Position>> tail_;
  Padded<std::atomic<Position>> visible_;
  Padded<std::atomic<Position>> discarded_;

  // Written only when somebody has to wait.
  alignas(kCacheLineBytes) EventCount progress_;
  std::atomic<int> parked_ = 0;
  WaitList visible_waiters_{visible_, stats_};

  alignas(kCacheLineBytes) std::mutex outsized_mutex_;  // A leaf.
  std::map<Position, Outsized> outsized_;               // By end.
};

static_assert(sizeof(Padded<std::atomic<Position>>) == kCacheLineBytes &&
              alignof(Padded<std::atomic<Position>>) == kCacheLineBytes);

}  // namespace baton::wal
