#include <fmt/core.h>

#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"

namespace baton {
namespace {

class Transactions : public EngineTest {
 protected:
  // Each reads both keys and writes one. Returns how the second commit ends.
  Status WriteSkew(Isolation isolation) {
    const Txn a = db->Begin({.isolation = isolation});
    const Txn b = db->Begin({.isolation = isolation});
    for (const char* key : {"x", "y"}) EXPECT_EQ(Get(a, key), Get(b, key));
    Put(a, "x", "a");
    Put(b, "y", "b");
    EXPECT_OK(Commit(a));
    return Commit(b).status();
  }

  Status LostUpdate(Isolation isolation) {
    const Txn slow = db->Begin({.isolation = isolation});
    Get(slow, "x");
    db->Put("x", "fast");
    Put(slow, "x", "slow");
    return Commit(slow).status();
  }
};

TEST_F(Transactions, EachLevelRefusesWhatItPromisesTo) {
  for (const char* key : {"x", "y"}) db->Put(key, "0");
  const Status skew = WriteSkew(Isolation::kSerializable);
  EXPECT_ERROR(skew, Code::kConflict, "\"x\" changed");
  EXPECT_EQ(skew.details().keys, (Keys{"x", "y"}));
  EXPECT_OK(WriteSkew(Isolation::kSnapshot));

  EXPECT_ERROR(LostUpdate(Isolation::kSerializable), Code::kConflict, "\"x\"");
  EXPECT_ERROR(LostUpdate(Isolation::kSnapshot), Code::kConflict, "\"x\"");
  EXPECT_OK(LostUpdate(Isolation::kReadCommitted));
  EXPECT_EQ(db->Figure("conflicts"), 3U);
  EXPECT_EQ(db->Figure("conservative_conflicts"), 0U);
}

TEST_F(Transactions, ReadCommittedRenewsItsSnapshotExceptBetweenPages) {
  const Txn txn = db->Begin({.isolation = Isolation::kReadCommitted});
  EXPECT_EQ(Get(txn, "x"), "none");
  db->Put("x", "1");
  EXPECT_EQ(Get(txn, "x"), "1");
  db->Put("y", "1");
  EXPECT_EQ(KeysOf(txn->Scan({.continues = true})), Keys{"x"});
  EXPECT_EQ(KeysOf(txn->Scan({})), (Keys{"x", "y"}));
}

TEST_F(Transactions, DeferrableReaderNeverFailsAndTheWriterDoes) {
  const Txn writer = db->Begin();
  Get(writer, "y");
  db->Put("y", "1");
  const Txn reader = db->Begin({.read_only = true, .deferrable = true});
  EXPECT_EQ(Get(reader, "y"), "1");
  Put(writer, "x", "1");
  EXPECT_ERROR(Commit(writer), Code::kConflict);
  db->clock().Advance(std::chrono::hours(12));
  reader->CancelIfIdle(db->clock().Now());
  EXPECT_EQ(Get(reader, "x"), "none");
  EXPECT_OK(Commit(reader));
}

TEST_F(Transactions, FailureDoomsUntilASavepointRevives) {
  const Txn txn = db->Begin();
  Put(txn, "kept", "1");
  ASSERT_OK(txn->Savepoint("s"));
  Put(txn, "dropped", "1");
  EXPECT_ERROR(Write(txn, Operation::Put("big", std::string(2 * kMiB + 1, 'v'))), Code::kTooLarge,
               "2MiB");
  EXPECT_EQ(Get(txn, "kept"), "ABORTED");
  ASSERT_OK(txn->RollBackTo("s"));
  ASSERT_OK(Commit(txn));
  EXPECT_EQ(db->Get("kept"), "1");
  EXPECT_EQ(db->Get("dropped"), std::nullopt);
}

TEST_F(Transactions, ConflictIsFinalAndFreesLocksAtOnce) {
  const Txn txn = Holding({"held"});
  Get(txn, "x");
  ASSERT_OK(txn->Savepoint("s"));
  db->Put("x", "1");
  EXPECT_EQ(Get(txn, "x", Locking::kWait), "CONFLICT");
  EXPECT_EQ(Get(db->Begin(), "held", Locking::kNoWait), "none");
  EXPECT_ERROR(txn->RollBackTo("s"), Code::kAborted, "CONFLICT");
}

TEST_F(Transactions, RollingBackToASavepointFreesLocksAndKeepsReads) {
  const Txn txn = db->Begin();
  ASSERT_OK(txn->Savepoint("s"));
  Get(txn, "x", Locking::kWait);
  ASSERT_OK(txn->RollBackTo("s"));

  const Txn other = db->Begin();
  EXPECT_EQ(Get(other, "x", Locking::kNoWait), "none");
  Get(other, "y");
  Put(other, "x", "1");
  ASSERT_OK(Commit(other));
  Put(txn, "y", "1");
  EXPECT_ERROR(Commit(txn), Code::kConflict);
}

// Quadratic work would take minutes.
TEST_F(Transactions, SavepointsNestDeeply) {
  const Txn txn = db->Begin();
  for (int i = 0; i < 50'000; ++i) {
    ASSERT_OK(txn->Savepoint(std::to_string(i)));
    Put(txn, "x", std::to_string(i));
  }
  for (int i = 49'999; i > 6; --i) ASSERT_OK(txn->RollBackTo(std::to_string(i)));
  EXPECT_EQ(Get(txn, "x"), "6");
}

TEST_F(Transactions, BoundsAreCheckedAtCommitEvenIfTheKeyIsThenDeleted) {
  db->Put("balance", "10");
  const Txn txn = db->Begin();
  ASSERT_OK(Write(txn, Operation::Add("balance", -100, {.min = 0})));
  ASSERT_OK(Write(txn, Operation::Add("other", 100)));
  ASSERT_OK(Write(txn, Operation::Delete("balance")));
  const Status failure = Commit(txn).status();
  EXPECT_ERROR(failure, Code::kConditionFailed, "below the min of 0");
  EXPECT_EQ(failure.details().current.value_or(Entry()).value, "10");
  EXPECT_EQ(db->Get("other"), std::nullopt);
}

TEST_F(Transactions, ReadOnlyCannotWriteOrLock) {
  EXPECT_ERROR(Write(db->Begin({.read_only = true}), Operation::Delete("x")), Code::kReadOnly);
  EXPECT_EQ(Get(db->Begin({.read_only = true}), "x", Locking::kWait), "READ_ONLY");
}

TEST_F(Transactions, CoarsenedReadSetStaysBoundedAndForgetsNothing) {
  const Limits limits{.read_set_entries = 128};
  ReadSet reads(limits);
  Keys keys;
  for (int i = 0; i < 5000; ++i) {
    reads.Add(keys.emplace_back(fmt::format("{}/{}", i % 2 == 0 ? "accounts" : "users", i * 7919)));
    ASSERT_LE(reads.keys().size() + reads.ranges().size(), 128U);
  }
  for (const std::string& key : keys) ASSERT_TRUE(reads.Contains(key)) << key;
  EXPECT_FALSE(reads.Contains("orders/1")) << "the gap between kinds of keys should be kept";
}

TEST_F(Transactions, OnlyAConflictThatRestsOnACoarsenedReadSetIsConservative) {
  Reconfigure([](DatabaseOptions& options) { options.limits.read_set_entries = 128; });
  for (const Isolation isolation : {Isolation::kSnapshot, Isolation::kSerializable}) {
    const Txn slow = db->Begin({.isolation = isolation});
    for (int i = 0; i < 1000; ++i) Get(slow, std::to_string(i));
    db->Put("7", "fast");
    Put(slow, "7", "slow");
    EXPECT_ERROR(Commit(slow), Code::kConflict);
    EXPECT_EQ(db->Figure("conservative_conflicts"), isolation == Isolation::kSnapshot ? 0U : 1U);
  }
}

TEST_F(Transactions, ClearThatNeedNotWaitSucceedsPastItsDeadline) {
  db->Put("x", "1");
  const Caller late{.executor = &db->loop(), .deadline = db->database().clock().Now()};
  EXPECT_EQ(Must(db->Wait(ClearOnce(db->database(), {}, late))).count, 1U);
}

TEST_F(Transactions, GetIsRefusedAsAWrite) {
  EXPECT_ERROR(Write(db->Begin(), Operation::Get("x")), Code::kInvalidArgument, "only a put");
}

TEST_F(Transactions, TransactionAtTheLimitCommitsAndOneBeyondItDoesNot) {
  Reconfigure([](DatabaseOptions& options) { options.limits.transaction_keys = 3000; });
  Txn fits = db->Begin();
  Txn beyond = db->Begin();
  for (int i = 0; i < 3000; ++i) {
    Put(fits, std::to_string(i), std::string(1000, 'v'));
    Put(beyond, std::to_string(i), "");
  }
  EXPECT_ERROR(Write(beyond, Operation::Delete("more")), Code::kTooLarge, "3000 keys");
  EXPECT_ERROR(Commit(beyond), Code::kAborted);
  ASSERT_OK(Commit(fits));
  fits.reset();
  beyond.reset();
  ASSERT_OK(db->Restart());
  EXPECT_EQ(Must(db->Wait(CountOnce(db->database(), {}, db->loop()))), 3000U);
  EXPECT_EQ(Must(db->Wait(ClearOnce(db->database(), {}, {&db->loop()}))).count, 3000U);
  EXPECT_EQ(db->Figure("keys"), 0U);
}

TEST_F(Transactions, PagesOfAStandaloneScanShareOneSnapshot) {
  Reconfigure([](DatabaseOptions& options) { options.limits.page_bytes = 1; });
  for (const char* key : {"a", "b", "c"}) db->Put(key, "");
  PagedScan scan(db->database(), {.limit = 2}, db->loop());
  EXPECT_EQ(KeysOf(scan.Next()), Keys{"a"});
  db->Delete("b");
  const Page last = Must(db->Wait(scan.Next()));
  EXPECT_EQ(last.items.at(0).key, "b");
  EXPECT_FALSE(last.more);
}

TEST_F(Transactions, RepeatUnderAnIdGetsTheFirstAnswer) {
  const auto attempt = [this](const std::string& first_write) {
    const Txn txn = db->Begin({.idempotency_id = "id"});
    EXPECT_OK(Write(txn, Operation::Add(first_write, 1)));
    Put(txn, "seen", Get(txn, "seen") + "!");
    return Commit(txn);
  };
  const baton::Commit first = Must(attempt("n"));
  ASSERT_OK(db->Restart());
  const baton::Commit repeat = Must(attempt("n"));
  EXPECT_TRUE(repeat.replayed && !first.replayed);
  EXPECT_EQ(repeat.version, first.version);
  EXPECT_ERROR(attempt("m"), Code::kInvalidArgument, "different request");
  EXPECT_EQ(db->Get("n"), "1");
  EXPECT_EQ(db->Get("seen"), "none!");
}

}  // namespace
}  // namespace baton
