// Every way for a lock wait to end, and the listings that show it.

#include <algorithm>
#include <atomic>
#include <csignal>
#include <random>
#include <vector>

#include "tests/support/seed.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

using client::Transaction;
using namespace std::chrono_literals;

class Locks : public SystemTest {
 protected:
  Locks() : SystemTest({"--lock-timeout", "1h", "--idle-timeout", "1h"}) {}
};

TEST_F(Locks, WaiterHoldsUpNobodyElseOnItsStream) {
  Transaction holder = Holding("k");
  LaterCommit waiter;
  client_.PutAsync("k", "second", waiter.callback());
  AwaitLockWaiters(1);
  EXPECT_OK(client_.Put("other", "1"));
  EXPECT_EQ(ValueOf("k"), kAbsent);
  holder.Put("k", "first");
  ASSERT_OK(holder.Commit());
  EXPECT_OK(waiter.Get());
  EXPECT_EQ(ValueOf("k"), "second");
}

TEST_F(Locks, NowaitAndTimeoutsGiveUp) {
  const Transaction holder = Holding("k");
  const Status busy = client_.Begin().Get("k", Locking::kNoWait).status();
  EXPECT_ERROR(busy, Code::kLockBusy);
  EXPECT_EQ(busy.details().keys, Strings{"k"});
  EXPECT_ERROR(client_.Put("k", "v", {.call = {.lock_timeout = 5ms}}), Code::kLockTimeout);
  EXPECT_ERROR(client_.Begin({.lock_timeout = 5ms}).Get("k", Locking::kWait), Code::kLockTimeout);
  EXPECT_ERROR(
      client_.Begin({.lock_keys = {"k"}}).Get("other", Locking::kNone, {.lock_timeout = 5ms}),
      Code::kLockTimeout);
  EXPECT_EQ(Figure("lock_waiters"), 0);
}

TEST_F(Locks, StopTokenInterruptsAWait) {
  Transaction holder = Holding("k");
  std::stop_source stop;
  LaterCommit put;
  client_.PutAsync("k", "v", put.callback(), {.call = {.stop = stop.get_token()}});
  AwaitLockWaiters(1);
  stop.request_stop();
  EXPECT_ERROR(put.Get(), Code::kAborted);
  EXPECT_ERROR(client_.Begin().Get("k", Locking::kWait, {.stop = stop.get_token()}),
               Code::kAborted);
  ASSERT_OK(holder.Rollback());
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(Locks, DroppingAWaitingTransactionFreesWhatItHolds) {
  const Transaction holder = Holding("a");
  LaterRead read;
  {
    Transaction waiter = Holding("b");
    waiter.GetAsync("a", read.callback(), Locking::kWait);
    AwaitLockWaiters(1);
  }
  EXPECT_ERROR(read.Get(), Code::kAborted);
  EXPECT_OK(client_.Put("b", "v"));
}

TEST_F(Locks, IdleHolderIsRolledBack) {
  Transaction idler = client_.Begin({.lock_keys = {"k"}, .idle_timeout = 20ms});
  ASSERT_OK(idler.Start());
  EXPECT_OK(client_.Put("k", "waiter"));
  idler.Put("k", "idler");
  EXPECT_ERROR(idler.Commit(), Code::kAborted, "idle");
  EXPECT_EQ(ValueOf("k"), "waiter");
}

TEST_F(Locks, IdleHoldersAreRolledBackWhileOthersComeAndGo) {
  const Transaction patient = Holding("patient");
  std::vector<Transaction> idlers;
  for (const char* const key : {"a", "b", "c", "d"}) {
    Transaction passer = Holding("passing");
    Transaction& idler = idlers.emplace_back(client_.Begin({.idle_timeout = 20ms}));
    ASSERT_OK(idler.Get("unlocked"));
    ASSERT_OK(idler.Get(key, Locking::kWait));
    ASSERT_OK(passer.Commit());
  }
  for (const char* const key : {"a", "b", "c", "d"}) EXPECT_OK(client_.Put(key, "waiter"));
  for (Transaction& idler : idlers) EXPECT_ERROR(idler.Commit(), Code::kAborted, "idle");
  EXPECT_ERROR(client_.Begin().Get("patient", Locking::kNoWait), Code::kLockBusy);
}

TEST_F(Locks, KilledClientFreesItsLocks) {
  Process shell({ProgramPath("baton"), "--address", server_.address()});
  shell.Write("begin lock k\nput k lost\n");
  ASSERT_TRUE(Eventually([&] { return shell.out() == "OK\nOK\n"; }));
  Later<Result<client::Sum>> waiter;
  client_.AddAsync("k", 1, waiter.callback());
  AwaitLockWaiters(1);
  shell.Signal(SIGKILL);
  EXPECT_EQ(Must(waiter.Get()).value, 1);
}

TEST_F(Locks, DeadlockFailsTheYoungerAndNamesTheKeys) {
  Transaction older = Holding("x");
  Transaction younger = Holding("y");
  LaterRead victim;
  younger.GetAsync("x", victim.callback(), Locking::kWait);
  AwaitLockWaiters(1);
  EXPECT_OK(older.Get("y", Locking::kWait));
  EXPECT_ERROR(victim.Get(), Code::kDeadlock);
  Strings keys = victim.Get().status().details().keys;
  std::ranges::sort(keys);
  EXPECT_EQ(keys, (Strings{"x", "y"}));
  EXPECT_EQ(Figure("deadlocks"), 1);
}

TEST_F(Locks, ListingsShowAWaitAndCancelEndsIt) {
  client::Client labelled({.address = server_.address(), .label = "report"});
  Transaction holder = labelled.Begin({.lock_keys = {"k"}});
  ASSERT_OK(holder.Start());
  Transaction waiter = client_.Begin();
  LaterRead read;
  waiter.GetAsync("k", read.callback(), Locking::kWait);
  AwaitLockWaiters(1);

  client::Admin admin = client_.admin();
  const auto open = Must(admin.Transactions()).transactions;
  ASSERT_EQ(open.size(), 2);
  EXPECT_EQ(open[0].client, "report");
  EXPECT_EQ(open[0].state, "idle");
  EXPECT_EQ(open[0].locks, 1);
  EXPECT_NE(open[0].peer.find("127.0.0.1"), std::string::npos);
  EXPECT_EQ(open[1].state, "waiting");
  const auto locks = Must(admin.Locks()).locks;
  ASSERT_EQ(locks.size(), 1);
  EXPECT_EQ(locks[0].key, "k");
  EXPECT_EQ(locks[0].holder, open[0].id);
  ASSERT_EQ(locks[0].waiters.size(), 1);
  EXPECT_EQ(locks[0].waiters[0].transaction, open[1].id);

  ASSERT_OK(admin.Cancel(open[0].id));
  EXPECT_OK(read.Get());
  EXPECT_ERROR(holder.Commit(), Code::kAborted, "cancel");
  EXPECT_ERROR(admin.Cancel(123456789), Code::kInvalidArgument);
  EXPECT_EQ(Must(admin.Locks()).hottest.at(0).key, "k");
  EXPECT_TRUE(std::ranges::any_of(Must(admin.Waits()), [](const client::WaitTotals& totals) {
    return totals.kind.find("lock") != std::string::npos && totals.waits == 1;
  }));
}

// Waiters leave in every way while the lock passes among them as fast as it can.
TEST_F(Locks, LockMovesOnWhenCancelMeetsGrant) {
  const std::uint64_t seed = TestSeed();
  std::atomic<int> added = 0;
  InParallel(12, [&](int id) {
    std::mt19937_64 random(seed + id);
    for (int round = 0; round < TestRounds(60); ++round) {
      std::optional<client::Client> own;
      if (random() % 8 == 0) own.emplace(client::ClientOptions{server_.address(), 1});
      Transaction transaction = (own ? *own : client_).Begin();
      std::stop_source stop;
      LaterRead read;
      transaction.GetAsync(
          "k", read.callback(), Locking::kWait,
          {.lock_timeout = std::chrono::milliseconds(random() % 3), .stop = stop.get_token()});
      for (std::uint64_t trips = random() % 3; trips > 0; --trips) ASSERT_OK(client_.Ping());
      if (own || random() % 4 == 0) continue;  // Disconnects, or rolls back.
      if (random() % 3 == 0) stop.request_stop();
      transaction.Add("k", 1);
      const Code code = transaction.Commit().status().code();
      if (code == Code::kOk) ++added;
      ASSERT_EQ(code, read.Get().ok() ? Code::kOk : Code::kAborted);
    }
  });
  EXPECT_EQ(Must(client_.Add("k", 0)).value, added);
  EXPECT_TRUE(Eventually([&] { return Must(client_.admin().Transactions()).total == 0; }));
  EXPECT_EQ(Figure("lock_waiters"), 0);
}

}  // namespace
}  // namespace baton
