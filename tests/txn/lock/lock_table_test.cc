// The lock table on a store, without a log or a Database.

#include "txn/lock/lock_table.h"

#include <gtest/gtest.h>

#include <chrono>
#include <vector>

#include "base/run_loop.h"
#include "tests/support/assertions.h"
#include "tests/support/test_store.h"

namespace baton {
namespace {

class LockTableAlone : public testing::Test, protected TestStore {
 protected:
  void TearDown() override {
    for (Locker* const locker : {&oldest_, &middle_, &youngest_}) locks_.Release(*locker);
  }

  Task<Result<Record*>> Lock(Locker& locker, std::string_view key) {
    return locks_.Acquire(locker, {.key = key, .timeout = std::chrono::seconds(1)}, caller_);
  }

  RunLoop loop_;
  const Caller caller_{&loop_};
  WorkQueues work_{store, clock, waits};
  LockTable locks_{store, work_, clock, waits, GrantOrder::kFifo};
  Locker oldest_{1, clock.Now()};
  Locker middle_{2, clock.Now()};
  Locker youngest_{3, clock.Now()};
};

TEST_F(LockTableAlone, ReleaseHandsTheLockToOneWaiterBeforeThatRuns) {
  const Record* const record = Must(loop_.Wait(Lock(oldest_, "k")));
  auto first = Lock(middle_, "k");
  auto second = Lock(youngest_, "k");
  locks_.Release(oldest_);
  EXPECT_TRUE(LockTable::Holds(middle_, *record));
  EXPECT_FALSE(first.done());
  EXPECT_EQ(locks_.TryAcquire(oldest_, KeySpace::kUser, "k"), nullptr);

  EXPECT_OK(loop_.Wait(std::move(first)));
  EXPECT_EQ(locks_.queues().events()[LockEvent::kWakeups], 1U);
  locks_.Release(middle_);
  EXPECT_OK(loop_.Wait(std::move(second)));
}

TEST_F(LockTableAlone, TheYoungestInACycleLosesWhoeverClosesIt) {
  ASSERT_OK(loop_.Wait(Lock(oldest_, "a")));
  ASSERT_OK(loop_.Wait(Lock(youngest_, "b")));
  auto victim = Lock(youngest_, "a");
  auto closer = Lock(oldest_, "b");
  EXPECT_ERROR(loop_.Wait(std::move(victim)), Code::kDeadlock, "transaction 3 waits for");
  locks_.Release(youngest_);
  EXPECT_OK(loop_.Wait(std::move(closer)));
}

TEST_F(LockTableAlone, WaitEndsAtItsTimeout) {
  ASSERT_OK(loop_.Wait(Lock(oldest_, "k")));
  auto wait = Lock(middle_, "k");
  clock.Advance(std::chrono::seconds(1));
  locks_.Tick();
  EXPECT_ERROR(loop_.Wait(std::move(wait)), Code::kLockTimeout, "held by transaction 1");
}

TEST_F(LockTableAlone, RangeIsNotGrantedWhileAKeyBehindItsSweepHasBeenLocked) {
  const std::vector<KeyRange> ranges = {{"a", "z"}};
  ASSERT_OK(loop_.Wait(Lock(oldest_, "m")));
  auto sweep = locks_.AcquireRanges(middle_, ranges, std::chrono::seconds(1), caller_);
  EXPECT_EQ(locks_.TryAcquire(youngest_, KeySpace::kUser, "b"), nullptr);
  EXPECT_NE(locks_.TryAcquire(oldest_, KeySpace::kUser, "b"), nullptr);

  locks_.Release(oldest_, 0, [](const Record& record) { return record.key() == "m"; });
  while (loop_.Poll()) {
  }
  EXPECT_FALSE(sweep.done());
  locks_.Release(oldest_);
  EXPECT_OK(loop_.Wait(std::move(sweep)));
  EXPECT_EQ(locks_.TryAcquire(oldest_, KeySpace::kUser, "m"), nullptr);
}

}  // namespace
}  // namespace baton
