// The rule of docs/operations.md and the estimate of `usage`, against what the real server counts.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "base/units.h"
#include "tests/server/server_fixture.h"
#include "tests/support/seed.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Sizing : public ServerTest {
 protected:
  static constexpr std::uint64_t kKeyBytes = 24;
  static constexpr std::uint64_t kServerBytes = 45 * kMiB;

  // `each` is what the page says that a key takes.
  void ExpectRuleToHold(std::uint64_t keys, std::uint64_t value_bytes,
                        std::chrono::milliseconds ttl, std::uint64_t each) {
    if (kSanitized) GTEST_SKIP() << "a sanitizer has an allocator of its own";
    const std::uint64_t sum = keys * each + kServerBytes;
    Start(fmt::format("max-memory = {}KiB\n", sum / 4 * 5 / kKiB));
    for (int round = 0; round < 2; ++round) ASSERT_NO_FATAL_FAILURE(Write(keys, value_bytes, ttl));

    server_->Stop();
    server_->Start();
    const auto db = Connect();
    const PrefixUsage usage = Must(db->GetUsage()).prefixes.at(0);
    EXPECT_EQ(usage.bytes, keys * (kKeyBytes + value_bytes));
    const auto estimate = static_cast<double>(usage.memory_bytes);
    EXPECT_NEAR(estimate, static_cast<double>(keys * each), 0.05 * estimate);
    double counted = 0;
    EXPECT_TRUE(Eventually([&] {
      counted = Metric("baton_memory_bytes") - kServerBytes;
      return std::abs(counted - estimate) < 0.1 * estimate;
    })) << counted
        << " were counted, and " << estimate << " estimated";
  }

 private:
  void Write(std::uint64_t keys, std::uint64_t value_bytes, std::chrono::milliseconds ttl) {
    const auto db = Connect();
    std::vector<std::uint64_t> numbers(keys);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::ranges::shuffle(numbers, random_);
    OneShot batch;
    for (const std::uint64_t number : numbers) {
      const std::string key = fmt::format("k/{:0{}}", number, kKeyBytes - 2);
      batch.operations.emplace_back(Operation::Put(key, std::string(value_bytes, 'v'))).ttl = ttl;
      if (batch.operations.size() < 500) continue;
      ASSERT_OK(db->Apply(std::exchange(batch, {})));
    }
  }

  std::mt19937_64 random_{TestSeed()};
};

TEST_F(Sizing, ExampleOfThePage) { ExpectRuleToHold(500'000, 110, 1h, kKeyBytes + 110 + 90 + 35); }

TEST_F(Sizing, ValuesThatAreRoundedUpMost) {
  ExpectRuleToHold(100'000, 1000, 0h, (kKeyBytes + 1000) * 5 / 4 + 110);
}

}  // namespace
}  // namespace baton
