#pragma once

#include <atomic>
#include <coroutine>
#include <cstdint>

#include "base/executor.h"

namespace baton {

// Ends one coroutine's wait, whether or not that has got round to suspending yet.
//
// Threads:  one Fire or FireInline, from any thread.
// Lifetime: the waiter may destroy it as soon as either has begun.
class Wakeup {
 public:
  struct Awaiter {
    bool await_ready() const { return wakeup->state_.load() == State::kFired; }
    bool await_suspend(std::coroutine_handle<> handle) const {
      wakeup->continuation_.handle = handle;
      return wakeup->state_.exchange(State::kSuspended) != State::kFired;
    }
    void await_resume() const {}

    Wakeup* wakeup;
  };

  explicit Wakeup(Executor& executor) : executor_(executor) {}

  Awaiter Wait() { return {this}; }

  // The waiter goes on in its own executor.
  void Fire() {
    if (state_.exchange(State::kFired) == State::kSuspended) executor_.Post(continuation_);
  }

  // The waiter goes on in this thread's next RunInlineWakeups(), which the caller must see to.
  //
  // A hot lock is held for less time than it takes to wake another thread. If each holder had to be
  // sent to its own thread first, the lock would spend its life in transit.
  void FireInline();

 private:
  enum class State : std::uint8_t { kPending, kSuspended, kFired };

  Executor& executor_;
  std::atomic<State> state_ = State::kPending;
  Continuation continuation_;
};

// Resumes the coroutines handed to this thread, and those that they hand on, from a loop. Does
// nothing inside that loop, so a queue of any length takes one stack frame.
void RunInlineWakeups();

// co_await: ends a request that may have been resumed inline. The caller's own code then runs
// neither on a foreign thread nor in the middle of another request.
Executor::Hop ReturnTo(Executor& executor);

}  // namespace baton
