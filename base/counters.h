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
    shares_.local()[static_cast<std::size_t>(name)].fetch_add(amount, std::memory_order_relaxed);
  }

  std::uint64_t operator[](Name name) const {
    std::int64_t sum = 0;
    for (const Share& share : shares_.all()) {
      sum += share[static_cast<std::size_t>(name)].load(std::memory_order_relaxed);
    }
    return sum < 0 ? 0 : sum;
  }

 private:
  using Share = std::array<std::atomic<std::int64_t>, static_cast<std::size_t>(Name::kCount)>;

  PerThread<Share> shares_;
};

}  // namespace baton
