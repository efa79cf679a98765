#include "server/program/heap.h"

#include <cstddef>

#ifdef BATON_MIMALLOC

#include <mimalloc.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

#include "base/cache_line.h"

namespace baton::server {
namespace {

constinit Padded<std::atomic<std::int64_t>> heap_bytes{0};

// A thread publishes its count in lumps. The lump is 0 before its first allocation, which is how it
// comes to leave a note for its end, and again after that end.
constinit thread_local std::int64_t unpublished_bytes = 0;
constinit thread_local std::int64_t lump_bytes = 0;

void PublishBytes() {
  heap_bytes.fetch_add(std::exchange(unpublished_bytes, 0), std::memory_order_relaxed);
}

struct ThreadEnd {
  ThreadEnd() { lump_bytes = 64 << 10; }
  ~ThreadEnd() {
    lump_bytes = 0;
    PublishBytes();
  }
};

[[gnu::noinline]] void PublishLump() {
  thread_local const ThreadEnd kEnd;
  PublishBytes();
}

void* Counted(void* memory) {
  unpublished_bytes += static_cast<std::int64_t>(mi_usable_size(memory));
  if (unpublished_bytes > lump_bytes) PublishLump();
  return memory;
}

void Free(void* memory) {
  unpublished_bytes -= static_cast<std::int64_t>(mi_usable_size(memory));
  if (unpublished_bytes < -lump_bytes) PublishLump();
  mi_free(memory);
}

}  // namespace

std::uint64_t HeapBytes() {
  return std::max<std::int64_t>(0, heap_bytes.load(std::memory_order_relaxed));
}

void ReturnFreeMemory() { mi_collect(true); }

}  // namespace baton::server

// Every form, since mimalloc defines them all and one of its own would go uncounted.
#define BATON_COUNTING_OPERATORS(NEW, DELETE)                                       \
  void* operator NEW(std::size_t bytes) { return Counted(mi_new(bytes)); }          \
  void* operator NEW(std::size_t bytes, Nothrow) noexcept {                         \
    return Counted(mi_new_nothrow(bytes));                                          \
  }                                                                                 \
  void* operator NEW(std::size_t bytes, Alignment to) {                             \
    return Counted(mi_new_aligned(bytes, std::size_t(to)));                         \
  }                                                                                 \
  void* operator NEW(std::size_t bytes, Alignment to, Nothrow) noexcept {           \
    return Counted(mi_new_aligned_nothrow(bytes, std::size_t(to)));                 \
  }                                                                                 \
  void operator DELETE(void* memory) noexcept { Free(memory); }                     \
  void operator DELETE(void* memory, Nothrow) noexcept { Free(memory); }            \
  void operator DELETE(void* memory, std::size_t) noexcept { Free(memory); }        \
  void operator DELETE(void* memory, Alignment) noexcept { Free(memory); }          \
  void operator DELETE(void* memory, Alignment, Nothrow) noexcept { Free(memory); } \
  void operator DELETE(void* memory, std::size_t, Alignment) noexcept { Free(memory); }

using baton::server::Counted;
using baton::server::Free;
using Alignment = std::align_val_t;
using Nothrow = const std::nothrow_t&;

BATON_COUNTING_OPERATORS(new, delete)
BATON_COUNTING_OPERATORS(new[], delete[])

#else

// NOLINTNEXTLINE(readability-redundant-declaration): g++ ships no header for it.
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();

namespace baton::server {

std::uint64_t HeapBytes() { return __sanitizer_get_current_allocated_bytes(); }

void ReturnFreeMemory() {}

}  // namespace baton::server

#endif
