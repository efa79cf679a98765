#pragma once

#include <atomic>
#include <coroutine>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>

#include "base/background_thread.h"
#include "base/clock.h"
#include "base/task.h"
#include "txn/common/range_index.h"
#include "txn/history/change_reader.h"
#include "wal/log.h"

namespace baton {

// Hands the log's records to those whose ranges they touch, as they are synced.
//
// All that a commit pays is the flusher's one copy of each flush, and only while somebody listens.
// A subscriber that falls behind loses its queue and reads that part from the files instead, so it
// costs bounded memory and holds up nobody.
//
// Threads:  thread(), except where noted.
// Lifetime: outlived by the log. Every subscriber has been removed, or is on its way here for that.
class ChangeFeed final : private wal::Log::Listener {
 public:
  struct Subscriber {
    KeyRange range;
    // The queue has each matching commit after `live_after`, through the feed's position().
    Position live_after = 0;
    std::deque<SharedCommit> queue;
    std::uint64_t queue_bytes = 0;
    // Resumed when the queue or `live_after` changes, and at `wake_at`.
    std::coroutine_handle<> sleeper;
    Instant wake_at;
  };

  // `budget_bytes` gives what all subscribers together may hold.
  ChangeFeed(wal::Log& log, const Clock& clock, std::uint64_t queue_bytes_max,
             std::function<std::uint64_t()> budget_bytes);
  ~ChangeFeed();

  // Any thread.
  Executor& thread() { return thread_; }
  std::size_t subscriber_count() const;

  void Add(Subscriber& subscriber);
  void Remove(Subscriber& subscriber);
  static void Wake(Subscriber& subscriber);

  std::uint64_t share_bytes() const { return budget_bytes_() / (subscribers_.size() + 1); }
  Position position() const { return dispatched_; }

 private:
  void OnSynced(Position from, Position to, const wal::Writer::Source& copy) override;
  Detached DispatchPending();
  // Returns whether anybody's range was touched.
  bool Dispatch(const wal::LogChunk& chunk);
  // Null if it is large, and slow subscribers hold too many of those already.
  std::shared_ptr<const std::string> Share(std::string_view record) const;
  void Enqueue(Subscriber& subscriber, const SharedCommit& commit) const;
  void WakeThoseDue();

  wal::Log& log_;
  const Clock& clock_;
  const std::uint64_t queue_bytes_max_;
  const std::function<std::uint64_t()> budget_bytes_;
  // Of the large records that are shared. Those may outlive the feed.
  const std::shared_ptr<std::atomic<std::uint64_t>> large_bytes_ =
      std::make_shared<std::atomic<std::uint64_t>>();

  mutable std::mutex mutex_;  // A leaf. Guards what the flusher sees.
  wal::LogChunk pending_;
  bool dispatching_ = false;
  std::size_t subscriber_count_ = 0;

  Position dispatched_ = 0;
  std::unordered_set<Subscriber*> subscribers_;
  std::optional<RangeIndex<Subscriber>> index_;  // Built when it is needed.

  BackgroundThread thread_{"baton-feed"};
};

}  // namespace baton
