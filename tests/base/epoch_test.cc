#include "base/epoch.h"

#include <gtest/gtest.h>

#include <latch>
#include <memory>
#include <thread>

namespace baton {
namespace {

TEST(Reclaimer, FreesOnlyOnceEarlierGuardsHaveEnded) {
  Reclaimer reclaimer;
  auto* const object = new std::shared_ptr<int>(std::make_shared<int>());
  const std::weak_ptr<int> alive = *object;

  std::latch entered(1);
  std::latch may_leave(1);
  std::thread reader([&] {
    const EpochGuard outer;
    { const EpochGuard inner; }
    entered.count_down();
    may_leave.wait();
  });
  entered.wait();
  reclaimer.Retire(object);
  reclaimer.Collect();
  EXPECT_FALSE(alive.expired());

  const EpochGuard later;  // Cannot have seen it.
  may_leave.count_down();
  reader.join();
  reclaimer.Collect();
  EXPECT_TRUE(alive.expired());
}

}  // namespace
}  // namespace baton
