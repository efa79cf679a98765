// What idempotency ids cost, and when they go. apply_test.cc has what they answer.

#include <fmt/core.h>

#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class StoredIds : public EngineTest {
 protected:
  static OneShot Pay(int number) {
    return {.operations = {Operation::Add("balance", 100)},
            .idempotency_id = fmt::format("3f2b8c1e-7a54-4d09-b6e1-{:012}", number)};
  }

  bool IsStored(int number) const { return Must(db->Apply(Pay(number))).commit.replayed; }

  void SetTtl(std::chrono::milliseconds ttl) const {
    Limits limits = db->database().limits();
    limits.idempotency_ttl = ttl;
    db->database().SetLimits(limits);
  }

  void ExpireAfter(std::chrono::milliseconds time) const {
    db->clock().Advance(time);
    ASSERT_OK(db->maintenance().Expire());
  }
};

TEST_F(StoredIds, HaveABudgetAndAnErrorOfTheirOwnAndTakeUnder100BytesEach) {
  Reconfigure([](DatabaseOptions& options) {
    options.limits.memory_bytes = 4 * kMiB;
    options.log.durability = wal::Durability::kNone;
  });
  int stored = 0;
  while (db->Apply(Pay(stored)).ok()) ++stored;
  EXPECT_ERROR(db->Apply(Pay(stored)), Code::kTooManyIds, "idempotency-ttl");
  Transaction txn(db->database(), db->loop());
  EXPECT_ERROR(db->Wait(txn.Begin({.idempotency_id = "new"})), Code::kTooManyIds);
  EXPECT_EQ(db->Figure("idempotency_ids"), stored);
  EXPECT_EQ(db->Figure("max_idempotency_bytes"), kMiB);
  EXPECT_LT(db->Figure("idempotency_bytes"), 100 * stored);
  db->maintenance().Sweep();
  EXPECT_EQ(db->Figure("records"), 1U);

  EXPECT_TRUE(IsStored(0));
  db->Put("data", "still fits");
  ExpireAfter(24h);
  EXPECT_EQ(db->Figure("idempotency_bytes"), 0U);
  EXPECT_FALSE(IsStored(stored));
}

TEST_F(StoredIds, LowerTtlAppliesToThoseInTheTierAndTheLog) {
  ASSERT_FALSE(IsStored(1));
  ASSERT_OK(db->maintenance().Checkpoint());
  ASSERT_FALSE(IsStored(2));
  db->clock().Advance(1h);
  ASSERT_FALSE(IsStored(3));
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  SetTtl(2h);
  ExpireAfter(1h - 1ms);
  EXPECT_TRUE(IsStored(1) && IsStored(2));
  ExpireAfter(1ms);
  EXPECT_EQ(db->Figure("idempotency_ids"), 1U);

  ASSERT_OK(db->maintenance().Checkpoint());
  ASSERT_OK(db->Restart());
  EXPECT_EQ(db->Figure("idempotency_ids"), 1U);
  EXPECT_TRUE(IsStored(3));
}

TEST_F(StoredIds, HigherTtlDoesNotLengthenThoseStored) {
  SetTtl(1h);
  ASSERT_FALSE(IsStored(1));
  SetTtl(24h);
  db->clock().Advance(1h);
  EXPECT_FALSE(IsStored(1));
  ExpireAfter(2h);
  EXPECT_TRUE(IsStored(1)) << "its second use has a life of its own";
}

TEST_F(StoredIds, OutliveAStepOfTheClock) {
  OneShot pay = Pay(1);
  pay.operations.front().ttl = 1h;
  const Lifetime lifetime = Must(db->Apply(pay)).results.at(0).lifetime;
  db->clock().Step(48h);
  for (int i = 0; i < 3; ++i) {
    Pass(ClockSteps::kSettleTime);
    ExpireAfter(0s);
    EXPECT_EQ(Must(db->Apply(pay)).results.at(0).lifetime, lifetime);
  }
  EXPECT_EQ(db->Get("balance"), "100");
}

}  // namespace
}  // namespace baton
