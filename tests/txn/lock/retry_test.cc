// Retries that are sure to finish, and the ranges that they hold for that.

#include <list>
#include <random>
#include <thread>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"
#include "txn/lock/retry_token.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Retries : public EngineTest {
 protected:
  static KeyRange Items() { return KeyRange::Prefix("item/"); }

  static std::string TokenFor(std::vector<KeyRange> ranges) {
    return RetryToken{.ranges = std::move(ranges)}.Encode();
  }

  Txn HoldingItems() const { return db->Begin({.retry_token = TokenFor({Items()})}); }

  Task<Result<OneShotResult>> StartPut(const std::string& key) const {
    return db->StartApply({.operations = {Operation::Put(key, "1")}});
  }
};

TEST_F(Retries, RangeReaderThatLostToAnInsertHoldsTheRangeNextTime) {
  db->Put("item/1", "1");
  const Txn first = db->Begin();
  KeysOf(first->Scan({Items()}));
  ASSERT_OK(db->Apply({.operations = {Operation::Get("total"), Operation::Put("item/2", "1")}}));
  Put(first, "total", "1");
  const Status lost = StatusOf(Commit(first));
  ASSERT_EQ(lost.code(), Code::kConflict);

  const Txn second = db->Begin({.retry_token = lost.details().retry_token});
  EXPECT_EQ(KeysOf(second->Scan({Items()})).size(), 2U);
  // It names a key that the retry will write, and must not hold that while it waits.
  auto insert =
      db->StartApply({.operations = {Operation::Get("a"), Operation::Put("item/3", "1")}});
  EXPECT_TRUE(Waits(insert));
  EXPECT_EQ(db->Get("item/1"), "1");
  db->Put("outside", "1");
  Put(second, "a", "2");
  Put(second, "total", "2");
  const Position total = Must(Commit(second)).version;
  EXPECT_GT(Must(db->Wait(std::move(insert))).commit.version, total);
}

TEST_F(Retries, OneThatLosesOnAnotherKeyEachTimeLocksAllThatItReads) {
  for (const int keys : {20, 2000}) {
    TransactionOptions options;
    std::list<Task<Result<OneShotResult>>> writers;
    for (int tries = 1;; ++tries) {
      ASSERT_LE(tries, 4);
      options.strict = true;
      const Txn txn = db->Begin(options);
      for (int i = 0; i < keys; ++i) Get(txn, "k/" + std::to_string(i));
      writers.push_back(StartPut("k/" + std::to_string(tries)));
      Put(txn, "total", "");
      const Status status = StatusOf(Commit(txn));
      if (status.ok()) break;
      options.retry_token = status.details().retry_token;
    }
    for (auto& writer : writers) EXPECT_OK(db->Wait(std::move(writer)));
  }
}

TEST_F(Retries, RangeWaitsForThoseInsideItAndLetsThemFinish) {
  const Txn inside = Holding({"item/5"});
  Transaction retry(db->database(), db->loop());
  auto begin = retry.Begin({.retry_token = TokenFor({Items()})});
  EXPECT_TRUE(Waits(begin));
  Put(inside, "item/1", "1");
  ASSERT_OK(Commit(inside));
  ASSERT_OK(db->Wait(std::move(begin)));
  EXPECT_EQ(KeysOf(retry.Scan({Items()})), Keys{"item/1"});
}

TEST_F(Retries, OverlappingRangesTakeTurns) {
  Txn first = HoldingItems();
  const Txn beside = db->Begin({.retry_token = TokenFor({{"a", "item/"}, {"x", ""}})});
  Transaction second(db->database(), db->loop());
  auto begin = second.Begin({.retry_token = TokenFor({{"item/5", "j"}})});
  EXPECT_TRUE(Waits(begin));
  first.reset();
  EXPECT_OK(db->Wait(std::move(begin)));
  db->Put("item/4", "");
}

TEST_F(Retries, WaitsForARangeEndLikeOtherWaits) {
  const Txn writer = Holding({"z"});
  const Txn holder = HoldingItems();
  EXPECT_EQ(Get(db->Begin(), "item/1", Locking::kNoWait), "LOCK_BUSY");
  auto put = StartPut("item/1");
  Pass(10s);
  EXPECT_ERROR(db->Wait(std::move(put)), Code::kLockTimeout, "the range");

  auto behind_range = writer->Get("item/1", Locking::kWait);
  EXPECT_EQ(Get(holder, "z", Locking::kWait), "none") << "a retry keeps its age";
  EXPECT_EQ(Outcome(std::move(behind_range)), "DEADLOCK");
}

TEST_F(Retries, WorkerThatARangeKeptOutIsWokenAfterIt) {
  db->Put("item/1", "");
  Txn holder = HoldingItems();
  const Txn worker = db->Begin();
  auto take = worker->Scan({.range = Items(), .locking = Locking::kSkipLocked, .wait = 1h});
  EXPECT_TRUE(Waits(take));
  holder.reset();
  EXPECT_EQ(KeysOf(std::move(take)), Keys{"item/1"});
}

TEST_F(Retries, WorkerDoesNotWaitForAJobInARangeThatItHolds) {
  const Txn worker = HoldingItems();
  auto take = worker->Scan({.range = Items(), .locking = Locking::kSkipLocked, .wait = 1h});
  ASSERT_FALSE(Waits(take));
  EXPECT_EQ(KeysOf(std::move(take)), Keys());
}

TEST_F(Retries, ForgedRangesAreRefused) {
  for (const std::string& token :
       {TokenFor({{"b", "a"}}), TokenFor({{"a", "c"}, {"b", "d"}}),
        TokenFor({{"a", ""}, {"b", ""}}), TokenFor({{"a", "b"}}).substr(0, 13)}) {
    Transaction txn(db->database(), db->loop());
    EXPECT_ERROR(db->Wait(txn.Begin({.retry_token = token})), Code::kInvalidArgument, "token");
  }
}

TEST_F(Retries, SumsFinishWithinAFewTriesWhileInsertsPourIn) {
  std::list<std::jthread> inserters;
  for (int thread = 0; thread < 3; ++thread) {
    inserters.emplace_back([this, seed = TestSeed() + thread](const std::stop_token& stop) {
      RunLoop loop;
      for (std::mt19937_64 random(seed); !stop.stop_requested();) {
        const std::string key = "item/" + std::to_string(random() % 3000);
        OneShot insert{.operations = {Operation::Get("a total"), Operation::Put(key, "1")}};
        EXPECT_OK(loop.Wait(db->database().one_shots().Apply(std::move(insert), {&loop})));
      }
    });
  }
  for (int retried = 0; retried < TestRounds(30);) {
    TransactionOptions options;
    for (int tries = 1;; ++tries) {
      ASSERT_LE(tries, 2);
      const Txn txn = db->Begin(options);
      const std::uint64_t count = Must(db->Wait(txn->Count(Items())));
      std::this_thread::sleep_for(1ms);
      Put(txn, "a total", std::to_string(count));
      const Status status = StatusOf(Commit(txn));
      if (status.ok()) break;
      ASSERT_EQ(status.code(), Code::kConflict) << status.ToString();
      options.retry_token = status.details().retry_token;
      ++retried;
    }
  }
}

}  // namespace
}  // namespace baton
