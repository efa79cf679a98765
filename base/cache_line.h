#pragma once

#include <cstddef>

namespace baton {

// Twice the usual line: x86 prefetches lines in pairs, and some Arm cores have lines this long.
// The macro is for measuring what the padding is worth.
#ifndef BATON_CACHE_LINE_BYTES
#define BATON_CACHE_LINE_BYTES 128
#endif
inline constexpr std::size_t kCacheLineBytes = BATON_CACHE_LINE_BYTES;

// A T that shares no cache line with anything else.
template <typename T>
struct alignas(kCacheLineBytes) Padded : T {
  using T::T;
};

}  // namespace baton
