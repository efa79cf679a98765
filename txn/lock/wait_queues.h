#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/counters.h"
#include "base/wait_stats.h"
#include "baton/status.h"
#include "txn/lock/deadlines.h"
#include "txn/lock/grant_order.h"
#include "txn/lock/hot_keys.h"
#include "txn/lock/locker.h"
#include "txn/lock/wakeup.h"

namespace baton {

// A place in a lock's queue. It lives in the waiting coroutine's frame.
struct LockWait : boost::intrusive::list_base_hook<>, Timed {
  LockWait(Locker& waiter, Executor& executor) : locker(waiter), wakeup(executor) {}

  Locker& locker;
  Wakeup wakeup;
  Record* record = nullptr;
  bool may_resume_inline = false;
  bool will_stay = true;  // False if it has come only to learn who the holder is.
  Instant since;
  int overtaken = 0;
  Status outcome;
};

// A contended lock, for people.
struct LockReport {
  struct Waiter {
    TransactionId id;
    Instant since;
  };

  KeySpace space;
  std::string key;
  TransactionId holder;
  Instant holder_born;
  std::size_t queue_length = 0;
  std::vector<Waiter> waiters;  // The first few.
};

enum class LockEvent : std::uint8_t {
  kWaiters,         // Now.
  kHandoffs,        // Locks passed straight to a waiter.
  kWakeups,         // Waits ended, for any reason.
  kWaitersVisited,  // In choosing successors.
  kDeadlocks,
  kTimeouts,
  kCount,
};

// Whether a lock's next holder may run at once in the thread that releases it. See Wakeup.
enum class ResumeInline : bool { kNo, kYes };

// The queue of each lock that is waited for, and the lock handoff.
//
// A release of a lock with a queue writes the successor straight into the lock's word. So the lock
// is never free for a newcomer to take, exactly one waiter wakes, and nobody queues twice. Waking
// all the waiters to race for it would make each commit cost more as the queue grew.
//
// Threads:   any method, from any thread.
// Invariant: while a word's queued bit is set, it changes only under its shard's mutex. So whoever
//            holds that mutex may look at the holder, and decides alone whether a wait ends
//            granted.
// Locks:     shards in index order. Nothing else is taken under them.
class WaitQueues {
 public:
  // How many waiters a grant considers, and how often one may be passed over.
  static constexpr int kGrantWindow = 8;
  static constexpr int kOvertakesMax = 4;

  WaitQueues(const Clock& clock, WaitStats& stats, GrantOrder order)
      : clock_(clock), stats_(stats), order_(order) {}

  // Returns false if the lock turns out not to be held.
  bool Enqueue(LockWait& wait);
  // Ends the wait with a failure, unless it has ended.
  void Abandon(LockWait& wait, Code code, std::string_view how);

  // For the holder of a lock whose queued bit was set: gives it to one waiter, and wakes that.
  void HandOff(Record& record, ResumeInline resume_inline);

  // Fails the waits whose time is up.
  void Tick();

  std::vector<LockReport> ListContended(std::size_t waiters_max) const;
  std::vector<HotKey> ListHottest(std::size_t count) const;
  Counters<LockEvent>& events() { return events_; }
  const Counters<LockEvent>& events() const { return events_; }

 private:
  friend class DeadlockDetector;

  using Queue = boost::intrusive::list<LockWait>;

  struct Shard {
    mutable std::mutex mutex;
    std::unordered_map<Record*, Queue> queues;  // None is empty.
    Deadlines<LockWait> deadlines;              // Of all in those.
    HotKeys hot_keys;
  };

  Shard& ShardOf(const Record* record);

  // These three under the shard's mutex. Whoever unlinks a wait fires its wake-up afterwards.
  static Status NotGranted(Code code, std::string_view how, const Record& record);
  void Unlink(Shard& shard, LockWait& wait);
  LockWait& ChooseSuccessor(Queue& queue);

  const Clock& clock_;
  WaitStats& stats_;
  const GrantOrder order_;
  Counters<LockEvent> events_;
  std::array<Padded<Shard>, 61> shards_;  // A prime, since records' addresses are regular.
};

}  // namespace baton
