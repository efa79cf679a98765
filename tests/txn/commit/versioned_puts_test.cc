// Puts that end their key with the commit's version. tests/interleaving has their races.

#include <algorithm>
#include <list>
#include <thread>

#include "base/error.h"
#include "base/key_suffix.h"
#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class AppendedVersions : public EngineTest {
 protected:
  std::vector<Item> Stored() const {
    return Must(db->Wait(ScanOnce(db->database(), {}, db->loop()))).items;
  }
  OperationResult Append(const std::string& prefix) const {
    return Must(db->Apply({.operations = {Operation::Append(prefix, "v")}})).results.at(0);
  }
};

TEST_F(AppendedVersions, OneShotNamesItsKeysAndSoDoesARepeatAfterARestart) {
  const OneShot request{.operations = {Operation::Append("q/", "first"), Operation::Put("z", ""),
                                       Operation::Append("a/", "other"),
                                       Operation::Append("q/", "second"), Operation::Count({})},
                        .idempotency_id = "id"};
  const OneShotResult first = Must(db->Apply(request));
  const Position version = first.commit.version;
  const std::string digits = KeySuffix(version);
  ASSERT_EQ(digits.size(), 20U);
  EXPECT_EQ(first.results.at(0).key, "q/" + digits);
  EXPECT_EQ(first.results.at(2).key, "a/" + digits);
  EXPECT_EQ(first.results.at(3).key, "q/" + digits + "/00000000000000000001");
  EXPECT_EQ(first.results.at(4).count, 1U) << "its own reads do not see them";

  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_EQ(Must(db->Apply(request)).results, first.results);
  EXPECT_EQ(Stored(), (std::vector<Item>{{first.results[2].key, "other", version},
                                         {first.results[0].key, "first", version},
                                         {first.results[3].key, "second", version},
                                         {"z", "", version}}));
}

TEST_F(AppendedVersions, TransactionKeepsThoseThatItHasNotRolledBack) {
  const Txn txn = db->Begin();
  ASSERT_OK(Write(txn, Operation::Append("q/", "kept")));
  ASSERT_OK(txn->Savepoint("here"));
  ASSERT_OK(Write(txn, Operation::Append("q/", "dropped")));
  ASSERT_OK(txn->RollBackTo("here"));
  ASSERT_OK(Write(txn, Operation::Append("q/", "next")));
  EXPECT_EQ(KeysOf(txn->Scan({})), Keys{});
  db->Put("unrelated", "");
  db->Delete("unrelated");
  const Position version = Must(Commit(txn)).version;
  EXPECT_EQ(Stored(), (std::vector<Item>{{VersionedKey("q/", version), "kept", version},
                                         {VersionedKey("q/", version, 1), "next", version}}));
}

TEST_F(AppendedVersions, FailureWritesNone) {
  EXPECT_ERROR(db->Apply({.operations = {Operation::Append("q/", ""), Operation::Fail("no")},
                          .idempotency_id = "id"}),
               Code::kConditionFailed);
  const Txn loser = db->Begin({.strict = true});
  EXPECT_EQ(Get(loser, "read"), "none");
  ASSERT_OK(Write(loser, Operation::Append("q/", "")));
  db->Put("read", "");
  EXPECT_ERROR(Commit(loser), Code::kConflict);
  EXPECT_EQ(Stored().size(), 1U);
}

TEST_F(AppendedVersions, TakeNoConditionAndCountTheirDigitsAgainstTheLimit) {
  Operation conditional = Operation::Append("q/", "");
  conditional.if_absent = true;
  EXPECT_ERROR(db->Apply({.operations = {conditional}}), Code::kInvalidArgument, "a new key");
  EXPECT_ERROR(Write(db->Begin(), conditional), Code::kInvalidArgument, "a new key");

  const std::string longest(db->database().limits().key_bytes - kSuffixDigits, 'k');
  EXPECT_EQ(Append(longest).key.size(), db->database().limits().key_bytes);
  const Operation too_long = Operation::Append(longest + 'k', "");
  EXPECT_ERROR(db->Apply({.operations = {too_long}}), Code::kTooLarge);
  EXPECT_ERROR(Write(db->Begin(), too_long), Code::kTooLarge);
  EXPECT_EQ(Append("").key.size(), kSuffixDigits);
}

// As after an import from a server whose versions were ahead. A put takes about 50 bytes of log, so
// these keys stand for the next hundred versions or so, and one of them for its own.
TEST_F(AppendedVersions, NeverOverwriteAKeyThatIsThere) {
  constexpr Position kAhead = 5000;
  for (const bool in_transaction : {false, true}) {
    const std::string prefix = in_transaction ? "t/" : "o/";
    const auto fill_from = [&](Position first) {
      OneShot fill;
      for (Position version = first; version < first + kAhead; ++version) {
        fill.operations.push_back(Operation::Put(VersionedKey(prefix, version), "imported"));
      }
      return Must(db->Apply(fill)).commit.version;
    };
    const Position start = db->Put("start", "");
    const Position after_trial = fill_from(0);
    const Position filled = fill_from(2 * after_trial - start);
    ASSERT_EQ(db->Get(VersionedKey(prefix, filled + 1)), "imported");

    const Txn txn = db->Begin();
    ASSERT_OK(Write(txn, Operation::Append(prefix, "v")));
    const Position version = in_transaction ? Must(Commit(txn)).version : Append(prefix).version;
    EXPECT_GE(version, filled + kAhead);
    EXPECT_EQ(Must(db->Wait(CountOnce(db->database(), KeyRange::Prefix(prefix), db->loop()))),
              2 * kAhead + 1);
  }
}

TEST_F(AppendedVersions, WaitForALockedRange) {
  const Txn inside = Holding({"q/0"});
  auto count = db->StartApply({.operations = {Operation::Count(KeyRange::Prefix("q/"))}});
  ASSERT_TRUE(Waits(count));
  auto one_shot =
      db->StartApply({.operations = {Operation::Add("n", 1), Operation::Append("q/", "")}});
  const Txn txn = db->Begin();
  ASSERT_OK(Write(txn, Operation::Append("q/", "")));
  auto commit = txn->Commit();
  EXPECT_TRUE(Waits(one_shot) && Waits(commit));

  ASSERT_OK(Commit(inside));
  EXPECT_EQ(Must(db->Wait(std::move(count))).results.at(0).count, 0U);
  EXPECT_EQ(Must(db->Wait(std::move(one_shot))).results.at(0).value, "1");
  EXPECT_OK(db->Wait(std::move(commit)));
  EXPECT_EQ(Stored().size(), 3U);
}

TEST_F(AppendedVersions, KeepTheirLifetimeDelayAndLease) {
  const Caller caller{&db->loop()};
  const LeaseId lease = Must(db->Wait(db->database().lessor().Grant(1h, caller))).id;
  Operation leased = Operation::Append("lease/", "");
  leased.lease = lease;
  Operation timed = Operation::Append("q/", "");
  timed.ttl = 2min;
  timed.delay = 1min;
  const OneShotResult made = Must(db->Apply({.operations = {leased, timed}}));
  EXPECT_EQ(Must(db->database().leases().Show(lease)).keys, Keys{made.results.at(0).key});

  const ScanOptions jobs{.range = KeyRange::Prefix("q/"), .locking = Locking::kSkipLocked};
  EXPECT_EQ(KeysOf(db->Begin()->Scan(jobs)), Keys{});
  Pass(1min);
  db->maintenance().Sweep();
  EXPECT_EQ(KeysOf(db->Begin()->Scan(jobs)), Keys{made.results.at(1).key});
  Pass(1min);
  EXPECT_EQ(db->Get(made.results.at(1).key), std::nullopt);

  ASSERT_OK(db->Wait(db->database().lessor().Revoke(lease, caller)));
  EXPECT_ERROR(db->Apply({.operations = {timed, leased}}), Code::kConditionFailed, "has ended");
  EXPECT_EQ(Stored(), std::vector<Item>{});
}

// Each way of appending also tells how many keys it found before its own, where it can.
class Appender {
 public:
  static constexpr std::int64_t kUncounted = -1;

  explicit Appender(Database& database) : database_(database) {}

  std::pair<Position, std::int64_t> Append(int way) {
    OneShot request{.operations = {Operation::Append("q/", "")}};
    if (way == 0) return {Apply(request).commit.version, kUncounted};
    if (way == 1) {
      request.operations.push_back(Operation::Count(KeyRange::Prefix("q/")));
      const OneShotResult result = Apply(request);
      return {result.commit.version, result.results.at(1).count};
    }
    for (TransactionOptions options{.strict = true};;) {
      Transaction transaction(database_, loop_);
      const Result<std::pair<Position, std::int64_t>> outcome =
          CountAndAppend(transaction, options);
      if (outcome.ok()) return *outcome;
      EXPECT_TRUE(IsRetryable(outcome.status().code())) << outcome.status().ToString();
      options.retry_token = outcome.status().details().retry_token;
    }
  }

 private:
  OneShotResult Apply(const OneShot& request) {
    return Must(loop_.Wait(database_.one_shots().Apply(request, {&loop_})));
  }

  Result<std::pair<Position, std::int64_t>> CountAndAppend(Transaction& transaction,
                                                           const TransactionOptions& options) {
    BATON_TRY(loop_.Wait(transaction.Begin(options)));
    const Result<std::uint64_t> count = loop_.Wait(transaction.Count(KeyRange::Prefix("q/")));
    BATON_TRY(count);
    BATON_TRY(loop_.Wait(transaction.Write(Operation::Append("q/", ""))));
    const Result<baton::Commit> commit = loop_.Wait(transaction.Commit());
    BATON_TRY(commit);
    return std::pair<Position, std::int64_t>(commit->version, *count);
  }

  Database& database_;
  RunLoop loop_;
};

// The clock stands still, so a deadlock that nobody notices hangs the test.
TEST_F(AppendedVersions, EveryCountSeesExactlyTheEarlierOnes) {
  constexpr int kThreads = 4;
  constexpr int kEach = 700;  // Enough for the last read sets to be large.
  for (int round = TestRounds(1); round > 0 && !HasFailure(); --round) {
    Reconfigure([](DatabaseOptions& options) { options.log.durability = wal::Durability::kNone; });
    std::vector<std::pair<Position, std::int64_t>> appended(std::size_t{kThreads} * kEach);
    {
      const std::jthread pruner([this](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) db->maintenance().Sweep();
      });
      std::list<std::jthread> threads;
      for (int thread = 0; thread < kThreads; ++thread) {
        threads.emplace_back([&, thread] {
          Appender appender(db->database());
          for (int i = 0; i < kEach; ++i) appended[thread * kEach + i] = appender.Append(i % 3);
        });
      }
    }
    std::ranges::sort(appended);
    const std::vector<Item> stored = Stored();
    ASSERT_EQ(stored.size(), appended.size());
    for (std::int64_t i = 0; const auto& [version, count] : appended) {
      ASSERT_EQ(stored[i].key, VersionedKey("q/", version));
      ASSERT_TRUE(count == i || count == Appender::kUncounted) << count << " in place of " << i;
      ++i;
    }
  }
}

}  // namespace
}  // namespace baton
