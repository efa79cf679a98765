#include "server/program/memory_gauge.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/units.h"
#include "server/program/heap.h"

namespace baton::server {
namespace {

// A checkpoint of large values frees buffers of many sizes, which do not serve each other. Between
// two measurements, their pages can come to this much.
constexpr std::uint64_t kFreedUnseenBytesMax = 64 * kMiB;

constexpr std::uint64_t kStridesUnmeasuredMax = 8;

std::uint64_t ResidentBytes(int statm) {
  std::array<char, 128> text{};  // The second number is the resident pages.
  std::uint64_t pages = 0;
  if (const ssize_t bytes = pread(statm, text.data(), text.size(), 0); bytes > 0) {
    const char* const space = std::find(text.data(), text.data() + bytes - 1, ' ');
    std::from_chars(space + 1, text.data() + bytes, pages);
  }
  return pages * sysconf(_SC_PAGESIZE);
}

// Resident memory may pass the limit by a fifth. A checkpoint's run takes a thirty-second of the
// limit, which leaves about a sixth, and its buffers come out of that. Only the rest may be holes.
std::uint64_t UncountedBytes(std::uint64_t resident, std::uint64_t limit) {
  constexpr std::uint64_t kCheckpointBufferBytes = 10 * kMiB;
  return std::min(resident / 10, limit / 6 - std::min(limit / 6, kCheckpointBufferBytes));
}

}  // namespace

MemoryGauge::MemoryGauge() : statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC)) {
  const std::uint64_t heap = Measure();
  if (kResidentFollowsHeap) beside_heap_ = resident() - std::min(resident(), heap);
}

MemoryGauge::~MemoryGauge() {
  if (statm_ >= 0) close(statm_);
}

std::uint64_t MemoryGauge::Measure() {
  const std::uint64_t heap = HeapBytes() + beside_heap_;
  const std::uint64_t resident = ResidentBytes(statm_);
  const std::uint64_t limit = limit_.load();
  const std::uint64_t in_use =
      kResidentFollowsHeap ? std::max(heap, resident - UncountedBytes(resident, limit)) : heap;
  resident_.store(resident);
  in_use_.store(in_use);
  stride_.store(std::max({128 * kKiB, limit / 1024, (limit - std::min(limit, in_use)) / 64}));
  return heap;
}

std::uint64_t MemoryGauge::InUse() {
  if (!kResidentFollowsHeap) return HeapBytes();
  thread_local std::uint64_t measured_at = 0;
  const std::uint64_t allocated = BytesAllocatedHere();
  const std::uint64_t stride = stride_.load();
  if (allocated - measured_at <= stride) return in_use_.load();

  // Another thread's measurement will do, unless that takes so long that it must have lost its
  // core.
  std::unique_lock lock(measuring_, std::try_to_lock);
  if (!lock && allocated - measured_at > kStridesUnmeasuredMax * stride) lock.lock();
  if (lock) {
    measured_at = allocated;
    MeasureAndPurge();
  }
  return in_use_.load();
}

void MemoryGauge::Tick(std::uint64_t limit) {
  limit_.store(limit);
  const std::scoped_lock lock(measuring_);
  const std::uint64_t heap = MeasureAndPurge();
  // The allocator keeps free pages for some seconds, in case the load wants them again.
  const std::uint64_t last = std::exchange(heap_at_tick_, heap);
  const bool at_rest = std::max(heap, last) - std::min(heap, last) < 64 * kKiB;
  if (at_rest && FreePageBytes() >= 16 * kMiB) Purge();
}

std::uint64_t MemoryGauge::MeasureAndPurge() {
  const std::uint64_t limit = limit_.load();
  const std::uint64_t heap = Measure();
  const bool keep = resident() + kFreedUnseenBytesMax <= limit + limit / 5;
  if (std::exchange(keeps_free_pages_, keep) != keep) KeepFreePages(keep);
  if (resident() >= limit - limit / 8 && FreePageBytes() >= limit / 128) Purge();
  return heap;
}

void MemoryGauge::Purge() {
  ReturnFreeMemory();
  Measure();
}

}  // namespace baton::server
