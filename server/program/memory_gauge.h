#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace baton::server {

// How much memory counts against the limit.
//
// That is the heap, plus what was resident beside it at the start. The heap falls as soon as keys
// are deleted, where resident memory may not. But holes between the keys that stay can keep
// resident memory far above the heap. So if nine tenths of resident memory is more, that counts
// instead. Under a small limit it is more than nine tenths, to leave room for a checkpoint.
//
// Threads: any method, from any thread.
class MemoryGauge {
 public:
  MemoryGauge();
  ~MemoryGauge();
  MemoryGauge(const MemoryGauge&) = delete;
  MemoryGauge& operator=(const MemoryGauge&) = delete;

  // As last measured. It measures again once the calling thread may have used up a small part of
  // the room that was left, so this is cheap far from the limit and exact near it.
  std::uint64_t InUse();
  std::uint64_t resident() const { return resident_.load(); }

  // Call every so often, from one thread.
  void Tick(std::uint64_t limit);

 private:
  // Returns the heap and what is beside it.
  std::uint64_t Measure();
  // Gives back free pages if they are in the way, so that no write is refused for them.
  // Returns as Measure.
  std::uint64_t MeasureAndPurge();
  void Purge();

  const int statm_;  // Kept open, for when descriptors run out.
  std::uint64_t beside_heap_ = 0;
  std::atomic<std::uint64_t> limit_ = 0;
  std::atomic<std::uint64_t> in_use_ = 0;
  std::atomic<std::uint64_t> resident_ = 0;
  std::atomic<std::uint64_t> stride_ = 0;  // What a thread may allocate before it measures again.
  std::mutex measuring_;                   // A request waits for it only when long overdue.
  std::uint64_t heap_at_tick_ = 0;
  bool keeps_free_pages_ = true;
};

}  // namespace baton::server
