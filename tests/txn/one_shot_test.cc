#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using OneShots = EngineTest;

OneShot AppendToLedger(const std::string& entry) {
  Operation put = Operation::Put("ledger/", entry);
  put.suffix_from = 0;
  return {.operations = {Operation::Add("next", 1), put}};
}

TEST_F(OneShots, ConditionsChooseTheBranch) {
  const Position version = db->Put("n", "5");
  const auto holds = [this](const Condition& condition) {
    const OneShotResult result = Must(db->Apply(
        {{condition}, {Operation::Put("branch", "then")}, {Operation::Put("branch", "else")}}));
    EXPECT_EQ(db->Get("branch"), result.succeeded ? "then" : "else");
    return result.succeeded;
  };
  EXPECT_TRUE(holds(Condition::Exists("n")) && !holds(Condition::Exists("m")));
  EXPECT_TRUE(holds(Condition::Absent("m")) && !holds(Condition::Absent("n")));
  EXPECT_TRUE(holds(Condition::Version("n", version)) && !holds(Condition::Version("n", 0)));
  EXPECT_TRUE(holds(Condition::Value("n", "5")) && !holds(Condition::Value("m", "")));
  EXPECT_TRUE(holds(Condition::Counter("n", {5, 5})) && !holds(Condition::Counter("m", {1, {}})));
}

TEST_F(OneShots, OperationsSeeThoseBeforeThem) {
  const OneShotResult result =
      Must(db->Apply({.operations = {Operation::Get("n"), Operation::Put("n", "40"),
                                     Operation::Add("n", 2), Operation::Get("n")}}));
  const Position version = result.commit.version;
  EXPECT_EQ(result.results,
            (std::vector<OperationResult>{{}, {{}, version}, {"42", version}, {"42", version}}));
}

TEST_F(OneShots, OneFailedOperationWritesNothing) {
  db->Put("text", "abc");
  db->Put("top", "9223372036854775807");
  const auto after_a_put = [this](const Operation& operation) {
    return db->Apply({.operations = {Operation::Put("x", "1"), operation}});
  };
  EXPECT_ERROR(after_a_put(Operation::Add("text", 1)), Code::kNotANumber);
  EXPECT_ERROR(after_a_put(Operation::Add("top", 1)), Code::kOutOfRange);
  EXPECT_ERROR(after_a_put(Operation::Add("stock", -1, {.min = 0})), Code::kConditionFailed);
  EXPECT_ERROR(after_a_put(Operation::Put("", "")), Code::kInvalidArgument);
  EXPECT_EQ(db->Get("x"), std::nullopt);
}

TEST_F(OneShots, ReplyIsBounded) {
  db->Put("big", std::string(2 * kMiB, 'v'));
  EXPECT_ERROR(db->Apply({.operations = {Operation::Get("big"), Operation::Get("big")}}),
               Code::kTooLarge, "reply");

  ReplyMemory replies{.unsent = ReplyMemory().bytes_max};
  const OneShot request{.operations = {Operation::Get("big"), Operation::Put("x", "1")}};
  EXPECT_ERROR(db->Wait(db->database().one_shots().Apply(
                   request, {.executor = &db->loop(), .replies = &replies})),
               Code::kOverloaded);
  EXPECT_EQ(replies.awaiting_sync, 0U);
  EXPECT_EQ(db->Get("x"), std::nullopt);
}

TEST_F(OneShots, SuffixedKeyThatIsLockedIsWaitedForInOrder) {
  const std::string first_key = "ledger/00000000000000000001";
  Txn holder = Holding({first_key});
  auto append = db->StartApply(AppendToLedger("entry"));
  ASSERT_TRUE(Waits(append));
  EXPECT_EQ(Get(holder, "next", Locking::kNoWait), "none")
      << "it must not wait holding a later key";
  holder.reset();
  EXPECT_EQ(Must(db->Wait(std::move(append))).results.at(1).key, first_key);
  EXPECT_EQ(db->Get(first_key), "entry");
}

TEST_F(OneShots, ConcurrentRepeatWaitsForTheFirstAnswer) {
  OneShot request = AppendToLedger("entry");
  request.idempotency_id = "id";
  Txn holder = Holding({"next"});
  auto first_try = db->StartApply(request);
  auto second_try = db->StartApply(request);
  ASSERT_TRUE(Waits(second_try));
  holder.reset();

  const OneShotResult first = Must(db->Wait(std::move(first_try)));
  const OneShotResult second = Must(db->Wait(std::move(second_try)));
  EXPECT_TRUE(second.commit.replayed);
  EXPECT_EQ(second.results, first.results);
  EXPECT_EQ(db->Get("next"), "1");
  request.operations[1].value = "another";
  EXPECT_ERROR(db->Apply(request), Code::kInvalidArgument, "different request");
}

TEST_F(OneShots, FailedConditionIsRememberedUntilTheIdExpires) {
  const OneShot sale{.operations = {Operation::Add("stock", -1, {.min = 0})},
                     .idempotency_id = "sale"};
  db->Put("stock", "0");
  EXPECT_ERROR(db->Apply(sale), Code::kConditionFailed);
  db->Put("stock", "5");
  ASSERT_OK(db->maintenance().Checkpoint());
  ASSERT_OK(db->Restart());
  db->maintenance().Sweep();
  ASSERT_OK(db->maintenance().Expire());
  EXPECT_EQ(db->Apply(sale).status().details().current.value_or(Entry()).value, "0");

  db->clock().Advance(std::chrono::hours(24));
  db->maintenance().Sweep();
  ASSERT_OK(db->maintenance().Expire());
  db->Put("stock", "5");  // Makes the expiry durable.
  db->maintenance().Sweep();
  EXPECT_EQ(db->Figure("records"), 1U);
  EXPECT_OK(db->Apply(sale));
}

TEST_F(OneShots, FastPathThatHasFailedIsNotTriedAgain) {
  const OneShotRunner& one_shots = db->database().one_shots();
  const auto tries_to_lock = [this] { return db->database().waits()[WaitKind::kKeyLock].calls; };
  const Operation add = Operation::Add("hot", 1);
  Txn holder = Holding({"hot"});
  const std::uint64_t before = tries_to_lock();
  EXPECT_EQ(one_shots.TryWrite(add), std::nullopt);
  auto queued = one_shots.Apply({.operations = {add}}, {&db->loop()}, FastPath::kFailed);
  EXPECT_EQ(tries_to_lock() - before, 2U);  // The fast path's, and that of the path which waits.
  holder.reset();
  EXPECT_EQ(Must(db->Wait(std::move(queued))).results.at(0).value, "1");
}

}  // namespace
}  // namespace baton
