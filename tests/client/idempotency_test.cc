// Results, fingerprints and look-ups, as a payments API uses them.

#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

class Payments : public SystemTest {
 protected:
  static constexpr const char* kOtherRequest = "already used for a different request";

  // It reads first, so only a fingerprint can tell two amounts apart.
  RunResult Pay(int amount, const std::string& fingerprint) {
    return client_.Run(
        [amount](Transaction& transaction) -> Status {
          const Result<Entries> read = transaction.MGet({"orders", "balance"});
          if (!read.ok()) return read.status();
          if (read->front()) return {Code::kConditionFailed, "one order is enough"};
          transaction.Add("orders", 1);
          transaction.Add("balance", amount);
          transaction.SetResult("order of " + std::to_string(amount));
          return {};
        },
        {.transaction = {.idempotency_id = "pay", .idempotency = {fingerprint}}});
  }
};

TEST_F(Payments, RepeatGetsTheFirstResultThoughItsBodyNowFails) {
  const Commit first = Must(Pay(5, "five").commit);
  EXPECT_EQ(first.result, "order of 5");
  server_.Kill();
  StartServer();
  const Commit repeat = Must(Pay(5, "five").commit);
  EXPECT_TRUE(repeat.replayed);
  EXPECT_EQ(repeat.version, first.version);
  EXPECT_EQ(repeat.result, "order of 5");
  EXPECT_EQ(ValueOf("balance"), "5");
}

TEST_F(Payments, RepeatWhoseWriteTheLibraryRefusesIsStillARepeat) {
  const auto take = [](Transaction& transaction) {
    if (!Must(transaction.Get("job"))) transaction.Queue(Operation::Get("no write"));
    transaction.Delete("job");
    transaction.SetResult("taken");
    return Status();
  };
  Given({{"job", ""}});
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Must(client_.Run(take, {{.idempotency_id = "id"}}).commit).result, "taken");
  }
}

TEST_F(Payments, RepeatThatMakesAnInvalidRequestOfWhatItReadsIsStillARepeat) {
  const auto follow_link = [](Transaction& transaction) {
    const std::string target = Must(transaction.Get("link")).value_or(Entry()).value;
    transaction.Delete("link");
    transaction.SetResult(target);
    return transaction.Get(target).status();
  };
  Given({{"link", "target"}});
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Must(client_.Run(follow_link, {{.idempotency_id = "id"}}).commit).result, "target");
  }
}

TEST_F(Payments, RepeatWithAnotherFingerprintOrNoneIsRefused) {
  ASSERT_OK(Pay(5, "five").commit);
  EXPECT_ERROR(Pay(6, "six").commit, Code::kInvalidArgument, kOtherRequest);
  EXPECT_ERROR(Pay(5, "").commit, Code::kInvalidArgument, kOtherRequest);
  EXPECT_ERROR(client_.Put("k", "", {.idempotency_id = "pay", .idempotency = {"five"}}),
               Code::kInvalidArgument, kOtherRequest);
  EXPECT_EQ(ValueOf("balance"), "5");
}

TEST_F(Payments, OneShotsWithOneFingerprintAreOneRequest) {
  const auto apply = [this](const std::string& time, const std::string& fingerprint) {
    return client_.Apply({.operations = {Operation::Append("order/", time)},
                          .idempotency_id = "order",
                          .idempotency = {fingerprint},
                          .result = "made at " + time});
  };
  const OneShotResult first = Must(apply("09:00", "a book"));
  const OneShotResult repeat = Must(apply("09:01", "a book"));
  EXPECT_EQ(repeat.results, first.results);
  EXPECT_EQ(repeat.commit.result, "made at 09:00");
  EXPECT_ERROR(apply("09:00", "a pen"), Code::kInvalidArgument, kOtherRequest);
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{first.results.at(0).key});

  const IdempotencyOptions same{"same"};
  for (const int n : {1, 2}) {
    const std::string key = std::to_string(n);
    const bool repeats = n == 2;
    EXPECT_EQ(Must(client_.Put(key, "", {.idempotency_id = "p", .idempotency = same})).replayed,
              repeats);
    EXPECT_EQ(Must(client_.Add("n", n, {.idempotency_id = "a", .idempotency = same})).value, 1);
    EXPECT_EQ(Must(client_.Expire(key, 1h, {.idempotency_id = "e", .idempotency = same})).replayed,
              repeats);
    EXPECT_EQ(Must(client_.Delete(key, {.idempotency_id = "d", .idempotency = same})).replayed,
              repeats);
  }
}

TEST_F(Payments, LookUpTellsWhatIsStoredAndForHowLong) {
  EXPECT_FALSE(Must(client_.LookUpId("pay")));
  const Commit paid = Must(Pay(5, "five").commit);
  const StoredId stored = Must(client_.LookUpId("pay")).value();
  EXPECT_EQ(stored.version, paid.version);
  EXPECT_TRUE(stored.succeeded);
  EXPECT_EQ(stored.result, "order of 5");
  EXPECT_TRUE(stored.lifetime.left > 23h && stored.lifetime.left <= 24h);

  EXPECT_ERROR(
      client_.Add("balance", -9,
                  {.bounds = {.min = 0}, .idempotency_id = "refused", .idempotency = {.ttl = 72h}}),
      Code::kConditionFailed);
  const StoredId refused = Must(client_.LookUpId("refused")).value();
  EXPECT_FALSE(refused.succeeded);
  EXPECT_GT(refused.lifetime.left, 71h);
  EXPECT_ERROR(client_.LookUpId(""), Code::kInvalidArgument, "empty");
}

TEST_F(Payments, WhatCannotBeStoredFailsTheWrite) {
  EXPECT_ERROR(client_.Put("k", "", {.idempotency = {"print"}}), Code::kInvalidArgument,
               "needs an idempotency id");
  EXPECT_ERROR(client_.Put("k", "", {.idempotency_id = "id", .idempotency = {.ttl = -1s}}),
               Code::kInvalidArgument, "negative");
  EXPECT_ERROR(client_.Apply({.operations = {Operation::Put("k", "")}, .result = ""}),
               Code::kInvalidArgument, "needs an idempotency id");
  const auto commit = [this](const std::string& id, std::size_t result_bytes) {
    Transaction transaction = client_.Begin({.idempotency_id = id});
    transaction.Put("k", "");
    transaction.SetResult(std::string(result_bytes, 'r'));
    return transaction.Commit();
  };
  EXPECT_ERROR(commit("", 1), Code::kInvalidArgument, "needs an idempotency id");
  EXPECT_ERROR(commit("id", 65'537), Code::kTooLarge, "64KiB");
  EXPECT_EQ(ValueOf("k"), kAbsent);
  EXPECT_OK(commit("id", 65'536));
}

}  // namespace
}  // namespace baton::client
