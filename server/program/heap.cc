#include "server/program/heap.h"

#include <cstddef>

#ifdef BATON_JEMALLOC

#include <jemalloc/jemalloc.h>

#include <algorithm>
#include <array>
#include <string>

#include "baton/check.h"

// Or an idle server would keep what its last deletes freed.
const char* malloc_conf = "background_thread:true";

namespace baton::server {
namespace {

template <typename T>
T AskAllocator(const char* name) {
  T value{};
  std::size_t size = sizeof value;
  BATON_CHECK(mallctl(name, &value, &size, nullptr, 0) == 0);
  return value;
}

class Jemalloc final : public Heap {
 public:
  Jemalloc() {
    std::size_t length = query_.size();
    BATON_CHECK(mallctlnametomib("experimental.utilization.batch_query", query_.data(), &length) ==
                0);
  }

  Usage usage() const override {
    const std::uint64_t allocated = HeapBytes();
    const std::uint64_t active = AskAllocator<std::size_t>("stats.active");
    return {allocated, active - std::min(active, allocated)};
  }

  bool IsAmongHoles(const void* allocation) const override {
    struct {
      std::size_t free_slots, slots, bytes;
    } slab{};
    std::size_t size = sizeof slab;
    mallctlbymib(query_.data(), query_.size(), &slab, &size, &allocation, sizeof allocation);
    return slab.free_slots * 5 > slab.slots;
  }

  void* AllocateDensely(std::size_t bytes) override {
    void* const memory = mallocx(bytes, MALLOCX_TCACHE_NONE);
    BATON_CHECK(memory != nullptr);
    return memory;
  }

 private:
  std::array<std::size_t, 3> query_{};
};

}  // namespace

Heap* MovableHeap() {
  static Jemalloc heap;
  return &heap;
}

std::uint64_t HeapBytes() {
  std::uint64_t refresh = 1;
  mallctl("epoch", nullptr, nullptr, &refresh, sizeof refresh);
  return AskAllocator<std::size_t>("stats.allocated");
}

std::uint64_t BytesAllocatedHere() {
  thread_local const auto* const kCount = AskAllocator<const std::uint64_t*>("thread.allocatedp");
  return *kCount;
}

std::uint64_t FreePageBytes() {
  const std::string pages = "stats.arenas." + std::to_string(MALLCTL_ARENAS_ALL) + ".pdirty";
  return AskAllocator<std::size_t>(pages.c_str()) * AskAllocator<std::size_t>("arenas.page");
}

void ReturnFreeMemory() {
  const std::string command = "arena." + std::to_string(MALLCTL_ARENAS_ALL) + ".purge";
  mallctl(command.c_str(), nullptr, nullptr, nullptr, 0);
}

void KeepFreePages(bool keep) {
  ssize_t milliseconds = keep ? AskAllocator<ssize_t>("opt.dirty_decay_ms") : 0;
  const auto set_for = [&milliseconds](const std::string& arenas) {
    const std::string name = arenas + ".dirty_decay_ms";
    mallctl(name.c_str(), nullptr, nullptr, &milliseconds, sizeof milliseconds);
  };
  set_for("arenas");  // Those that are not in use yet, for which the calls below fail.
  for (auto i = AskAllocator<unsigned>("opt.narenas"); i-- > 0;) {
    set_for("arena." + std::to_string(i));
  }
}

}  // namespace baton::server

#else

extern "C" std::size_t __sanitizer_get_current_allocated_bytes();  // g++ has no header for it.

namespace baton::server {

std::uint64_t HeapBytes() { return __sanitizer_get_current_allocated_bytes(); }
std::uint64_t BytesAllocatedHere() { return 0; }
std::uint64_t FreePageBytes() { return 0; }
void ReturnFreeMemory() {}
void KeepFreePages(bool /*keep*/) {}
Heap* MovableHeap() { return nullptr; }

}  // namespace baton::server

#endif
