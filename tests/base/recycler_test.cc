#include "base/recycler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "base/spare_stop_source.h"

namespace baton {
namespace {

// How seldom it allocates is checked by transaction-bench.
TEST(Recycler, BlocksOfEverySizeKeepTheirBytesWhicheverThreadFreesThem) {
  constexpr std::size_t kBytesMax = 2200;
  for (char round = 0; round < 3; ++round) {
    std::vector<char*> blocks(kBytesMax + 1);
    const auto filling = [round](std::size_t bytes) { return static_cast<char>(bytes + round); };
    for (std::size_t bytes = 1; bytes <= kBytesMax; ++bytes) {
      blocks[bytes] = static_cast<char*>(Recycler::Allocate(bytes));
      std::fill_n(blocks[bytes], bytes, filling(bytes));
    }
    const auto check_and_free = [&](std::size_t first) {
      for (std::size_t bytes = first; bytes <= kBytesMax; bytes += 2) {
        EXPECT_EQ(std::string(blocks[bytes], bytes), std::string(bytes, filling(bytes)));
        Recycler::Free(blocks[bytes], bytes);
      }
    };
    const std::jthread other(check_and_free, 1);
    check_and_free(2);
  }
}

TEST(Recycler, EmptyBlockIsABlockToo) {
  void* const block = Recycler::Allocate(0);
  EXPECT_NE(block, nullptr);
  Recycler::Free(block, 0);
}

TEST(SpareStopSource, NextOwnerIsNotStoppedByTheLast) {
  SpareStopSource().RequestStop();
  SpareStopSource next;
  EXPECT_FALSE(next.token().stop_requested());

  const std::stop_token before = next.token();
  next.RequestStop();
  next.Renew();
  EXPECT_TRUE(before.stop_requested());
  EXPECT_FALSE(next.token().stop_requested());
}

}  // namespace
}  // namespace baton
