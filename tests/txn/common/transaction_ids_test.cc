#include "txn/common/transaction_ids.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <latch>
#include <thread>
#include <vector>

namespace baton {
namespace {

TEST(TransactionIds, CountUpWhileThreadsAreQuiet) {
  TransactionIds ids;
  for (TransactionId expected = 1; expected < 100; expected += 2) {
    EXPECT_EQ(ids.Next(), expected);
    std::jthread([&] { EXPECT_EQ(ids.Next(), expected + 1); }).join();
  }
}

TEST(TransactionIds, NeverRepeatEvenWithMoreThreadsThanShards) {
  constexpr std::size_t kThreads = PerThread<int>::kShards + 8;
  constexpr std::size_t kEach = 2000;
  TransactionIds ids;
  std::vector<TransactionId> given(kThreads * kEach);
  std::latch all_running(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::size_t t = 0; t < kThreads; ++t) {
    threads[t] = std::jthread([&, t] {
      given[t * kEach] = ids.Next();
      all_running.arrive_and_wait();
      for (std::size_t i = 1; i < kEach; ++i) given[t * kEach + i] = ids.Next();
    });
  }
  threads.clear();
  std::ranges::sort(given);
  EXPECT_EQ(given.front(), 1U);
  EXPECT_EQ(std::ranges::adjacent_find(given), given.end());
}

}  // namespace
}  // namespace baton
