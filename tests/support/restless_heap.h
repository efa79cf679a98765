#pragma once

#include <atomic>
#include <new>

#include "base/units.h"
#include "baton/check.h"
#include "storage/heap.h"
#include "storage/versions/version.h"

namespace baton {

// Says that there are always new holes, and that most things lie among them, so that they keep
// moving.
//
// Threads: any method, from any thread.
class RestlessHeap final : public Heap {
 public:
  Usage usage() const override { return {kMiB, holes_ += 8 * kMiB}; }
  bool IsAmongHoles(const void* allocation) const override {
    BATON_CHECK(allocation != &Version::Unwritten());  // A real allocator would crash.
    return ++asked_ % 3 != 0;
  }
  void* AllocateDensely(std::size_t bytes) override {
    ++moves_;
    return ::operator new(bytes);
  }

  std::uint64_t moves() const { return moves_.load(); }

 private:
  mutable std::atomic<std::uint64_t> holes_ = 0;
  mutable std::atomic<std::uint64_t> asked_ = 0;
  std::atomic<std::uint64_t> moves_ = 0;
};

}  // namespace baton
