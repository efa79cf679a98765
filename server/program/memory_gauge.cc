#include "server/program/memory_gauge.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/units.h"
#include "server/program/heap.h"

namespace baton::server {
namespace {

std::uint64_t PagesToBytes(std::uint64_t pages) { return pages * sysconf(_SC_PAGESIZE); }

std::uint64_t ResidentThatCounts(std::uint64_t resident) {
  return kResidentFollowsHeap ? resident - resident / 10 : 0;
}

}  // namespace

MemoryGauge::MemoryGauge() : statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {
  const std::uint64_t resident = SampleResident();
  if (kResidentFollowsHeap) beside_heap_ = resident - std::min(resident, HeapBytes());
}

MemoryGauge::~MemoryGauge() {
  if (statm_ >= 0) close(statm_);
}

std::uint64_t MemoryGauge::SampleResident() {
  heap_at_sample_.store(HeapBytes(), std::memory_order_relaxed);
  std::array<char, 128> text{};  // The second number is the resident pages.
  std::uint64_t pages = 0;
  if (const ssize_t bytes = pread(statm_, text.data(), text.size() - 1, 0); bytes > 0) {
    const char* const space = std::find(text.data(), text.data() + bytes - 1, ' ');
    std::from_chars(space + 1, text.data() + bytes, pages);
  }
  resident_.store(PagesToBytes(pages), std::memory_order_relaxed);
  return PagesToBytes(pages);
}

std::uint64_t MemoryGauge::InUse() {
  const std::uint64_t heap = HeapBytes();
  const std::uint64_t before = heap_at_sample_.load(std::memory_order_relaxed);
  if (std::max(heap, before) - std::min(heap, before) > kMiB) SampleResident();
  return std::max(heap + beside_heap_,
                  ResidentThatCounts(resident_.load(std::memory_order_relaxed)));
}

bool MemoryGauge::HasHolesNear(std::uint64_t limit) const {
  const std::uint64_t counted = ResidentThatCounts(resident_.load(std::memory_order_relaxed));
  return counted > HeapBytes() + beside_heap_ && counted > limit - limit / 8;
}

}  // namespace baton::server
