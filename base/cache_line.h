#pragma once

#include <cstddef>

namespace baton {

// Twice the usual line: x86 prefetches lines in pairs, and some Arm cores have lines this long.
inline constexpr std::size_t kCacheLineBytes = 128;

// A T that shares no cache line with anything else.
template <typename T>
struct alignas(kCacheLineBytes) Padded : T {
  using T::T;
};

}  // namespace baton
