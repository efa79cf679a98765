// Many clients after the same keys.

#include <atomic>
#include <latch>
#include <map>
#include <mutex>
#include <random>

#include "base/error.h"
#include "tests/support/seed.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

using client::Transaction;
using Contention = SystemTest;

Result<std::int64_t> ReadCounter(Transaction& transaction, const std::string& key,
                                 Locking locking = Locking::kNone) {
  const auto read = transaction.Get(key, locking);
  BATON_TRY(read);
  return *read ? std::stoll((*read)->value) : 0;
}

TEST_F(Contention, HotCounterIsExactAndNobodyRetries) {
  constexpr int kClients = 30;
  constexpr int kRounds = 30;
  client::Client shared({.address = server_.address(), .connections = 4, .threads = 2});
  InParallel(kClients, [&](int id) {
    for (int round = 0; round < kRounds; ++round) {
      if (id % 3 == 0) {
        ASSERT_OK(shared.Add("hot", 1));
        continue;
      }
      Transaction transaction = shared.Begin();
      if (id % 3 == 1) {
        transaction.Add("hot", 1);
      } else {
        transaction.Put("hot",
                        std::to_string(Must(ReadCounter(transaction, "hot", Locking::kWait)) + 1));
      }
      ASSERT_OK(transaction.Commit());
    }
  });
  EXPECT_EQ(ValueOf("hot"), std::to_string(kClients * kRounds));
  EXPECT_EQ(Figure("conflicts") + Figure("deadlocks"), 0);
}

TEST_F(Contention, StockNeverOversells) {
  constexpr int kBuyers = 1000;
  Given({{"stock", "100"}});
  std::atomic<int> sold = 0;
  std::latch answered(kBuyers);
  client::Client shop({.address = server_.address(), .connections = 8});
  for (int buyer = 0; buyer < kBuyers; ++buyer) {
    shop.ApplyAsync({.operations = {Operation::Put(Numbered("order/", buyer), "1"),
                                    Operation::Add("stock", -1, {.min = 0})}},
                    [&](const Result<OneShotResult>& order) {
                      if (order.ok()) ++sold;
                      EXPECT_TRUE(order.ok() || HasCode(order, Code::kConditionFailed));
                      answered.count_down();
                    });
  }
  answered.wait();
  EXPECT_EQ(sold, 100);
  EXPECT_EQ(ValueOf("stock"), "0");
  EXPECT_EQ(Must(client_.Count(KeyRange::Prefix("order/"))).count, 100);
}

TEST_F(Contention, SuffixGivesGaplessIdsInCommitOrder) {
  OneShot append{.operations = {Operation::Add("next", 1), Operation::Put("ledger/", "entry")}};
  append.operations[1].suffix_from = 0;
  OneShot failing = append;
  failing.operations.push_back(Operation::Add("empty", -1, {.min = 0}));
  InParallel(20, [&](int /*id*/) {
    for (int round = 0; round < 20; ++round) {
      const OneShotResult done = Must(client_.Apply(append));
      EXPECT_EQ(done.results[1].key, Numbered("ledger/", std::stoull(*done.results[0].value)));
      EXPECT_ERROR(client_.Apply(failing), Code::kConditionFailed);
    }
  });
  const std::vector<Item> ledger = Must(client_.Scan({KeyRange::Prefix("ledger/")}));
  ASSERT_EQ(ledger.size(), 400);
  for (std::size_t i = 0; i < ledger.size(); ++i) {
    ASSERT_EQ(ledger[i].key, Numbered("ledger/", i + 1));
    ASSERT_TRUE(i == 0 || ledger[i].version > ledger[i - 1].version);
  }
}

TEST_F(Contention, FiftyWorkersTakeEveryJobOnceWithoutAnAbort) {
  constexpr int kJobs = 1000;
  Transaction load = client_.Begin();
  for (int job = 0; job < kJobs; ++job) load.Put(Numbered("job/", job), "");
  ASSERT_OK(load.Commit());

  std::mutex mutex;
  std::map<std::string, int> times_done;
  client::Client workers({.address = server_.address(), .connections = 4});
  InParallel(50, [&](int /*id*/) {
    while (true) {
      Transaction transaction = workers.Begin();
      const auto jobs = transaction.Scan(
          {.range = KeyRange::Prefix("job/"), .limit = 1, .locking = Locking::kSkipLocked});
      ASSERT_OK(jobs);
      if (jobs->empty()) return;
      transaction.Delete(jobs->front().key);
      ASSERT_OK(transaction.Commit());
      const std::lock_guard lock(mutex);
      ++times_done[jobs->front().key];
    }
  });
  EXPECT_EQ(times_done.size(), kJobs);
  for (const auto& [job, times] : times_done) EXPECT_EQ(times, 1) << job;
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

TEST_F(Contention, WorkerThatWaitsGetsTheJobThatArrives) {
  Transaction worker = client_.Begin();
  Later<Result<std::vector<Item>>> jobs;
  worker.ScanAsync({.range = KeyRange::Prefix("job/"),
                    .limit = 1,
                    .locking = Locking::kSkipLocked,
                    .wait = kForever},
                   jobs.callback());
  ASSERT_OK(client_.Ping());
  EXPECT_FALSE(jobs.ready());
  Given({{"job/1", ""}});
  EXPECT_EQ(KeysOf(jobs.Get()), Strings{"job/1"});
}

TEST_F(Contention, RetryLoopKeepsTheTotalOfTransfers) {
  constexpr int kAccounts = 4;
  const std::uint64_t seed = TestSeed();
  std::atomic<int> runs = 0;
  std::atomic<int> tries = 0;
  InParallel(16, [&](int id) {
    std::mt19937_64 random(seed + id);
    for (int round = 0; round < TestRounds(30); ++round) {
      const std::uint64_t first = random() % kAccounts;
      const std::string from = Numbered("account/", first);
      const std::string to =
          Numbered("account/", (first + 1 + random() % (kAccounts - 1)) % kAccounts);
      const client::RunResult run = client_.Run([&](Transaction& transaction) -> Status {
        ++tries;
        const auto source = ReadCounter(transaction, from);
        BATON_TRY(source);
        const auto target = ReadCounter(transaction, to);
        BATON_TRY(target);
        transaction.Put(from, std::to_string(*source - 7));
        transaction.Put(to, std::to_string(*target + 7));
        return {};
      });
      ASSERT_OK(run.commit);
      runs += 1 + run.retries;
    }
  });
  std::int64_t total = 0;
  for (const Item& account : Must(client_.Scan({}))) total += std::stoll(account.value);
  EXPECT_EQ(total, 0);
  EXPECT_EQ(runs, tries);
}

}  // namespace
}  // namespace baton
