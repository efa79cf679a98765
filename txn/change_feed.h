#pragma once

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
#include "txn/range_index.h"
#include "wal/log.h"

namespace baton {

// A synced commit record that touches a subscriber's range. Subscribers share the bytes.
struct SharedCommit {
  Position position;
  std::shared_ptr<const std::string> record;
};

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

  // `queue_bytes_max` is told how many subscribers there are.
  using QueueBound = std::function<std::uint64_t(std::size_t subscribers)>;
  ChangeFeed(wal::Log& log, const Clock& clock, QueueBound queue_bytes_max);
  ~ChangeFeed();

  // Any thread.
  Executor& thread() { return thread_; }
  Executor& history_thread() { return history_thread_; }  // For reading the files.
  std::size_t subscriber_count() const;

  void Add(Subscriber& subscriber);
  void Remove(Subscriber& subscriber);
  static void Wake(Subscriber& subscriber);

  Position position() const { return dispatched_; }

 private:
  void OnSynced(Position from, Position to, const wal::Writer::Source& copy) override;
  Detached DispatchPending();
  // Returns whether anybody's range was touched.
  bool Dispatch(const wal::Stretch& stretch);
  void Enqueue(Subscriber& subscriber, const SharedCommit& commit) const;
  void WakeThoseDue();

  wal::Log& log_;
  const Clock& clock_;
  const QueueBound queue_bytes_max_;

  mutable std::mutex mutex_;  // A leaf. Guards what the flusher sees.
  wal::Stretch pending_;
  bool dispatching_ = false;
  std::size_t subscriber_count_ = 0;

  Position dispatched_ = 0;
  std::unordered_set<Subscriber*> subscribers_;
  std::optional<RangeIndex<Subscriber>> index_;  // Built when it is needed.

  BackgroundThread history_thread_{"baton-history"};
  BackgroundThread thread_{"baton-feed"};
};

}  // namespace baton
