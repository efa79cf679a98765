#pragma once

// The process's heap, as its allocator counts it. That misses nothing: data, old versions,
// transactions, gRPC and RocksDB all come through it.
//
// Threads: any.

#include <cstdint>

#include "storage/heap.h"

namespace baton::server {

// Sanitizers bring an allocator of their own, beside which resident memory says nothing.
#ifdef BATON_JEMALLOC
inline constexpr bool kResidentFollowsHeap = true;
#else
inline constexpr bool kResidentFollowsHeap = false;
#endif

// Takes the allocator's locks in turn, and some tens of microseconds.
std::uint64_t HeapBytes();

// All that the calling thread has ever allocated. Cheap.
std::uint64_t BytesAllocatedHere();

// The free pages that are still resident, as of the last HeapBytes.
std::uint64_t FreePageBytes();

// Gives those back to the system now, rather than over the next seconds.
void ReturnFreeMemory();

// While this is off, pages go back to the system as they are freed, which is slower.
void KeepFreePages(bool keep);

// For the defragmenter. Null under a sanitizer.
Heap* MovableHeap();

}  // namespace baton::server
