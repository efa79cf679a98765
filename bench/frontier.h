#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>

namespace baton::bench {

// Numbers new rows, and knows up to where they all exist, though inserts end in any order.
//
// Threads: any method, from any thread.
class Frontier {
 public:
  explicit Frontier(std::uint32_t rows) : next_(rows), complete_(rows) {}

  std::uint32_t Claim() { return next_++; }

  void Acknowledge(std::uint32_t row) {
    const std::scoped_lock lock(mutex_);
    ahead_.insert(row);
    while (ahead_.erase(complete_) != 0) ++complete_;
  }

  // Every row below this was there at the start, or has been acknowledged.
  std::uint32_t complete() const { return complete_; }

 private:
  std::atomic<std::uint32_t> next_;
  std::atomic<std::uint32_t> complete_;
  std::mutex mutex_;
  std::set<std::uint32_t> ahead_;  // Acknowledged, beyond one that is not.
};

}  // namespace baton::bench
