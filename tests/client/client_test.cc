// The library's own promises, against the real server.

#include <sys/resource.h>

#include <atomic>
#include <latch>
#include <set>
#include <stdexcept>
#include <thread>

#include "base/error.h"
#include "base/units.h"
#include "client/src/slot_table.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using Library = SystemTest;

// The answer may come, and its callback be dropped, before the call has returned.
TEST_F(Library, RollbackMayBeTheLastOwnerOfItsTransaction) {
  for (int i = 0; i < 2000; ++i) {
    auto owned = std::make_shared<Transaction>(client_.Begin());
    Transaction& transaction = *owned;
    transaction.Put("k", "v");
    Later<Status> rolled_back;
    transaction.RollbackAsync([owned = std::move(owned), done = rolled_back.callback()](
                                  const Status& status) { done(status); });
    ASSERT_OK(rolled_back.Get());
  }
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST(SlotTable, StaleIdMissesThoughItsSlotIsReused) {
  SlotTable<char> table;
  const std::uint64_t a = table.Insert('a');
  const std::uint64_t b = table.Insert('b');
  EXPECT_EQ(table.Take(a), 'a');
  EXPECT_FALSE(table.Contains(0));
  const std::uint64_t c = table.Insert('c');
  EXPECT_EQ(table.Take(a), std::nullopt);
  EXPECT_EQ(table.Ids(), (std::vector{b, c}));
  EXPECT_EQ(table.Take(c), 'c');
}

TEST_F(Library, EveryCallerGetsItsOwnAnswer) {
  for (const bool unary : {false, true}) {
    Client shared({.address = server_.address(), .connections = 3, .threads = 2, .unary = unary});
    InParallel(8, [&](int id) {
      const std::string key = Numbered("k", id);
      for (int round = 0; round < 20; ++round) {
        ASSERT_OK(shared.Put(key, std::to_string(100 * id + round)));
        ASSERT_EQ(Must(shared.Add(key, 1)).value, 100 * id + round + 1);
        ASSERT_EQ(Shown(shared.Get(key)), std::to_string(100 * id + round + 1));
      }
      EXPECT_ERROR(shared.Put(key, "", {.if_absent = true}), Code::kConditionFailed);
      EXPECT_OK(shared.Apply({.operations = {Operation::Get(key)}}));
      EXPECT_OK(shared.Delete(key));
    });
  }
}

TEST_F(Library, BurstLargerThanAMessageIsCutIntoBatches) {
  constexpr int kPuts = 24;
  std::latch answered(kPuts);
  for (int i = 0; i < kPuts; ++i) {
    client_.PutAsync(Numbered("k", i), std::string(kMiB, 'v'), [&](const Result<Commit>& commit) {
      EXPECT_OK(commit);
      answered.count_down();
    });
  }
  answered.wait();
}

TEST_F(Library, ThousandConnectionsShareOneThread) {
  constexpr int kConnections = 1000;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);

  Client wide({.address = server_.address(), .connections = kConnections, .threads = 1});
  std::vector<Transaction> transactions;
  std::set<std::thread::id> threads;
  std::latch begun(kConnections);
  for (int i = 0; i < kConnections; ++i) {
    transactions.emplace_back(wide.Begin()).StartAsync([&](const Result<Commit>& start) {
      EXPECT_OK(start);
      threads.insert(std::this_thread::get_id());
      begun.count_down();
    });
  }
  begun.wait();
  std::set<std::string> peers;
  for (const auto& open : Must(client_.admin().Transactions()).transactions) {
    peers.insert(open.peer);
  }
  EXPECT_EQ(peers.size(), kConnections);
  EXPECT_EQ(threads.size(), 1);
}

TEST_F(Library, CallsOfATransactionNeedNotWaitForEachOther) {
  Transaction transaction = client_.Begin();
  LaterRead before;
  LaterRead after;
  LaterCommit commit;
  transaction.GetAsync("k", before.callback());
  transaction.Put("k", "v");
  transaction.GetAsync("k", after.callback());
  transaction.CommitAsync(commit.callback());
  EXPECT_EQ(Shown(before.Get()), kAbsent);
  EXPECT_EQ(Shown(after.Get()), "v");
  EXPECT_OK(commit.Get());
  EXPECT_ERROR(transaction.Get("k"), Code::kInvalidArgument, "ended");
  EXPECT_ERROR(transaction.Rollback(), Code::kInvalidArgument, "ended");
}

TEST_F(Library, ReplacedTransactionRollsBack) {
  Transaction transaction = Holding("k");
  transaction.Put("k", "dropped");
  transaction = client_.Begin();
  EXPECT_EQ(Shown(transaction.Get("k", Locking::kWait)), kAbsent);
}

TEST_F(Library, FailedPlainWriteIsReportedOnceAndCanBeRolledBack) {
  // The server refuses the first size, and the client the second.
  for (const std::size_t bytes : {3 * kMiB, 9 * kMiB}) {
    Transaction transaction = client_.Begin();
    transaction.Add("kept", 1);
    ASSERT_OK(transaction.Savepoint("s"));
    transaction.Put("huge", std::string(bytes, 'v'));
    EXPECT_ERROR(transaction.Get("kept"), Code::kTooLarge);
    EXPECT_ERROR(transaction.Savepoint("s"), Code::kAborted);
    EXPECT_ERROR(transaction.failure(), Code::kTooLarge);
    ASSERT_OK(transaction.RollbackTo("s"));
    EXPECT_OK(transaction.failure());
    EXPECT_OK(transaction.Commit());
  }
  EXPECT_EQ(ValueOf("kept"), "2");
}

TEST_F(Library, HeldWritesKeepTheirOrderAcrossRequests) {
  Transaction transaction = client_.Begin();
  transaction.Put("n", "5");
  for (int i = 0; i < 2500; ++i) transaction.Add("n", 1);
  EXPECT_EQ(Shown(transaction.Get("n")), "2505");
  transaction.Put("k", "small");
  transaction.Put("k", std::string(kMiB, 'v'));
  transaction.Delete("k");
  transaction.Expire("n", kForever);
  ASSERT_OK(transaction.Commit());
  EXPECT_EQ(ValueOf("k"), kAbsent);
  EXPECT_NE(Must(client_.Get("n")).value_or(Entry()).lifetime, Lifetime());
}

TEST_F(Library, CommitReportsTheFirstHeldWriteThatFailsAndEnds) {
  for (const int later_writes : {1, 2000}) {
    Transaction transaction = Holding("k");
    transaction.Put("k", "v");
    transaction.Put("", "has no key");
    transaction.Put(std::string(20'000, 'k'), "has too long a key");
    for (int i = 0; i < later_writes; ++i) transaction.Add("n", 1);
    EXPECT_ERROR(transaction.Commit(), Code::kInvalidArgument, "empty");
    EXPECT_EQ(Shown(client_.Begin().Get("k", Locking::kWait)), kAbsent);
  }
}

TEST_F(Library, RepeatMatchesHoweverItsWritesWereGrouped) {
  for (const bool is_repeat : {false, true}) {
    Transaction transaction = client_.Begin({.idempotency_id = "once"});
    if (is_repeat) {
      EXPECT_OK(transaction.Write(Operation::Add("n", 1)));
    } else {
      transaction.Add("n", 1);
    }
    transaction.Add("n", 2);
    EXPECT_EQ(Must(transaction.Commit()).replayed, is_repeat);
  }
  EXPECT_EQ(ValueOf("n"), "3");
}

TEST_F(Library, RefusalComesOnAnIoThreadLikeAnyAnswer) {
  Later<std::thread::id> thread;
  client_.PutAsync("k", std::string(9 * kMiB, 'v'),
                   [tell = thread.callback()](const Result<Commit>& commit) {
                     EXPECT_ERROR(commit, Code::kTooLarge, "8MiB");
                     tell(std::this_thread::get_id());
                   });
  EXPECT_NE(thread.Get(), std::this_thread::get_id());
}

TEST_F(Library, BlockingCallFromACallbackFailsAndDoomsItsTransaction) {
  Transaction transaction = client_.Begin();
  transaction.Put("half", "1");
  Later<Status> done;
  client_.PingAsync([&, tell = done.callback()](const Status& /*pong*/) {
    EXPECT_ERROR(client_.Get("k"), Code::kInvalidArgument, "blocking");
    tell(transaction.Write(Operation::Put("other half", "1")));
  });
  EXPECT_ERROR(done.Get(), Code::kInvalidArgument, "blocking");
  EXPECT_ERROR(transaction.Commit(), Code::kAborted);
  EXPECT_EQ(ValueOf("half"), kAbsent);
}

TEST_F(Library, LostConnectionTellsWhatMayHaveBeenWritten) {
  Client unary({.address = server_.address(), .unary = true});
  Transaction holder = Holding("k");
  Transaction reader = client_.Begin();
  Transaction writer = client_.Begin();
  LaterRead read;
  LaterCommit commit;
  LaterCommit put;
  LaterCommit unary_put;
  reader.GetAsync("k", read.callback(), Locking::kWait);
  writer.Put("k", "v");
  writer.CommitAsync(commit.callback());
  client_.PutAsync("k", "v", put.callback());
  unary.PutAsync("k", "v", unary_put.callback());
  AwaitLockWaiters(4);
  server_.Kill();

  EXPECT_ERROR(read.Get(), Code::kUnavailable);
  EXPECT_ERROR(commit.Get(), Code::kOutcomeUnknown);
  EXPECT_ERROR(put.Get(), Code::kOutcomeUnknown);
  EXPECT_ERROR(unary_put.Get(), Code::kOutcomeUnknown);
  EXPECT_ERROR(client_.Put("k", "v"), Code::kUnavailable, "could not connect");
  EXPECT_ERROR(unary.Put("k", "v"), Code::kUnavailable, "could not connect");

  server_.Start();
  EXPECT_OK(client_.Ping());  // The very next call.
  holder.Put("k", "v");
  EXPECT_ERROR(holder.Commit(), Code::kUnavailable);
  EXPECT_OK(reader.Rollback());
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(Library, DestructorAnswersEveryCall) {
  const Transaction holder = Holding("k");
  for (const bool unary : {false, true}) {
    LaterCommit put;
    Later<Status> follow_up;
    {
      Client leaving({.address = server_.address(), .threads = 2, .unary = unary});
      leaving.PutAsync("k", "v", [&](Result<Commit> commit) {
        put.callback()(std::move(commit));
        leaving.PingAsync(follow_up.callback());
      });
      AwaitLockWaiters(1);
    }
    ASSERT_TRUE(put.ready() && follow_up.ready());
    EXPECT_ERROR(put.Get(), Code::kOutcomeUnknown);
    EXPECT_ERROR(follow_up.Get(), Code::kUnavailable);
    AwaitLockWaiters(0);
  }
}

TEST_F(Library, RetryRunsTheBodyAgainHoldingTheKeyThatItLostOn) {
  Strings seen;
  const RunResult run = client_.Run([&](Transaction& transaction) -> Status {
    seen.push_back(Shown(transaction.Get("k")));
    if (seen.size() == 1) {
      EXPECT_OK(client_.Put("k", "rival"));
      transaction.Put("first try only", "");
    } else {
      EXPECT_ERROR(client_.Begin().Get("k", Locking::kNoWait), Code::kLockBusy);
    }
    transaction.Put("k", "mine");
    return {};
  });
  EXPECT_OK(run.commit);
  EXPECT_EQ(run.retries, 1);
  EXPECT_EQ(seen, (Strings{kAbsent, "rival"}));
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"k"});
}

TEST_F(Library, RetriesAreBounded) {
  int tries = 0;
  const RunResult run = client_.Run(
      [&](Transaction& transaction) -> Status {
        const std::string key = Numbered("k", tries++);
        BATON_TRY(transaction.Get(key));
        transaction.Put(key, "mine");
        return client_.Put(key, "rival").status();
      },
      {.retries_max = 2});
  EXPECT_ERROR(run.commit, Code::kConflict);
  EXPECT_EQ(tries, 3);
}

TEST_F(Library, BodyThatFailsOrThrowsIsRolledBack) {
  const auto failing = [](Transaction& transaction) -> Status {
    BATON_TRY(transaction.Get("k", Locking::kWait));
    transaction.Put("k", "v");
    return {Code::kConditionFailed, "no funds"};
  };
  EXPECT_ERROR(client_.Run(failing).commit, Code::kConditionFailed, "no funds");
  const auto throwing = [&](Transaction& transaction) -> Status {
    throw std::runtime_error(failing(transaction).message());
  };
  EXPECT_THROW(client_.Run(throwing), std::runtime_error);
  EXPECT_EQ(Must(client_.Add("k", 1)).value, 1);
}

TEST_F(Library, AsynchronousRetryLoopLosesNoUpdate) {
  constexpr int kRuns = 200;
  const AsyncBody increment = [](Transaction& transaction, const StatusCallback& finish) {
    transaction.GetAsync("n", [&transaction, finish](const Result<std::optional<Entry>>& read) {
      if (!read.ok()) return finish(read.status());
      transaction.Put("n", std::to_string(*read ? std::stoi((*read)->value) + 1 : 1));
      finish({});
    });
  };
  std::latch done(kRuns);
  for (int i = 0; i < kRuns; ++i) {
    client_.RunAsync(increment, [&](const RunResult& run) {
      EXPECT_OK(run.commit);
      EXPECT_LE(run.retries, 1);  // The second try holds the lock.
      done.count_down();
    });
  }
  done.wait();
  EXPECT_EQ(ValueOf("n"), std::to_string(kRuns));
}

}  // namespace
}  // namespace baton::client
