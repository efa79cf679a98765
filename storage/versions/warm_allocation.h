#pragma once

#include <cstddef>

namespace baton {

// As operator new, but the memory is usually in the cache. It rounds up to a multiple of 16 bytes,
// so any other size must be freed by the operator delete that takes none.
//
// What the allocator hands to a writer was freed by the pruner, some time ago and on another core.
// The first store to it misses the cache, and the commit's next atomic operation waits for that. So
// each thread allocates a few blocks of each small size early, and the miss overlaps with other
// work.
//
// Threads: any, until its thread-local objects are destroyed.
void* AllocateWarm(std::size_t bytes);

}  // namespace baton
