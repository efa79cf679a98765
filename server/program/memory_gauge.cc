#include "server/program/memory_gauge.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <string>

#include "base/units.h"
#include "server/program/heap.h"

namespace baton::server {
namespace {

std::uint64_t PagesToBytes(std::uint64_t pages) { return pages * sysconf(_SC_PAGESIZE); }

std::uint64_t ResidentThatCounts(std::uint64_t resident) {
  return kResidentFollowsHeap ? resident - resident / 10 : 0;
}

}  // namespace

std::uint64_t AvailableMemory(const Path& root) {
  std::uint64_t least = PagesToBytes(sysconf(_SC_PHYS_PAGES));
  std::ifstream groups(root / "proc/self/cgroup");
  // "0::/path" in version 2, and "4:memory:/path" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const Path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    // A parent's limit binds too. In a container, only the topmost may be there.
    for (Path group = Path(line.substr(line.find('/') + 1));; group = group.parent_path()) {
      std::ifstream file(mount / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (std::uint64_t limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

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
