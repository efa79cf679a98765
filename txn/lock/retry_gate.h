#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstddef>
#include <mutex>

#include "base/per_thread.h"
#include "base/task.h"
#include "base/wait_stats.h"
#include "txn/common/caller.h"
#include "txn/lock/deadlines.h"
#include "txn/lock/locker.h"
#include "txn/lock/wakeup.h"

namespace baton {

// Admission control: lets only so many retries be under way at once, and queues the rest in order.
//
// The more transactions are open, the more of them lose, and each retry takes locks that make
// others wait and lose in turn. With thousands of clients, little else would get done. Holding back
// the losers also thins out the first tries, since their clients are the ones in the queue. So the
// number of open transactions settles where few conflict, with nothing to tune, and a transaction
// that has not lost never waits here.
//
// Slow clients and the queue of one hot key must not hold up everybody else's retries. So a retry
// soon loses its place, and goes on without it, unless it waits for a lock that no earlier one here
// waits for. Many of those are the sign of a convoy, which more retries would only lengthen.
//
// Threads: any method, from any thread. Each thread has places of its own.
class RetryGate {
 private:
  struct Shard;

 public:
  static constexpr std::size_t kPlaces = 16;
  static constexpr std::chrono::milliseconds kKeptMin{20};
  static constexpr std::chrono::milliseconds kKeptMax{500};

  // A retry's place, or its wait for one.
  //
  // Threads: one at a time.
  class Pass : public boost::intrusive::list_base_hook<> {
   public:
    explicit Pass(const Locker& locker) : locker_(locker) {}
    ~Pass() { Leave(); }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    // Gives up its place, if it has one. It must not be waiting.
    void Leave();

   private:
    friend RetryGate;

    const Locker& locker_;
    Shard* shard_ = nullptr;
    Instant admitted_;
  };

  RetryGate(const Clock& clock, WaitStats& stats) : clock_(clock), stats_(stats) {}

  // Waits for a place. It cannot fail: if the caller stops, or half of `timeout` or of the caller's
  // time has gone, the retry goes on without one.
  Task<> Enter(Pass& pass, std::chrono::milliseconds timeout, const Caller& caller);

  // How many wait for a place of this thread's.
  std::ptrdiff_t waiting() const { return shards_.local().waiting.load(std::memory_order_relaxed); }

  // Frees the places and ends the waits whose time is up.
  void Tick();

 private:
  struct Waiter : boost::intrusive::list_base_hook<>, Timed {
    Waiter(Pass& for_pass, Executor& executor) : pass(for_pass), wakeup(executor) {}

    Pass& pass;
    Wakeup wakeup;
  };

  struct Shard {
    // These four under the mutex.
    void Admit(Pass& pass);
    void AdmitWaiters();
    void EvictSlow();
    void Wake(Waiter& waiter);

    std::mutex mutex;                       // Only an executor's inbox is touched under it.
    boost::intrusive::list<Pass> admitted;  // Oldest first.
    boost::intrusive::list<Waiter> waiters;
    Deadlines<Waiter> deadlines;              // Of all of those.
    std::atomic<std::ptrdiff_t> waiting = 0;  // Their number, for reading without the mutex.
    Instant now;                              // As of the last Enter or Tick.
  };

  const Clock& clock_;
  WaitStats& stats_;
  PerThread<Shard> shards_;
};

}  // namespace baton
