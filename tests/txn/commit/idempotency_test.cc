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

TEST_F(StoredIds, WithALifetimeOfTheirOwnIgnoreTheDefaultButNotTheMaximum) {
  const auto pay_for = [this](int number, std::chrono::milliseconds ttl) {
    OneShot pay = Pay(number);
    pay.idempotency.ttl = ttl;
    return db->Apply(pay);
  };
  EXPECT_ERROR(pay_for(0, std::chrono::days(91)), Code::kTooLarge, "max-idempotency-ttl");
  ASSERT_OK(pay_for(1, 72h));
  ASSERT_OK(pay_for(2, 1s));
  ASSERT_OK(pay_for(3, 3s));
  ExpireAfter(1s);
  EXPECT_EQ(db->Figure("idempotency_ids"), 2U);
  ExpireAfter(2s);
  EXPECT_EQ(db->Figure("idempotency_ids"), 1U) << "its memory is freed as soon";

  ASSERT_OK(db->maintenance().Checkpoint());
  ASSERT_OK(db->Restart());
  SetTtl(1h);
  ExpireAfter(48h);
  EXPECT_TRUE(IsStored(1));
  Limits limits = db->database().limits();
  limits.idempotency_ttl_max = 47h;
  db->database().SetLimits(limits);
  ExpireAfter(1h);
  EXPECT_EQ(db->Figure("idempotency_ids"), 0U);
}

TEST_F(StoredIds, AreLookedUpOnceTheirRequestHasEnded) {
  const auto look_up = [this](std::string_view principal) {
    return db->database().one_shots().LookUpId("id",
                                               {.executor = &db->loop(), .principal = principal});
  };
  Txn txn = db->Begin({.idempotency_id = "id", .idempotency = {.ttl = 1h}});
  auto pending = look_up("");
  ASSERT_TRUE(Waits(pending));
  ASSERT_OK(txn->SetResult("order 7"));
  const Position version = Must(Commit(txn)).version;
  const std::optional<StoredId> stored = Must(db->Wait(std::move(pending)));
  ASSERT_TRUE(stored && stored->succeeded);
  EXPECT_EQ(stored->version, version);
  EXPECT_EQ(stored->lifetime.expires_at, db->clock().SteadyTime() + 3'600'000);
  EXPECT_FALSE(Must(db->Wait(look_up("another"))));

  txn.reset();
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_EQ(Must(db->Wait(look_up("")))->result, "order 7");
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
