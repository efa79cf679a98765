#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// A line that is fetched for reading may have to be asked for again before it can be written.
enum class Fetch : bool { kToRead, kToWrite };

// Asks the cache for every line that these bytes lie on. There is at least one, and they need not
// be readable. With a constant size, it has no loop.
template <Fetch kFetch = Fetch::kToRead>
[[gnu::always_inline]] inline void PrefetchBytes(const void* start, std::size_t bytes) {
  constexpr std::size_t kLineBytes = 64;
  constexpr int kWrites = kFetch == Fetch::kToWrite ? 1 : 0;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  // NOLINTBEGIN(performance-no-int-to-ptr)
#pragma GCC unroll 16
  for (std::size_t offset = 0; offset < bytes; offset += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(first + offset), kWrites);
  }
  __builtin_prefetch(reinterpret_cast<const void*>(first + bytes - 1), kWrites);
  // NOLINTEND(performance-no-int-to-ptr)
}

}  // namespace baton
