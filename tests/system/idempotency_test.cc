// Settling a commit whose reply was lost.

#include "base/error.h"
#include "tests/system/relay.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

using client::Transaction;

// Its parameter says whether the server is also killed before the client tries again.
class LostReply : public SystemTest, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { ASSERT_OK(unlucky_.Ping()); }

  // Once `key` has been written, breaks the muted connection. Returns the write's version.
  Position BreakAfterWriteOf(const std::string& key) {
    EXPECT_TRUE(Eventually([&] { return ValueOf(key) != kAbsent; }));
    const Position version = Must(client_.Get(key))->version;
    if (GetParam()) {
      server_.Kill();
      StartServer();
    } else {
      relay_.Cut();
    }
    return version;
  }

  Relay relay_{server_.address()};
  client::Client unlucky_{{.address = relay_.address(), .connections = 1}};
};

TEST_P(LostReply, RepeatOfAWriteGetsTheFirstAnswer) {
  relay_.Mute();
  Later<Result<client::Sum>> first;
  unlucky_.AddAsync("n", 5, first.callback(), {.idempotency_id = "once"});
  const Position version = BreakAfterWriteOf("n");
  EXPECT_ERROR(first.Get(), Code::kOutcomeUnknown);

  ASSERT_OK(client_.Add("n", 100));
  const client::Sum repeat = Must(unlucky_.Add("n", 5, {.idempotency_id = "once"}));
  EXPECT_EQ(repeat.value, 5);
  EXPECT_EQ(repeat.commit.version, version);
  EXPECT_TRUE(repeat.commit.replayed);
  EXPECT_ERROR(unlucky_.Add("n", 6, {.idempotency_id = "once"}), Code::kInvalidArgument);
  EXPECT_EQ(ValueOf("n"), "105");
}

TEST_P(LostReply, RetryLoopFindsItsCommitThoughTheBodyNowFails) {
  auto running = std::async(std::launch::async, [this] {
    return unlucky_.Run(
        [this](Transaction& transaction) -> Status {
          const auto seat = transaction.Get("seat");
          BATON_TRY(seat);
          if (*seat) return {Code::kConditionFailed, "the seat is taken"};
          transaction.Put("seat", "ada");
          transaction.Add("sold", 1);
          relay_.Mute();
          return {};
        },
        {.transaction = {.idempotency_id = "booking"}});
  });
  const Position version = BreakAfterWriteOf("seat");
  const client::RunResult run = running.get();
  ASSERT_OK(run.commit);
  EXPECT_EQ(run.commit->version, version);
  EXPECT_TRUE(run.commit->replayed);
  EXPECT_GE(run.retries, 1);
  EXPECT_EQ(ValueOf("sold"), "1");
}

TEST_P(LostReply, RetryLoopWithoutAnIdDoesNotGuess) {
  Later<client::RunResult> run;
  relay_.Mute();
  unlucky_.RunAsync(
      [](Transaction& transaction, const client::StatusCallback& finish) {
        transaction.Add("n", 1);
        finish({});
      },
      run.callback());
  BreakAfterWriteOf("n");
  EXPECT_ERROR(run.Get().commit, Code::kOutcomeUnknown);
  EXPECT_EQ(ValueOf("n"), "1");
}

INSTANTIATE_TEST_SUITE_P(Idempotency, LostReply, testing::Bool(), [](const auto& restart) {
  return restart.param ? "AcrossARestart" : "OnOneServer";
});

using Idempotency = SystemTest;

TEST_F(Idempotency, OutcomeStaysUnknownWhileTheServerStaysAway) {
  const Transaction holder = Holding("n");
  Later<client::RunResult> run;
  client_.RunAsync(
      [](Transaction& transaction, const client::StatusCallback& finish) {
        transaction.Add("n", 1);
        finish({});
      },
      run.callback(),
      {.transaction = {.idempotency_id = "id"}, .settle_timeout = std::chrono::milliseconds(50)});
  AwaitLockWaiters(1);
  server_.Kill();
  EXPECT_ERROR(run.Get().commit, Code::kOutcomeUnknown);
}

TEST_F(Idempotency, CommitLeavesOnlyOnceItsIdIsHeld) {
  Relay relay(server_.address());
  client::Client unlucky({.address = relay.address(), .connections = 1});
  ASSERT_OK(unlucky.Ping());
  relay.Mute();
  Later<client::RunResult> run;
  unlucky.RunAsync(
      [](Transaction& transaction, const client::StatusCallback& finish) {
        transaction.Add("n", 1);
        finish({});
      },
      run.callback(), {.transaction = {.idempotency_id = "once"}});
  ASSERT_TRUE(Eventually([this] { return Must(client_.admin().Locks()).locks.size() == 1; }));
  relay.Cut();
  EXPECT_ERROR(run.Get().commit, Code::kUnavailable);
  EXPECT_EQ(ValueOf("n"), kAbsent);
}

TEST_F(Idempotency, ConcurrentDuplicatesHaveOneEffect) {
  InParallel(16, [this](int /*id*/) {
    EXPECT_EQ(Must(client_.Add("n", 1, {.idempotency_id = "once"})).value, 1);
  });
  EXPECT_EQ(ValueOf("n"), "1");
}

TEST_F(Idempotency, FailedConditionIsRememberedToo) {
  const client::AddOptions take{.bounds = {.min = 0}, .idempotency_id = "order"};
  EXPECT_ERROR(client_.Add("stock", -1, take), Code::kConditionFailed);
  Given({{"stock", "5"}});
  EXPECT_ERROR(client_.Add("stock", -1, take), Code::kConditionFailed);
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"stock"});  // The id itself is hidden.
}

TEST_F(Idempotency, RetryLoopRefusesAnIdUsedForSomethingElse) {
  const auto put = [this](const std::string& key) {
    const auto body = [&key](Transaction& transaction) {
      transaction.Put(key, "v");
      return Status();
    };
    return client_.Run(body, {.transaction = {.idempotency_id = "id"}}).commit;
  };
  EXPECT_FALSE(Must(put("a")).replayed);
  EXPECT_TRUE(Must(put("a")).replayed);
  EXPECT_ERROR(put("b"), Code::kInvalidArgument);
  EXPECT_EQ(ValueOf("b"), kAbsent);
}

}  // namespace
}  // namespace baton
