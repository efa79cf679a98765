// The retry gate and a lock table, without a log or a Database.

#include "txn/lock/retry_gate.h"

#include <gtest/gtest.h>

#include <chrono>
#include <deque>
#include <optional>
#include <stop_token>
#include <string>

#include "base/run_loop.h"
#include "tests/support/assertions.h"
#include "tests/support/test_store.h"
#include "txn/lock/lock_table.h"

namespace baton {
namespace {

class FullRetryGate : public testing::Test, protected TestStore {
 protected:
  static constexpr std::chrono::seconds kTimeout{10};

  struct Retry {
    explicit Retry(TransactionId id, Instant born) : locker(id, born) {}

    Locker locker;
    RetryGate::Pass pass{locker};
    std::optional<Task<>> entering;
    std::optional<Task<Result<Record*>>> locking;
  };

  FullRetryGate() {
    for (std::size_t i = 0; i < RetryGate::kPlaces; ++i) EXPECT_TRUE(GoesOn(Arrive()));
  }

  ~FullRetryGate() override {
    stop_.request_stop();
    while (loop_.Poll()) {
    }
    locks_.Release(holder_);
  }

  Retry& Arrive(std::chrono::milliseconds timeout = kTimeout) {
    Retry& retry = retries_.emplace_back(retries_.size() + 2, clock.Now());
    retry.entering.emplace(gate_.Enter(retry.pass, timeout, caller_));
    return retry;
  }

  bool GoesOn(const Retry& retry) {
    loop_.Poll();
    return retry.entering && retry.entering->done();
  }

  void WaitForLock(Retry& retry, const std::string& key) {
    ASSERT_NE(locks_.TryAcquire(holder_, KeySpace::kUser, key), nullptr);
    const std::string& kept = keys_.emplace_back(key);
    retry.locking.emplace(
        locks_.Acquire(retry.locker, {.key = kept, .timeout = kTimeout}, caller_));
  }

  void Pass(std::chrono::milliseconds time) {
    clock.Advance(time);
    gate_.Tick();
  }

  RunLoop loop_;
  std::stop_source stop_;
  Caller caller_{&loop_, stop_.get_token()};
  WorkQueues work_{store, clock, waits};
  LockTable locks_{store, work_, clock, waits, GrantOrder::kFifo};
  Locker holder_{1, clock.Now()};
  RetryGate gate_{clock, waits};
  std::deque<std::string> keys_;
  std::deque<Retry> retries_;
};

TEST_F(FullRetryGate, EachThatEndsLetsInTheOneThatHasWaitedLongest) {
  const Retry& first = Arrive();
  const Retry& second = Arrive();
  Pass(RetryGate::kKeptMin / 2);
  EXPECT_FALSE(GoesOn(first));
  EXPECT_EQ(gate_.waiting(), 2);

  retries_[3].pass.Leave();
  retries_[3].pass.Leave();
  EXPECT_TRUE(GoesOn(first));
  EXPECT_FALSE(GoesOn(second));
  retries_[0].pass.Leave();
  EXPECT_TRUE(GoesOn(second));
  EXPECT_EQ(gate_.waiting(), 0);
}

TEST_F(FullRetryGate, SlowClientsLoseTheirPlacesAndCannotGiveThemUpTwice) {
  for (std::size_t i = 0; i < RetryGate::kPlaces; ++i) Arrive();
  const Retry& last_in = retries_.back();
  const Retry& left_out = Arrive();
  Pass(RetryGate::kKeptMin);
  EXPECT_TRUE(GoesOn(last_in));
  retries_[0].pass.Leave();
  EXPECT_FALSE(GoesOn(left_out));
}

TEST_F(FullRetryGate, QueueOfOneHotKeyKeepsOnlyOnePlace) {
  for (Retry& retry : retries_) WaitForLock(retry, "hot");
  for (std::size_t i = 1; i < RetryGate::kPlaces; ++i) Arrive();
  const Retry& last_in = retries_.back();
  const Retry& left_out = Arrive();
  Pass(RetryGate::kKeptMin);
  EXPECT_TRUE(GoesOn(last_in));
  EXPECT_FALSE(GoesOn(left_out));
}

TEST_F(FullRetryGate, ConvoyOverManyKeysKeepsItsPlacesButNotForEver) {
  for (Retry& retry : retries_) WaitForLock(retry, std::to_string(retry.locker.id()));
  const Retry& next = Arrive();
  Pass(RetryGate::kKeptMax / 2);
  EXPECT_FALSE(GoesOn(next));
  Pass(RetryGate::kKeptMax / 2);
  EXPECT_TRUE(GoesOn(next));
}

TEST_F(FullRetryGate, WaitTakesAtMostHalfOfTheTimeoutOrOfTheCallersTime) {
  const Retry& brief = Arrive(std::chrono::milliseconds(8));
  caller_.deadline = clock.Now() + std::chrono::milliseconds(16);
  const Retry& hurried = Arrive();
  Pass(std::chrono::milliseconds(4));
  EXPECT_TRUE(GoesOn(brief));
  EXPECT_FALSE(GoesOn(hurried));
  Pass(std::chrono::milliseconds(4));
  EXPECT_TRUE(GoesOn(hurried));
}

TEST_F(FullRetryGate, StopEndsAWaitThatIsUnderWayOrYetToBegin) {
  const Retry& waiting = Arrive();
  stop_.request_stop();
  EXPECT_TRUE(GoesOn(waiting));
  EXPECT_TRUE(GoesOn(Arrive()));
}

}  // namespace
}  // namespace baton
