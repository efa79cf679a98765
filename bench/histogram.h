#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace baton::bench {

// Counts values in buckets that widen with the value: 32 equal ones for each power of two. So a
// quantile is within 1/64 of the truth, and recording touches one bucket.
//
// Threads: one at a time.
class Histogram {
 public:
  void Record(std::uint64_t value, std::uint64_t times = 1) {
    count_ += times;
    max_ = std::max(max_, value);
    buckets_[BucketOf(std::min(value, kValueMax))] += times;
  }

  void Merge(const Histogram& other) {
    count_ += other.count_;
    max_ = std::max(max_, other.max_);
    for (std::size_t i = 0; i < kBuckets; ++i) buckets_[i] += other.buckets_[i];
  }

  // The value that `fraction` of those recorded do not exceed. 0 if there are none.
  std::uint64_t Quantile(double fraction) const {
    const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(count_)));
    std::uint64_t seen = 0;
    for (std::size_t i = 0; i < kBuckets; ++i) {
      seen += buckets_[i];
      if (static_cast<double>(seen) >= rank) return std::min(MiddleOf(i), max_);
    }
    return 0;
  }

  std::uint64_t count() const { return count_; }
  std::uint64_t max() const { return max_; }  // Exact.

 private:
  static constexpr std::size_t kStepBits = 5;
  static constexpr std::size_t kSteps = 1U << kStepBits;
  static constexpr std::size_t kValueBits = 40;  // In nanoseconds, 18 minutes.
  static constexpr std::uint64_t kValueMax = (std::uint64_t{1} << kValueBits) - 1;
  static constexpr std::size_t kBuckets = (kValueBits - kStepBits + 1) * kSteps;

  static std::size_t BucketOf(std::uint64_t value) {
    const std::size_t shift = std::bit_width(value | kSteps) - kStepBits - 1;
    return shift * kSteps + (value >> shift);
  }

  static std::uint64_t MiddleOf(std::size_t bucket) {
    const std::size_t shift = std::max(bucket, kSteps) / kSteps - 1;
    return ((bucket - shift * kSteps) << shift) + (std::uint64_t{1} << shift) / 2;
  }

  std::uint64_t count_ = 0;
  std::uint64_t max_ = 0;
  std::array<std::uint64_t, kBuckets> buckets_{};
};

}  // namespace baton::bench
