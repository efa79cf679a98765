#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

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

// Draws from [0, count), with the chance of `i` in proportion to 1 / (i + 1)^exponent, for an
// exponent other than 1. YCSB's closed form only approximates that, and the hottest few keys decide
// how much contention there is. A table of a million sums would be exact, at several cache misses a
// draw. Rejection-inversion is exact too: it draws a point under the curve, and takes the nearest
// rank if the point lies in a part of that rank's strip whose area is the rank's weight.
//
// Threads: any method, from any thread.
class Zipf {
 public:
  static constexpr double kYcsbExponent = 0.99;

  Zipf(std::uint32_t count, double exponent)
      : count_(count), exponent_(exponent), begin_(AreaTo(1.5) - 1), end_(AreaTo(count + 0.5)) {}

  std::uint32_t Draw(Random& random) const {
    while (true) {
      const double area = begin_ + random.Fraction() * (end_ - begin_);
      const double rank = std::clamp(std::round(PlaceOf(area)), 1.0, count_);
      if (area >= AreaTo(rank + 0.5) - std::pow(rank, -exponent_)) {
        return static_cast<std::uint32_t>(rank) - 1;
      }
    }
  }

 private:
  // The integral of x^-exponent, and its inverse.
  double AreaTo(double x) const { return std::pow(x, 1 - exponent_) / (1 - exponent_); }
  double PlaceOf(double area) const {
    return std::pow(area * (1 - exponent_), 1 / (1 - exponent_));
  }

  double count_;
  double exponent_;
  double begin_;
  double end_;
};

}  // namespace baton::bench
