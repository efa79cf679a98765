#pragma once

// Linux's futex. std::atomic::wait has no timeout, and spins and yields before it sleeps.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>

namespace baton {

using FutexWord = std::atomic<std::uint32_t>;

// Sleeps if `word` holds `expected`. May return early for no reason.
inline void FutexWait(FutexWord& word, std::uint32_t expected) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, nullptr);
}

inline void FutexWait(FutexWord& word, std::uint32_t expected, std::chrono::nanoseconds timeout) {
  const timespec span{timeout.count() / std::nano::den, timeout.count() % std::nano::den};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, &span);
}

// Uses only the address, so a waiter that woke early may already have destroyed the word.
inline void FutexWakeAll(FutexWord* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace baton
