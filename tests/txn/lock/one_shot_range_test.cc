// A one-shot has no snapshot, so only its locks on ranges keep phantoms out.

#include <fmt/core.h>

#include <list>
#include <random>
#include <thread>

#include "base/error.h"
#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class RangedOneShots : public EngineTest {
 protected:
  using Pending = Task<Result<OneShotResult>>;

  Pending Start(std::vector<Operation> operations) const {
    return db->StartApply({.operations = std::move(operations)});
  }
  std::uint64_t Counted(Pending pending) const {
    return Must(db->Wait(std::move(pending))).results.at(0).count;
  }
  static Operation Count(std::string_view prefix) {
    return Operation::Count(KeyRange::Prefix(prefix));
  }
};

TEST_F(RangedOneShots, WaitsForThoseInsideAndKeepsNewcomersOut) {
  const Txn inside = Holding({"p/5"});
  Pending count = Start({Count("p/")});
  ASSERT_TRUE(Waits(count));
  Pending newcomer = Start({Operation::Put("p/9", "")});
  EXPECT_TRUE(Waits(newcomer));
  db->Put("q", "");
  EXPECT_EQ(db->Get("p/9"), std::nullopt);

  Put(inside, "p/1", "");
  ASSERT_OK(Commit(inside));
  EXPECT_EQ(Counted(std::move(count)), 1U);
  EXPECT_OK(db->Wait(std::move(newcomer)));
}

TEST_F(RangedOneShots, OnlyOneOfTwoFindsARangeVacant) {
  Txn inside = Holding({"p/0"});
  const auto claim = [this](const std::string& key) {
    return db->StartApply({{Condition::ForAll(KeyRange::Prefix("p/"), Condition::Absent(""))},
                           {Operation::Put(key, "")}});
  };
  Pending first = claim("p/1");
  Pending second = claim("p/2");
  inside.reset();
  EXPECT_TRUE(Must(db->Wait(std::move(first))).succeeded);
  EXPECT_FALSE(Must(db->Wait(std::move(second))).succeeded);
}

TEST_F(RangedOneShots, TwoThatWriteIntoEachOthersRangeTakeTurns) {
  Txn inside = Holding({"a/0", "b/0"});
  Pending first = Start({Count("a/"), Operation::Put("b/1", "")});
  Pending second = Start({Count("b/"), Operation::Put("a/1", "")});
  ASSERT_TRUE(Waits(first) && Waits(second));
  inside.reset();
  EXPECT_EQ(Counted(std::move(first)), 0U);
  EXPECT_EQ(Counted(std::move(second)), 1U);
  EXPECT_EQ(db->Figure("deadlocks"), 0U);
}

TEST_F(RangedOneShots, TransactionLosesTheDeadlockEvenIfItIsOlder) {
  const Txn inside = Holding({"p/1"});
  const Txn outside = Holding({"z"});
  db->clock().Advance(1s);
  Pending count = Start({Count("p/")});
  PendingGet wants_out = inside->Get("z", Locking::kWait);
  EXPECT_EQ(Get(outside, "p/2", Locking::kWait), "DEADLOCK");
  EXPECT_EQ(Outcome(std::move(wants_out)), "none");
  ASSERT_OK(Commit(inside));
  EXPECT_EQ(Counted(std::move(count)), 0U);
}

TEST_F(RangedOneShots, OneThatTimesOutFreesItsRange) {
  const Txn inside = Holding({"p/1"});
  Pending count = Start({Count("p/")});
  Pass(10s);
  EXPECT_ERROR(db->Wait(std::move(count)), Code::kLockTimeout, "p/1");
  db->Put("p/2", "");
}

TEST_F(RangedOneShots, WaitsAtSeveralRangesShareOneTimeout) {
  Reconfigure([](DatabaseOptions& options) { options.limits.lock_timeout = 10s; });
  Txn in_a = Holding({"a/0"});
  const Txn in_b = Holding({"b/0"});
  Pending holds_a = Start({Count("a/")});
  Pending both = Start({Count("")});
  Pass(6s);
  Pending holds_b = Start({Count("b/")});
  in_a.reset();
  EXPECT_EQ(Counted(std::move(holds_a)), 0U);
  ASSERT_TRUE(Waits(both));
  Pass(5s);
  EXPECT_FALSE(Waits(both));
  Pass(10s);
  EXPECT_ERROR(db->Wait(std::move(both)), Code::kLockTimeout);
  EXPECT_ERROR(db->Wait(std::move(holds_b)), Code::kLockTimeout);
}

// The worked example of docs/serializability.md, with a one-shot as the auditor.
TEST_F(RangedOneShots, NoLaterInsertIsOrderedBeforeOneThatMissedIt) {
  const auto buy_despite = [this](const std::string& order, const OneShot& audit) {
    db->Put("open", "yes");
    const Txn buyer = db->Begin();
    EXPECT_EQ(Get(buyer, "open"), "yes");
    db->Put("open", "no");
    EXPECT_OK(db->Apply(audit));
    Put(buyer, order, "");
    return Commit(buyer);
  };
  EXPECT_OK(buy_despite("a/1", {.operations = {Count("other/")}}));
  EXPECT_ERROR(buy_despite("b/1", {.operations = {Count("b/")}}), Code::kConflict);
  const Condition none = Condition::ForAll(KeyRange::Prefix("c/"), Condition::Absent(""));
  EXPECT_ERROR(buy_despite("c/1", {{none}}), Code::kConflict);
}

TEST_F(RangedOneShots, AnswerWaitsUntilADeletionThatItSawIsDurable) {
  db->Put("p/1", "");
  db->disk().StallSyncs();
  Pending deletion = Start({Operation::Delete("p/1")});
  db->disk().AwaitStalledSync();
  Pending count = Start({Count("p/")});
  EXPECT_TRUE(Waits(count));
  db->disk().ResumeSyncs();
  EXPECT_EQ(Counted(std::move(count)), 0U);
  EXPECT_OK(db->Wait(std::move(deletion)));
}

// One of several threads that move a fixed number of keys between the ends of a long range, in
// every way that locks differently, and count them.
class KeyMover {
 public:
  static constexpr std::uint64_t kKeys = 3000;

  KeyMover(Database& database, std::uint64_t seed) : database_(database), random_(seed) {}

  void Step() {
    const std::string from = AnyKey();
    const std::string to = AnyKey();
    const OneShot move{{Condition::Exists(from), Condition::Absent(to)},
                       {Operation::Delete(from), Operation::Put(to, "")}};
    const Operation nested = Operation::Nested(move);
    switch (random_() % 4) {
      case 0:
        Apply(move);
        break;
      case 1:
        Apply({.operations = {Operation::Count(KeyRange::Prefix(AnyKey().substr(0, 1))), nested}});
        break;
      case 2: {
        const std::vector<OperationResult> counts =
            Apply({.operations = {Operation::Count({}), nested, Operation::Count({})}}).results;
        EXPECT_EQ(counts.at(0).count, kKeys);
        EXPECT_EQ(counts.at(2).count, kKeys);
        break;
      }
      default:
        const Status moved = MoveInTransaction(from, to);
        EXPECT_TRUE(moved.ok() || IsRetryable(moved.code())) << moved.ToString();
    }
  }

 private:
  std::string AnyKey() {
    return fmt::format("{}{}", random_() % 2 == 0 ? 'a' : 'z', random_() % 4);
  }

  OneShotResult Apply(const OneShot& request) {
    return Must(loop_.Wait(database_.one_shots().Apply(request, {&loop_})));
  }

  Status MoveInTransaction(const std::string& from, const std::string& to) {
    Transaction transaction(database_, loop_);
    BATON_TRY(loop_.Wait(transaction.Begin({.lock_keys = {from}})));
    const Result<std::optional<Entry>> target = loop_.Wait(transaction.Get(to, Locking::kWait));
    BATON_TRY(target);
    const Result<std::optional<Entry>> source = loop_.Wait(transaction.Get(from));
    if (!source.ok() || !*source || *target) return source.status();
    BATON_TRY(loop_.Wait(transaction.Write(Operation::Delete(from))));
    BATON_TRY(loop_.Wait(transaction.Write(Operation::Put(to, ""))));
    return StatusOf(loop_.Wait(transaction.Commit()));
  }

  Database& database_;
  RunLoop loop_;
  std::mt19937_64 random_;
};

// The clock stands still, so a deadlock that nobody notices hangs the test.
TEST_F(RangedOneShots, CountsAreExactAndNoneFailsWhileKeysMove) {
  Reconfigure([](DatabaseOptions& options) { options.log.durability = wal::Durability::kNone; });
  OneShot fill;
  for (const char* const key : {"a0", "a1", "z0", "z1"}) {
    fill.operations.push_back(Operation::Put(key, ""));
  }
  while (fill.operations.size() < KeyMover::kKeys) {
    fill.operations.push_back(Operation::Put(fmt::format("m{}", fill.operations.size()), ""));
  }
  ASSERT_OK(db->Apply(fill));

  const std::jthread pruner([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) db->maintenance().Sweep();
  });
  std::mt19937_64 random(TestSeed());
  std::list<std::jthread> threads;
  while (threads.size() < 4) {
    threads.emplace_back([this, seed = random()] {
      KeyMover mover(db->database(), seed);
      for (int left = TestRounds(1000); left > 0 && !HasFailure(); --left) mover.Step();
    });
  }
  threads.clear();
  EXPECT_EQ(Counted(Start({Count("")})), KeyMover::kKeys);
}

}  // namespace
}  // namespace baton
