#include "tests/support/restless_heap.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Expiry : public EngineTest {
 protected:
  static Operation For(std::chrono::milliseconds ttl, Operation write) {
    write.ttl = ttl;
    return write;
  }

  OperationResult Run(Operation operation) const {
    return Must(db->Apply({.operations = {std::move(operation)}})).results.front();
  }

  // How long the key has left, or 0 without a lifetime.
  std::chrono::milliseconds Left(const std::string& key) const {
    const Lifetime lifetime =
        Must(db->Wait(db->database().one_shots().Get(key, {&db->loop()})))->lifetime;
    return std::chrono::milliseconds(lifetime ? lifetime.expires_at - db->clock().WallTime() : 0);
  }

  void RunExpirerAfter(std::chrono::milliseconds time) const {
    db->clock().Advance(time);
    db->maintenance().Sweep();
    ASSERT_OK(db->maintenance().Expire());
  }
};

TEST_F(Expiry, KeyGoesAtItsDeadlineAndNotBefore) {
  Run(For(10s, Operation::Put("k", "v")));
  RunExpirerAfter(9999ms);
  EXPECT_EQ(Left("k"), 1ms);
  RunExpirerAfter(1ms);
  EXPECT_EQ(db->Figure("keys"), 0U);
  EXPECT_EQ(db->Figure("expired_keys"), 1U);
  db->maintenance().Sweep();
  EXPECT_EQ(db->Figure("records"), 0U);
}

TEST_F(Expiry, PutReplacesTheLifetimeAndAddKeepsIt) {
  Run(For(10s, Operation::Add("k", 1)));
  RunExpirerAfter(4s);
  EXPECT_EQ(Run(For(1h, Operation::Add("k", 1))).lifetime.expires_at,
            db->clock().WallTime() + 6000);
  db->Put("k", "7");
  Run(For(1s, Operation::Add("k", 1)));
  RunExpirerAfter(1h);
  EXPECT_EQ(db->Get("k"), "8");
  EXPECT_EQ(Left("k"), 0ms);
}

TEST_F(Expiry, ExpireChangesTheLifetimeAndTheVersionButNotTheValue) {
  const Position first = Run(For(1h, Operation::Put("k", "text"))).version;
  RunExpirerAfter(1s);
  Operation sooner = Operation::Expire("k", 5s);
  sooner.if_version = first;
  EXPECT_GT(Run(sooner).version, first);
  EXPECT_ERROR(db->Apply({.operations = {sooner}}), Code::kConditionFailed, "is at version");
  EXPECT_EQ(Left("k"), 5s);
  RunExpirerAfter(1s);
  Run(Operation::Expire("k", 0s));
  RunExpirerAfter(2h);
  EXPECT_EQ(db->Get("k"), "text");
  EXPECT_ERROR(db->Apply({.operations = {Operation::Expire("none", 1s)}}), Code::kConditionFailed,
               "does not exist");
}

TEST_F(Expiry, SnapshotKeepsSeeingAKeyThatExpires) {
  Run(For(1s, Operation::Put("k", "v")));
  const Txn reader = db->Begin({.read_only = true});
  EXPECT_EQ(Get(reader, "other"), "none");
  RunExpirerAfter(2s);
  db->maintenance().Sweep();
  EXPECT_EQ(db->Get("k"), std::nullopt);
  EXPECT_EQ(Get(reader, "k"), "v");
}

TEST_F(Expiry, ExpiryConflictsWithATransactionThatReadAndWritesTheKey) {
  Run(For(1s, Operation::Put("hold", "ada")));
  const Txn checkout = db->Begin();
  EXPECT_EQ(Get(checkout, "hold"), "ada");
  RunExpirerAfter(1s);
  Put(checkout, "hold", "paid");
  EXPECT_ERROR(Commit(checkout), Code::kConflict);
}

TEST_F(Expiry, NobodyWhoLocksAKeyOrReadsItAloneSeesItOverdue) {
  for (const char* key : {"get", "one-shot", "lock", "add", "id/00000000000000000001"}) {
    Run(For(1s, Operation::Put(key, "5")));
  }
  db->clock().Advance(1s);  // The expirer does not run.
  EXPECT_EQ(KeysOf(db->Begin()->Scan({.locking = Locking::kSkipLocked})), Keys());
  EXPECT_EQ(db->Get("get"), std::nullopt);
  EXPECT_EQ(Run(For(9s, Operation::Add("one-shot", 1))).value, "1");
  EXPECT_EQ(Left("one-shot"), 9s);
  EXPECT_EQ(Get(db->Begin(), "lock", Locking::kWait), "none");

  const Txn txn = db->Begin();
  ASSERT_OK(Write(txn, For(9s, Operation::Add("add", 1))));
  ASSERT_OK(Commit(txn));
  EXPECT_EQ(db->Get("add"), "1");

  Operation numbered = Operation::Put("id/", "new");
  numbered.suffix_from = 0;
  numbered.if_absent = true;
  EXPECT_OK(db->Apply({.operations = {Operation::Add("next", 1), numbered}}));
  EXPECT_EQ(db->Figure("expired_keys"), 5U);
}

TEST_F(Expiry, KeyLockedInTimeStaysForItsHolder) {
  Run(For(1s, Operation::Put("k", "5")));
  const Txn txn = db->Begin();
  EXPECT_EQ(Get(txn, "k", Locking::kWait), "5");
  RunExpirerAfter(2s);
  EXPECT_EQ(Get(txn, "k", Locking::kWait), "5");
  ASSERT_OK(Write(txn, Operation::Add("k", 1)));
  ASSERT_OK(Write(txn, Operation::Expire("k", 3s)));
  ASSERT_OK(Commit(txn));
  EXPECT_EQ(db->Get("k"), "6");
  RunExpirerAfter(3s);
  EXPECT_EQ(db->Figure("keys"), 0U);
}

TEST_F(Expiry, ExpireAtReadCommittedDoesNotBringBackAnOldValue) {
  db->Put("k", "old");
  const Txn first = db->Begin({.isolation = Isolation::kReadCommitted});
  const Txn second = db->Begin({.isolation = Isolation::kReadCommitted});
  ASSERT_OK(Write(first, Operation::Expire("k", 5s)));
  ASSERT_OK(Write(second, Operation::Expire("k", 9s)));
  db->Put("k", "new");
  ASSERT_OK(Commit(first));
  EXPECT_EQ(db->Get("k"), "new");
  EXPECT_EQ(Left("k"), 5s);
  db->Delete("k");
  EXPECT_ERROR(Commit(second), Code::kConditionFailed, "no longer exists");
}

TEST_F(Expiry, LeaseThatChangedHandsIsNotRenewedFromAnOlderSnapshot) {
  for (const Isolation isolation : {Isolation::kSerializable, Isolation::kSnapshot}) {
    db->Put("lease", "ada");
    const Txn renewal = db->Begin({.isolation = isolation});
    ASSERT_OK(Write(renewal, Operation::Expire("lease", 30s)));
    db->Put("lease", "bob");
    EXPECT_ERROR(Commit(renewal), Code::kConflict);
  }
}

TEST_F(Expiry, ValuesThatExpireWritesAgainCountTowardsTheLimit) {
  Reconfigure([](DatabaseOptions& options) { options.limits.transaction_bytes = 1000; });
  const std::vector<Operation> both = {Operation::Expire("a", 1s), Operation::Expire("b", 1s)};
  const Txn txn = db->Begin();
  for (const Operation& expire : both) db->Put(expire.key, std::string(600, 'v'));
  for (const Operation& expire : both) ASSERT_OK(Write(txn, expire));
  EXPECT_ERROR(Commit(txn), Code::kTooLarge);
  EXPECT_ERROR(db->Apply({.operations = both}), Code::kTooLarge);
}

TEST_F(Expiry, RefusalOfARateLimiterTellsWhenToComeBackEvenWhenReplayed) {
  const Operation request = For(1min, Operation::Add("quota", 1, {.max = 1}));
  const Lifetime window = Run(request).lifetime;
  for (int tries = 0; tries < 2; ++tries) {
    const Status refused = StatusOf(db->Apply({.operations = {request}, .idempotency_id = "id"}));
    ASSERT_EQ(refused.code(), Code::kConditionFailed);
    EXPECT_EQ(refused.details().current->lifetime, window);
  }
}

TEST_F(Expiry, WhatRanOutWhileTheServerWasDownIsGoneBeforeItServes) {
  Run(For(2s, Operation::Put("in tier", "v")));
  Run(For(9s, Operation::Put("later", "v")));
  ASSERT_OK(db->maintenance().Checkpoint());
  for (int i = 0; i < 3000; ++i) Run(For(2s, Operation::Put("in log " + std::to_string(i), "v")));
  db->clock().Advance(3s);
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_EQ(db->Figure("keys"), 1U);
  RunExpirerAfter(6s);
  EXPECT_EQ(db->Figure("keys"), 0U);
}

TEST_F(Expiry, ImpossibleLifetimesAreRefused) {
  Operation put = For(1s, Operation::Put("k", "v"));
  put.expires_at = 1;
  EXPECT_ERROR(db->Apply({.operations = {put}}), Code::kInvalidArgument, "not both");
  put.ttl = {};
  for (const UnixMillis time : {UnixMillis{-1}, INT64_MAX}) {
    put.expires_at = time;
    EXPECT_ERROR(db->Apply({.operations = {put}}), Code::kOutOfRange);
  }
}

TEST_F(Expiry, AddStartsAnOverdueCounterAfreshThoughACoarseReadSetCoversIt) {
  Reconfigure([](DatabaseOptions& options) { options.limits.read_set_entries = 2; });
  Run(For(1s, Operation::Put("k", "5")));
  const Txn blind = db->Begin();
  for (const char* key : {"a", "b", "z"}) Get(blind, key);
  Txn holder = Holding({"k"});
  RunExpirerAfter(1s);
  ASSERT_OK(Write(blind, For(1min, Operation::Add("k", 1))));
  auto commit = blind->Commit();
  holder.reset();
  ASSERT_OK(db->Wait(std::move(commit)));
  EXPECT_EQ(db->Get("k"), "1");
  EXPECT_EQ(Left("k"), 1min);
}

TEST_F(Expiry, OneThatSawAKeyCannotWriteItOnceItIsOverdue) {
  for (const std::size_t entries : {2, 100}) {
    Reconfigure([=](DatabaseOptions& options) { options.limits.read_set_entries = entries; });
    Run(For(1s, Operation::Put("k", "5")));
    const Txn txn = db->Begin();
    for (const char* key : {"a", "k", "z"}) Get(txn, key);
    db->clock().Advance(1s);  // The expirer does not run.
    ASSERT_OK(Write(txn, Operation::Add("k", 1)));
    EXPECT_ERROR(Commit(txn), Code::kConflict);
  }
}

TEST_F(Expiry, SkipLockedShowsAnOverdueCounterAsItsOwnAddWillLeaveIt) {
  Run(For(1s, Operation::Put("k", "5")));
  db->clock().Advance(1s);
  const Txn txn = db->Begin();
  ASSERT_OK(Write(txn, For(1min, Operation::Add("k", 1))));
  EXPECT_EQ(Must(db->Wait(txn->Scan({.locking = Locking::kSkipLocked}))).items.at(0).value, "1");
  ASSERT_OK(Commit(txn));
  EXPECT_EQ(db->Get("k"), "1");
  EXPECT_EQ(Left("k"), 1min);
}

TEST_F(Expiry, NoStepOfTheClockEndsALifetimeEarlyOrLate) {
  for (const std::chrono::hours step : {48h, -48h}) {
    const std::uint64_t steps = db->Figure("clock_steps");
    Run(For(1h, Operation::Put("k", "v")));
    db->clock().Step(step);
    Pass(0s);
    Pass(1min);
    EXPECT_EQ(db->Figure("clock_steps"), steps + 1);
    RunExpirerAfter(59min - 1ms);
    EXPECT_EQ(db->Get("k"), "v");
    RunExpirerAfter(1ms);
    EXPECT_EQ(db->Figure("keys"), 0U);
  }
}

TEST_F(Expiry, WhatIsStoredFollowsAStepThatLastsAndNoOther) {
  db->clock().Step(-48h);
  Pass(300ms);
  Run(For(1h, Operation::Put("during a glitch", "v")));
  db->clock().Step(48h);
  Pass(0s);
  ASSERT_OK(db->Restart());
  EXPECT_EQ(Left("during a glitch"), 1h);

  db->clock().Step(48h);
  Pass(0s);
  Pass(ClockSteps::kSettleTime);
  Operation absolute = Operation::Put("absolute", "v");
  absolute.expires_at = db->clock().WallTime() + 1000;
  Run(absolute);
  Run(For(1s, Operation::Put("relative", "v")));
  ASSERT_OK(db->Restart());
  RunExpirerAfter(999ms);
  EXPECT_EQ(db->Figure("keys"), 2U);
  RunExpirerAfter(1ms);
  EXPECT_EQ(db->Figure("keys"), 0U);
}

TEST_F(Expiry, KeyThatIsMovedInMemoryKeepsItsLifetime) {
  static RestlessHeap heap;
  Reconfigure([](DatabaseOptions& options) { options.heap = &heap; });
  for (int i = 0; i < 100; ++i) Run(For(1s, Operation::Put(std::to_string(i), "v")));
  const std::uint64_t moves_before = heap.moves();
  for (int i = 0; i < 5; ++i) db->maintenance().Sweep();
  ASSERT_GT(heap.moves(), moves_before + 200);
  db->Put("7", "for good");
  RunExpirerAfter(1s);
  EXPECT_EQ(db->Figure("keys"), 1U);
}

}  // namespace
}  // namespace baton
