#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace baton::bench {

// SplitMix64: a few instructions a draw, and the same draws from every standard library.
//
// Threads: one at a time.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t Next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // In [0, bound).
  std::uint32_t Below(std::uint32_t bound) {
    return static_cast<std::uint32_t>(((Next() >> 32) * bound) >> 32);
  }

  // In [0, 1).
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

// Draws from [0, count), with the chance of `i` in proportion to 1 / (i + 1)^exponent. It searches
// the exact distribution, because YCSB's closed form only approximates it, and the hottest few keys
// decide how much contention there is.
//
// Threads: any method, from any thread.
class Zipf {
 public:
  Zipf(std::uint32_t count, double exponent) : cumulative_(count) {
    double sum = 0;
    for (std::uint32_t i = 0; i < count; ++i) cumulative_[i] = sum += std::pow(i + 1.0, -exponent);
  }

  std::uint32_t Draw(Random& random) const {
    const auto drawn =
        std::ranges::lower_bound(cumulative_, random.Fraction() * cumulative_.back());
    return static_cast<std::uint32_t>(drawn - cumulative_.begin());
  }

 private:
  std::vector<double> cumulative_;
};

}  // namespace baton::bench
