#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// A line that is fetched for reading may have to be asked for again before it can be written.
enum class Fetch : bool { kToRead, kToWrite };

// Asks the cache for every line that these bytes lie on. They need not be readable.
template <Fetch kFetch = Fetch::kToRead>
void PrefetchBytes(const void* start, std::size_t bytes) {
  constexpr std::uintptr_t kLineBytes = 64;
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (auto line = first - first % kLineBytes; line < first + bytes; line += kLineBytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(line), kFetch == Fetch::kToWrite);
  }
}

}  // namespace baton
