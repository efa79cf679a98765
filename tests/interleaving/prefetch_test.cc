// Index::Prefetch, with a writer at work between two of its steps.

#include <gtest/gtest.h>

#include <functional>
#include <thread>
#include <utility>

#include "base/pause_point.h"
#include "tests/support/test_index.h"

namespace baton {
namespace {

constexpr std::string_view kChoseChildren = "index: chose children";
constexpr std::string_view kChoseRecords = "index: chose records";

class Prefetch : public testing::Test {
 protected:
  // Runs `write` on another thread, the first time that the prefetch passes `point`.
  void Interrupted(std::string_view key, std::string_view point,
                   std::function<void()> write) const {
    at_pause_point = [&](std::string_view name) {
      if (name == point && write) std::jthread(std::exchange(write, {})).join();
    };
    const EpochGuard guard;
    tree_.index.Prefetch({&key, 1});
    at_pause_point = {};
    EXPECT_FALSE(write) << "it never came to " << point;
  }

  bool Finds(std::string_view key) const {
    const EpochGuard guard;
    return tree_.index.Find(key) != nullptr;
  }

  // The leaves among these have a prefix that is longer than the key which the tests seek.
  void InsertLongKeys(int from, int to) {
    for (int i = from; i < to; ++i) tree_.Insert(NumberedKey(i));
  }

  TestIndex tree_;
};

TEST_F(Prefetch, StaysOutOfALeafThatSplitsHaveShiftedIntoItsSlot) {
  tree_.Insert("z");
  InsertLongKeys(1000, 1200);
  Interrupted("z", kChoseChildren, [this] { InsertLongKeys(0, 500); });
  EXPECT_TRUE(Finds("z"));
}

TEST_F(Prefetch, OutlivesARootThatGrows) {
  tree_.Insert("z");
  InsertLongKeys(0, 200);
  Interrupted("z", kChoseChildren, [this] { InsertLongKeys(200, 5000); });
  EXPECT_TRUE(Finds("z"));
}

TEST_F(Prefetch, OutlivesARootThatCollapses) {
  tree_.Insert("z");
  InsertLongKeys(0, 200);
  Interrupted("z", kChoseChildren, [this] {
    for (int i = 0; i < 200; ++i) tree_.Remove(NumberedKey(i));
    tree_.reclaimer.Collect();
  });
  EXPECT_EQ(tree_.index.CountNodes(), 1U);
  EXPECT_TRUE(Finds("z"));
}

TEST_F(Prefetch, DoesNotBringBackARecordThatIsRemovedMeanwhile) {
  tree_.Insert("z");
  Interrupted("z", kChoseRecords, [this] {
    tree_.Remove("z");
    tree_.reclaimer.Collect();
  });
  EXPECT_FALSE(Finds("z"));
}

}  // namespace
}  // namespace baton
