#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// Asks the cache for every line that these bytes lie on. They need not be readable.
inline void PrefetchBytes(const void* start, std::size_t bytes) {
  constexpr std::uintptr_t kLineBytes = 64;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (auto line = first - first % kLineBytes; line < first + bytes; line += kLineBytes) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
  }
}

}  // namespace baton
