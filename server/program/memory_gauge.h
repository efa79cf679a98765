#pragma once

#include <atomic>
#include <cstdint>

namespace baton::server {

// How much memory counts against the limit.
//
// That is the heap, plus what was resident beside it at the start. The heap falls as soon as keys
// are deleted, where resident memory may not. But holes between the keys that stay can keep
// resident memory far above the heap, so all but a tenth of that counts instead if it is more.
//
// Threads: any method, from any thread.
class MemoryGauge {
 public:
  MemoryGauge();
  ~MemoryGauge();
  MemoryGauge(const MemoryGauge&) = delete;
  MemoryGauge& operator=(const MemoryGauge&) = delete;

  // Cheap, but for a system call after each mebibyte that the heap has moved.
  std::uint64_t InUse();

  // Call every so often too, since memory also comes and goes beside the heap.
  std::uint64_t SampleResident();

  // Whether it is resident memory rather than the heap that nears `limit`.
  bool HasHolesNear(std::uint64_t limit) const;

 private:
  const int statm_;  // Kept open, for when descriptors run out.
  std::atomic<std::uint64_t> resident_ = 0;
  std::atomic<std::uint64_t> heap_at_sample_ = 0;
  std::uint64_t beside_heap_ = 0;
};

}  // namespace baton::server
