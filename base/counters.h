#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/per_thread.h"

namespace baton {

// One counter for each value of an enum that ends with kCount. Adding is cheap; reading visits
// every thread's share and is exact only when nobody is adding.
//
// Threads: any method, from any thread.
template <typename Name>
class Counters {
 public:
  void Add(Name name, std::int64_t amount = 1) {
    const std::size_t thread = ThreadIndex();
    Count& count = shares_.of(thread)[static_cast<std::size_t>(name)];
    if (thread < PerThread<Share>::kShards) {
      count.own.store(count.own.load(std::memory_order_relaxed) + amount,
                      std::memory_order_relaxed);
    } else {
      count.of_others.fetch_add(amount, std::memory_order_relaxed);
    }
  }

  std::uint64_t operator[](Name name) const {
    std::int64_t sum = 0;
    for (const Share& share : shares_.all()) {
      const Count& count = share[static_cast<std::size_t>(name)];
      sum += count.own.load(std::memory_order_relaxed) +
             count.of_others.load(std::memory_order_relaxed);
    }
    return sum < 0 ? 0 : sum;
  }

 private:
  // A shard's first thread has a word to itself, which spares it an atomic addition.
  struct Count {
    std::atomic<std::int64_t> own;
    std::atomic<std::int64_t> of_others;
  };
  using Share = std::array<Count, static_cast<std::size_t>(Name::kCount)>;

  PerThread<Share> shares_;
};

}  // namespace baton
