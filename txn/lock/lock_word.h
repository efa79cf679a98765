#pragma once

// A lock is one word in its key's Record: the address of the Locker that holds it, and a bit that
// says whether others are queued for it.

#include <cstdint>

#include "txn/lock/locker.h"

namespace baton::lock_word {

inline constexpr std::uintptr_t kQueued = 1;

inline std::uintptr_t HeldBy(const Locker& locker) {
  return reinterpret_cast<std::uintptr_t>(&locker);
}

inline Locker& HolderIn(std::uintptr_t word) {
  return *reinterpret_cast<Locker*>(word & ~kQueued);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace baton::lock_word
