#pragma once

#include <atomic>
#include <coroutine>
#include <mutex>
#include <optional>
#include <vector>

#include "base/executor.h"
#include "base/per_thread.h"
#include "base/wait_stats.h"
#include "baton/types.h"

namespace baton {

// Coroutines that wait for a rising number, such as the durable horizon, to reach their targets.
//
// Threads:   any method, from any thread.
// Invariant: a waiter flags its shard and then tests the horizon, under the shard's lock. Wake
//            looks at the flags after the horizon has risen, so none is missed.
class WaitList {
 public:
  // co_await gives true once the horizon has reached the target, and false if it never will. If it
  // has to suspend, it resumes on `executor`.
  class Waiter {
   public:
    Waiter(WaitList& list, Position target, Executor& executor, std::optional<WaitKind> kind)
        : list_(list), target_(target), executor_(executor), kind_(kind) {}

    bool await_ready() const { return reached(); }
    bool await_suspend(std::coroutine_handle<> handle);
    bool await_resume() const { return reached(); }

   private:
    friend WaitList;

    bool reached() const { return list_.horizon_.load() >= target_; }

    WaitList& list_;
    Position target_;
    Executor& executor_;
    std::optional<WaitKind> kind_;
    WaitStats::Stopwatch::time_point since_;
    Continuation continuation_;
  };

  WaitList(const std::atomic<Position>& horizon, WaitStats& stats)
      : horizon_(horizon), stats_(stats) {}

  // A wait without a kind stays out of the statistics.
  Waiter Until(Position target, Executor& executor, std::optional<WaitKind> kind) {
    return {*this, target, executor, kind};
  }

  // Call after raising the horizon. Wakes each executor once, however many of its coroutines are
  // due.
  void Wake();

  // Ends every wait that is short of the horizon, until Reopen.
  void Close();
  void Reopen() { closed_.store(false); }
  bool closed() const { return closed_.load(); }

 private:
  struct Shard {
    std::mutex mutex;  // A leaf.
    std::vector<Waiter*> waiters;
    std::atomic<bool> occupied = false;
  };

  const std::atomic<Position>& horizon_;
  WaitStats& stats_;
  std::atomic<bool> closed_ = false;
  PerThread<Shard> shards_;
};

}  // namespace baton
