#include "server/program/heap.h"

#include <cstddef>

#ifdef BATON_JEMALLOC

#include <jemalloc/jemalloc.h>

#include <string>

#include "base/check.h"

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

}  // namespace

std::uint64_t HeapBytes() {
  std::uint64_t refresh = 1;
  mallctl("epoch", nullptr, nullptr, &refresh, sizeof refresh);
  return AskAllocator<std::size_t>("stats.allocated");
}

std::uint64_t BytesAllocatedHere() {
  thread_local const auto* const kCount = AskAllocator<const std::uint64_t*>("thread.allocatedp");
  return *kCount;
}

void ReturnFreeMemory() {
  const std::string command = "arena." + std::to_string(MALLCTL_ARENAS_ALL) + ".purge";
  mallctl(command.c_str(), nullptr, nullptr, nullptr, 0);
}

}  // namespace baton::server

#else

extern "C" std::size_t __sanitizer_get_current_allocated_bytes();  // g++ has no header for it.

namespace baton::server {

std::uint64_t HeapBytes() { return __sanitizer_get_current_allocated_bytes(); }
std::uint64_t BytesAllocatedHere() { return 0; }
void ReturnFreeMemory() {}

}  // namespace baton::server

#endif
