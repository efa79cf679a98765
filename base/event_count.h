#pragma once

#include <chrono>
#include <cstdint>

#include "base/futex.h"

namespace baton {

// Lets threads sleep until a condition on other atomics holds. Notify() is one load while nobody
// sleeps. No wake-up is lost if the condition is changed and tested by sequentially consistent
// operations: either the notifier sees the sleeper's flag, or the sleeper sees the change.
//
// Threads: any method, from any thread.
class EventCount {
 public:
  template <typename Predicate>
  void Await(Predicate done) {
    while (!done()) {
      const std::uint32_t seen = state_.fetch_or(kSleepers) | kSleepers;
      if (done()) return;
      FutexWait(state_, seen);
    }
  }

  template <typename Predicate>
  void AwaitFor(std::chrono::nanoseconds timeout, Predicate done) {
    if (done()) return;
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (; timeout.count() > 0; timeout = deadline - std::chrono::steady_clock::now()) {
      const std::uint32_t seen = state_.fetch_or(kSleepers) | kSleepers;
      if (!done()) FutexWait(state_, seen, timeout);
      if (done()) return;
    }
  }

  void Notify() {
    // Adding one clears the flag and starts a new generation. Whoever wins does the waking.
    std::uint32_t seen = state_.load();
    if ((seen & kSleepers) != 0 && state_.compare_exchange_strong(seen, seen + 1)) {
      FutexWakeAll(&state_);
    }
  }

 private:
  static constexpr std::uint32_t kSleepers = 1;

  FutexWord state_ = 0;
};

}  // namespace baton
