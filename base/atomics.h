#pragma once

#include <atomic>
#include <thread>

namespace baton {

// Raises `target` to at least `value` and returns the result. Stores nothing if it is there
// already, which keeps a much-read cache line shared. Sequentially consistent either way.
template <typename T>
T RaiseTo(std::atomic<T>& target, T value) {
  T seen = target.load();
  while (seen < value) {
    if (target.compare_exchange_weak(seen, value)) return value;
  }
  return seen;
}

inline void CpuRelax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Polls for a few microseconds, and returns whether `done` came true.
template <typename Predicate>
bool SpinBriefly(Predicate done) {
  for (int spins = 0; spins < 128; ++spins) {
    if (done()) return true;
    CpuRelax();
  }
  return false;
}

// For waits that end within microseconds unless the other thread has lost its core.
template <typename Predicate>
void SpinUntil(Predicate done) {
  while (!SpinBriefly(done)) std::this_thread::yield();
}

}  // namespace baton
