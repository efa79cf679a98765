#pragma once

#include <atomic>

#include "base/atomics.h"

namespace baton {

// A mutex for what one thread uses on every request, and others only for a moment now and then. It
// takes one atomic instruction, where std::mutex takes two, and two calls.
//
// Threads: any. A waiter yields but never sleeps, so a holder must not block.
class SpinMutex {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      AwaitUnlock();
    }
  }
  void unlock() { locked_.store(false, std::memory_order_release); }
  // NOLINTEND(readability-identifier-naming)

 private:
  [[gnu::noinline]] void AwaitUnlock() const {
    SpinUntil([this] { return !locked_.load(std::memory_order_relaxed); });
  }

  std::atomic<bool> locked_ = false;
};

}  // namespace baton
