#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "bench/frontier.h"
#include "bench/histogram.h"
#include "bench/random.h"

namespace baton::bench {
namespace {

TEST(Histogram, IsZeroWhenEmpty) {
  const Histogram histogram;
  EXPECT_EQ(histogram.Quantile(0.5), 0);
  EXPECT_EQ(histogram.max(), 0);
}

TEST(Histogram, KeepsSmallValuesExactly) {
  Histogram histogram;
  for (std::uint64_t value = 0; value < 64; ++value) histogram.Record(value);
  for (int rank = 1; rank <= 64; ++rank) EXPECT_EQ(histogram.Quantile(rank / 64.0), rank - 1);
}

TEST(Histogram, MergedQuantilesAreWithinOnePartIn64) {
  Random random(1);
  std::vector<std::uint64_t> values;
  std::vector<Histogram> halves(2);
  for (int i = 0; i < 4096; ++i) {
    values.push_back(random.Next() >> (24 + random.Below(40)));
    halves[i % 2].Record(values.back());
  }
  halves[0].Merge(halves[1]);
  std::ranges::sort(values);

  EXPECT_EQ(halves[0].count(), values.size());
  EXPECT_EQ(halves[0].max(), values.back());
  for (int rank = 1; rank <= 4096; ++rank) {
    const auto exact = static_cast<double>(values[rank - 1]);
    ASSERT_NEAR(static_cast<double>(halves[0].Quantile(rank / 4096.0)), exact, exact / 64);
  }
}

TEST(Histogram, KeepsAMaximumBeyondItsBuckets) {
  Histogram histogram;
  histogram.Record(std::numeric_limits<std::uint64_t>::max());
  EXPECT_EQ(histogram.max(), std::numeric_limits<std::uint64_t>::max());
  EXPECT_GT(histogram.Quantile(1), 1'000'000'000'000);
}

TEST(Histogram, WeighsAValueThatIsRecordedManyTimes) {
  Histogram histogram;
  histogram.Record(10, 3);
  histogram.Record(20);
  EXPECT_EQ(histogram.count(), 4);
  EXPECT_EQ(histogram.Quantile(0.75), 10);
}

TEST(Frontier, StopsAtTheFirstRowThatIsNotAcknowledged) {
  Frontier frontier(10);
  for (std::uint32_t row = 10; row < 14; ++row) ASSERT_EQ(frontier.Claim(), row);
  frontier.Acknowledge(11);
  frontier.Acknowledge(13);
  EXPECT_EQ(frontier.complete(), 10);
  frontier.Acknowledge(10);
  EXPECT_EQ(frontier.complete(), 12);
  frontier.Acknowledge(12);
  EXPECT_EQ(frontier.complete(), 14);
}

TEST(Random, CoversItsRangeEvenly) {
  Random random(1);
  std::vector<int> draws(10);
  for (int i = 0; i < 100'000; ++i) ++draws.at(random.Below(10));
  for (const int count : draws) EXPECT_NEAR(count, 10'000, 500);
}

TEST(Zipf, DrawsEachRankInProportion) {
  constexpr int kRanks = 1000;
  constexpr int kDraws = 500'000;
  const Zipf zipf(kRanks, 0.99);
  Random random(1);
  std::vector<int> draws(kRanks);
  for (int i = 0; i < kDraws; ++i) ++draws.at(zipf.Draw(random));

  double weights = 0;
  for (int rank = 1; rank <= kRanks; ++rank) weights += std::pow(rank, -0.99);
  for (int rank = 1; rank <= kRanks; ++rank) {
    const double expected = kDraws * std::pow(rank, -0.99) / weights;
    ASSERT_NEAR(draws[rank - 1], expected, 5 * std::sqrt(expected)) << "rank " << rank;
  }
}

TEST(Zipf, DrawsTheOnlyRank) {
  Random random(1);
  EXPECT_EQ(Zipf(1, 0.99).Draw(random), 0);
}

}  // namespace
}  // namespace baton::bench
