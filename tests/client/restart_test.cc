// A call with a timeout waits for a server that is away, whenever sending it again is safe.

#include <atomic>
#include <thread>

#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

class Restarts : public SystemTest {
 protected:
  static Status Increment(Transaction& transaction) {
    const Result<std::optional<Entry>> count = transaction.Get("n", Locking::kWait);
    if (count.ok()) {
      transaction.Put("n", std::to_string(*count ? std::stoi((*count)->value) + 1 : 1));
    }
    return count.status();
  }

  Client patient_{{.address = server_.address(), .timeout = kForever}};
};

TEST_F(Restarts, EveryKindOfCallWaits) {
  Given({{"k", "v"}});
  server_.Kill();
  const BackupSink ignore = [](std::string_view, const BackupProgress&) { return Status(); };
  const std::vector<std::function<Status()>> calls = {
      [&] { return patient_.Get("k").status(); },
      [&] { return patient_.GetAt("k", When::Ago(0s)).status(); },
      [&] { return patient_.MGet({"k"}).status(); },
      [&] { return patient_.Add("sum", 1).status(); },
      [&] { return patient_.Run(Increment).commit.status(); },
      [&] { return (*patient_.Iterate({}).begin()).status(); },
      [&] { return (*patient_.History({.key = "k"}).begin()).status(); },
      [&] { return patient_.Watch({}).status(); },
      [&] { return patient_.admin().GetStatus().status(); },
      [&] { return patient_.admin().Backup(ignore).status(); },
      [&] { return client_.Lock("lock", {.timeout = kForever}).status(); },
      [&] {
        Transaction transaction = client_.Begin({}, kForever);
        transaction.Add("sum", 1);
        return transaction.Commit().status();
      }};
  std::jthread callers([&] {
    InParallel(static_cast<int>(calls.size()), [&](int i) { EXPECT_OK(calls[i]()) << i; });
  });
  // It takes a few tries, by which time the others have failed at least once.
  EXPECT_ERROR(client_.Ping({.timeout = 400ms}), Code::kUnavailable, "could not connect");
  server_.Start();
  callers.join();
  EXPECT_EQ(ValueOf("sum"), "2");
}

TEST_F(Restarts, CallThatHasNoTimeoutOrIsStoppedOrClosedDoesNotWait) {
  server_.Kill();
  EXPECT_ERROR(client_.Get("k"), Code::kUnavailable);
  Client hasty({.address = server_.address(), .timeout = kForever, .fail_fast = true});
  EXPECT_ERROR(hasty.Put("k", ""), Code::kUnavailable, "could not connect");
  EXPECT_ERROR(hasty.admin().GetStatus(), Code::kUnavailable);
  EXPECT_ERROR(hasty.Watch({}), Code::kUnavailable, "could not connect");

  const std::stop_source stop;
  LaterCommit stopped;
  patient_.PutAsync("k", "", stopped.callback(), {.call = {.stop = stop.get_token()}});
  Transaction transaction = patient_.Begin();
  LaterRead read;
  transaction.GetAsync("k", read.callback(), Locking::kNone, {.stop = stop.get_token()});
  stop.request_stop();
  EXPECT_ERROR(stopped.Get(), Code::kUnavailable);
  EXPECT_ERROR(read.Get(), Code::kUnavailable);

  LaterCommit closed;
  Client({.address = server_.address(), .timeout = kForever}).PutAsync("k", "", closed.callback());
  EXPECT_ERROR(closed.Get(), Code::kUnavailable);
}

TEST_F(Restarts, WriteThatHasTimedOutNeverRuns) {
  server_.Kill();
  Client brief({.address = server_.address(), .connections = 1, .timeout = 150ms});
  LaterCommit last;
  brief.PutAsync("last", "", last.callback(), {.call = {.timeout = kForever}});
  EXPECT_ERROR(brief.Put("alone", ""), Code::kUnavailable, "could not connect");
  const RunResult run = brief.Run(Increment);
  EXPECT_ERROR(run.commit, Code::kUnavailable);
  EXPECT_EQ(run.retries, 0);
  Transaction transaction = brief.Begin();
  transaction.Put("blind", "");
  EXPECT_ERROR(transaction.Commit(), Code::kUnavailable);
  StartServer();
  ASSERT_OK(last.Get());
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"last"});
}

TEST_F(Restarts, OnlyAnIdLetsAWriteInDoubtBeSentAgain) {
  const Transaction holder = Holding("n");
  Later<Result<Sum>> plain;
  Later<Result<Sum>> named;
  patient_.AddAsync("n", 1, plain.callback());
  patient_.AddAsync("n", 10, named.callback(), {.idempotency_id = "id"});
  AwaitLockWaiters(2);
  server_.Kill();
  EXPECT_ERROR(plain.Get(), Code::kOutcomeUnknown);
  server_.Start();
  EXPECT_EQ(Must(named.Get()).value, 10);
}

// The first tries never commit here, but the client cannot know that.
TEST_F(Restarts, WriteInDoubtIsNotRepeatedOnceItsIdMayHaveRunOut) {
  const Transaction holder = Holding("n");
  const IdempotencyOptions brief{.ttl = 200ms};
  Later<Result<Sum>> add;
  patient_.AddAsync("n", 1, add.callback(), {.idempotency_id = "add", .idempotency = brief});
  auto run = std::async([&] {
    const auto body = [](Transaction& transaction) {
      transaction.Add("n", 1);
      return Status();
    };
    return patient_.Run(body, {.transaction = {.idempotency_id = "run", .idempotency = brief}});
  });
  AwaitLockWaiters(2);
  server_.Kill();
  EXPECT_ERROR(add.Get(), Code::kOutcomeUnknown);
  EXPECT_ERROR(run.get().commit, Code::kOutcomeUnknown);
  StartServer();
  ASSERT_OK(patient_.Ping());
  EXPECT_EQ(ValueOf("n"), kAbsent);
}

TEST_F(Restarts, LeaseThatHasWaitedLongIsStillConfirmed) {
  server_.Kill();
  auto lease = std::async([this] { return patient_.KeepLease(1s); });
  EXPECT_ERROR(client_.Lock("lock", {.timeout = 1200ms}), Code::kUnavailable, "could not connect");
  EXPECT_ERROR(patient_.admin().Cancel(1), Code::kUnavailable) << "its id would be another's";
  server_.Start();
  EXPECT_OK(Must(lease.get()).status());
}

TEST_F(Restarts, WritesThatAShutdownTurnsAwayNeedNoId) {
  const Transaction holder = Holding("n");
  Later<Result<Sum>> add;
  patient_.AddAsync("n", 10, add.callback());
  auto run = std::async([this] { return patient_.Run(Increment); });
  AwaitLockWaiters(2);
  server_.Stop();
  server_.Start();
  EXPECT_OK(add.Get());
  EXPECT_EQ(run.get().retries, 1);
  EXPECT_EQ(ValueOf("n"), "11");
}

TEST_F(Restarts, NoCallWithAnIdFailsAndEachCountsOnce) {
  std::atomic<bool> restarting = true;
  std::atomic<int> made = 0;
  std::jthread callers([&] {
    InParallel(8, [&](int thread) {
      while (restarting) {
        const std::string id = std::to_string(++made);
        if (thread % 2 == 0) {
          EXPECT_OK(patient_.Add("n", 1, {.idempotency_id = id}));
        } else {
          EXPECT_OK(patient_.Run(Increment, {.transaction = {.idempotency_id = id}}).commit);
        }
      }
    });
  });
  for (int round = 0; round < 6; ++round) {
    EXPECT_TRUE(Eventually([&made, before = made.load()] { return made > before + 50; }));
    round % 2 == 0 ? server_.Kill() : server_.Stop();
    server_.Start();
  }
  restarting = false;
  callers.join();
  EXPECT_EQ(Shown(patient_.Get("n")), std::to_string(made));
}

}  // namespace
}  // namespace baton::client
