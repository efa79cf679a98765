#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// Separate sets of keys that share the lock table, the log and the tier. Clients can name only the
// first. The numbers are stored on disk.
enum class KeySpace : std::uint8_t {
  kUser = 0,
  kIdempotency = 1,  // Answers, under their idempotency ids.
  kRanges = 2,       // The locks that stand for ranges. Never written.
};

// The spaces that can be written have the numbers below this.
inline constexpr std::size_t kStoredSpaceCount = 2;
inline constexpr std::size_t kSpaceCount = 3;

}  // namespace baton
