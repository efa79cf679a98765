#pragma once

#include <cstddef>
#include <cstdint>

namespace baton {

// What the defragmenter needs to know of the allocator behind operator new.
//
// Threads: any method, from any thread.
class Heap {
 public:
  struct Usage {
    std::uint64_t allocated_bytes;
    std::uint64_t hole_bytes;  // Free, but on pages that are in use.
  };

  virtual Usage usage() const = 0;
  // Whether much of the page that holds this allocation is free.
  virtual bool IsAmongHoles(const void* allocation) const = 0;
  // As operator new, but never from a cache of what has just been freed.
  virtual void* AllocateDensely(std::size_t bytes) = 0;

 protected:
  ~Heap() = default;
};

}  // namespace baton
