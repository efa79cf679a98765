#pragma once

// The process's C++ heap, counted by replacing operator new and delete. Counting at the allocator
// misses nothing: data, old versions, transactions, messages and RocksDB all come through it.
//
// Threads: any.

#include <cstdint>

namespace baton::server {

// Sanitizers bring an allocator of their own, beside which resident memory says nothing.
#ifdef BATON_MIMALLOC
inline constexpr bool kResidentFollowsHeap = true;
#else
inline constexpr bool kResidentFollowsHeap = false;
#endif

// Off by at most 64 KiB for each thread.
std::uint64_t HeapBytes();

// Gives the system what others have freed of the calling thread's allocations. It visits every page
// of that thread, so it is for emergencies.
void ReturnFreeMemory();

}  // namespace baton::server
