// Named locks and elections, through the library and the real server.

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>

#include "base/error.h"
#include "tests/system/relay.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

class NamedLocks : public SystemTest {
 protected:
  using Waiter = std::future<Result<HeldLock>>;

  // Nothing but a lock's own limit may end an idle transaction.
  NamedLocks() : SystemTest({"--idle-timeout", "1h"}) {}

  // Of the lock "job", whose leases never run out unless a test says so.
  HeldLock Hold() { return Must(client_.Lock("job", {.ttl = kForever})); }

  // Returns once it stands in line.
  Waiter Join(std::string value = "", LockOptions options = {.ttl = kForever}) {
    const std::uint64_t before = Contenders();
    const auto promise = std::make_shared<std::promise<Result<HeldLock>>>();
    Waiter waiter = promise->get_future();
    client_.CampaignAsync(
        "job", std::move(value),
        [promise](Result<HeldLock> lock) { promise->set_value(std::move(lock)); },
        std::move(options));
    EXPECT_TRUE(Eventually([&] { return Contenders() > before; }));
    return waiter;
  }

  std::uint64_t Contenders() { return Must(client_.Count(KeyRange::Prefix("job/"))).count; }
  static bool Waits(const Waiter& waiter) {
    return waiter.wait_for(0s) == std::future_status::timeout;
  }

  static Body Writing(std::string value) {
    return [value = std::move(value)](Transaction& transaction) {
      transaction.Put("data", value);
      return Status();
    };
  }
};

TEST_F(NamedLocks, PassOnInTheOrderOfArrival) {
  HeldLock holder = Hold();
  EXPECT_EQ(holder.key(), fmt::format("job/{:x}", holder.lease()));
  EXPECT_EQ(holder.fencing_version(), Must(client_.Get(holder.key())).value().metadata.created);
  std::vector<Waiter> line(5);
  for (Waiter& waiter : line) waiter = Join();
  for (auto next = line.begin(); next != line.end(); ++next) {
    EXPECT_TRUE(std::all_of(next, line.end(), Waits));
    const Position earlier = holder.fencing_version();
    ASSERT_OK(holder.Release());
    holder = Must(next->get());
    EXPECT_GT(holder.fencing_version(), earlier);
  }
}

TEST_F(NamedLocks, HaveOneHolderAtATime) {
  constexpr int kThreads = 6;
  constexpr int kTurns = 8;
  Given({{"count", "0"}});
  std::atomic<int> holders = 0;
  std::atomic<Position> fence = 0;
  InParallel(kThreads, [&](int /*thread*/) {
    Client own({.address = server_.address()});
    for (int turn = 0; turn < kTurns; ++turn) {
      HeldLock lock = Must(own.Lock("job", {.ttl = kForever}));
      EXPECT_EQ(++holders, 1);
      EXPECT_LT(fence.exchange(lock.fencing_version()), lock.fencing_version());
      // Two calls, so that only the lock keeps an update from being lost.
      EXPECT_OK(own.Put("count", std::to_string(std::stoi(Shown(own.Get("count"))) + 1)));
      --holders;
      EXPECT_OK(lock.Release());
    }
  });
  EXPECT_EQ(ValueOf("count"), std::to_string(kThreads * kTurns));
  EXPECT_TRUE(Eventually([&] { return Must(client_.Leases()).empty(); }));
}

TEST_F(NamedLocks, OrderIsThatOfTheKeysAndNotOfTheLeases) {
  const LeaseId early = Must(client_.GrantLease(kForever)).id;
  HeldLock holder = Hold();
  Waiter waiter = Join("second");
  ASSERT_OK(client_.Put(fmt::format("job/{:x}", early), "third", {.lease = early}));
  ASSERT_OK(client_.Put(holder.key(), "rewritten", {.lease = holder.lease()}));
  EXPECT_EQ(Must(client_.GetLeader("job")), (Leader{"rewritten", holder.fencing_version()}));
  EXPECT_TRUE(Waits(waiter));
  ASSERT_OK(holder.Release());
  const HeldLock second = Must(waiter.get());
  EXPECT_EQ(Must(client_.GetLeader("job")), (Leader{"second", second.fencing_version()}));
}

TEST_F(NamedLocks, OtherKeysUnderTheNameDoNotContend) {
  Given({{"job/", ""}, {"job/settings", ""}, {"job/0", ""}, {"job/17", ""}, {"job/7x", ""}});
  const HeldLock nested = Must(client_.Lock("job/7", {.ttl = kForever}));
  EXPECT_EQ(Must(client_.GetLeader("job")), std::nullopt);
  EXPECT_OK(client_.Lock("job", {.no_wait = true}));
}

TEST_F(NamedLocks, WaiterThatGivesUpLeavesTheLineAndLetsNobodyJumpIt) {
  HeldLock holder = Hold();
  std::stop_source stop;
  Waiter stopped = Join("", {.ttl = kForever, .stop = stop.get_token()});
  Waiter patient = Join();
  stop.request_stop();
  EXPECT_ERROR(stopped.get(), Code::kAborted, "stopped");
  EXPECT_ERROR(client_.Lock("job", {.stop = stop.get_token()}), Code::kAborted);
  EXPECT_ERROR(client_.Lock("job", {.ttl = kForever, .timeout = 50ms}), Code::kLockTimeout, "job");
  EXPECT_ERROR(client_.Lock("job", {.ttl = kForever, .no_wait = true}), Code::kLockBusy, "job");
  ASSERT_TRUE(Eventually([&] { return Must(client_.Leases()).size() == 2; }));
  EXPECT_EQ(Contenders(), 2);
  EXPECT_TRUE(Waits(patient));
  ASSERT_OK(holder.Release());
  EXPECT_OK(patient.get());
}

TEST_F(NamedLocks, WaiterThatLosesItsPlaceFails) {
  HeldLock holder = Hold();
  Waiter revoked = Join("", {.ttl = 2s});
  for (const LeaseInfo& lease : Must(client_.Leases())) {
    if (lease.id == holder.lease()) continue;
    ASSERT_OK(client_.RevokeLease(lease.id));
  }
  EXPECT_ERROR(revoked.get(), Code::kConditionFailed);

  Waiter cleared = Join();
  ASSERT_OK(client_.Clear(KeyRange::Prefix("job/")));
  EXPECT_ERROR(cleared.get(), Code::kConditionFailed, "is gone");
}

TEST_F(NamedLocks, HolderLearnsThatItsKeyWasDeleted) {
  const HeldLock holder = Must(client_.Lock("job", {.ttl = 2s}));
  ASSERT_OK(client_.Delete(holder.key()));
  ASSERT_TRUE(Eventually([&] { return holder.lost().stop_requested(); }));
  EXPECT_ERROR(holder.status(), Code::kConditionFailed);
}

TEST_F(NamedLocks, RunCommitsOnlyWhileTheLockIsHeld) {
  HeldLock holder = Hold();
  ASSERT_OK(holder.Run(Writing("held")).commit);
  int tries = 0;
  const RunResult overtaken = holder.Run([&](Transaction& transaction) {
    ++tries;
    transaction.Put("data", "lost meanwhile");
    return client_.RevokeLease(holder.lease()).status();
  });
  EXPECT_ERROR(overtaken.commit, Code::kConditionFailed);
  EXPECT_EQ(tries, 1);

  // A key of the same name is not the same lock.
  ASSERT_OK(client_.Put(holder.key(), ""));
  const RunResult late = holder.Run(Writing("late"));
  EXPECT_ERROR(late.commit, Code::kConditionFailed, "the lock is lost");
  EXPECT_EQ(late.retries, 0);
  EXPECT_TRUE(holder.lost().stop_requested());
  EXPECT_EQ(ValueOf("data"), "held");
}

TEST_F(NamedLocks, KeyThatLosesItsLeaseLosesTheLock) {
  HeldLock holder = Hold();
  Waiter waiter = Join();
  ASSERT_OK(client_.Put(holder.key(), "for ever"));
  EXPECT_GT(Must(waiter.get()).fencing_version(), holder.fencing_version());
  EXPECT_ERROR(holder.Run(Writing("late")).commit, Code::kConditionFailed, "the lock is lost");
}

TEST_F(NamedLocks, SuccessorCanRepeatAnIdempotencyId) {
  const RunOptions options{.transaction = {.idempotency_id = "tick"}};
  const Commit first = Must(Hold().Run(Writing("first"), options).commit);
  const Commit second = Must(Hold().Run(Writing("second"), options).commit);
  EXPECT_FALSE(first.replayed);
  EXPECT_TRUE(second.replayed);
  EXPECT_EQ(second.version, first.version);
  EXPECT_EQ(ValueOf("data"), "first");
}

TEST_F(NamedLocks, RunAsyncIsFencedToo) {
  HeldLock holder = Hold();
  const auto run = [&](const std::string& value, RunOptions options = {}) {
    Later<RunResult> result;
    holder.RunAsync([value](Transaction& transaction,
                            const StatusCallback& finish) { finish(Writing(value)(transaction)); },
                    result.callback(), std::move(options));
    return result.Get().commit;
  };
  EXPECT_OK(run("held"));
  EXPECT_ERROR(run("weak", {.transaction = {.isolation = Isolation::kReadCommitted}}),
               Code::kInvalidArgument, "serializable");
  ASSERT_OK(holder.Release());
  EXPECT_ERROR(run("released"), Code::kConditionFailed);
  EXPECT_EQ(ValueOf("data"), "held");
}

TEST_F(NamedLocks, PausedHolderBlocksNobodyPastItsLease) {
  std::promise<void> resume;
  Client paused({.address = server_.address(), .connections = 1});
  HeldLock holder = Must(paused.Lock("job", {.ttl = 2s}));
  Waiter waiter = Join();
  const RunResult stale = holder.Run([&](Transaction& transaction) -> Status {
    BATON_TRY(transaction.Get("data", Locking::kWait));
    // Holding up the client's only I/O thread stops its renewals.
    paused.PingAsync([resumed = resume.get_future().share()](const Status&) { resumed.wait(); });
    EXPECT_OK(Must(waiter.get()).Run(Writing("successor")).commit);
    EXPECT_ERROR(holder.status(), Code::kUnavailable, "may have ended");
    resume.set_value();
    return Writing("stale")(transaction);
  });
  EXPECT_FALSE(stale.commit.ok());
  EXPECT_TRUE(Eventually([&] { return holder.lost().stop_requested(); }));
  EXPECT_ERROR(holder.Run(Writing("stale")).commit, Code::kConditionFailed);
  EXPECT_EQ(ValueOf("data"), "successor");
}

TEST_F(NamedLocks, HolderAndLineSurviveARestart) {
  HeldLock holder = Hold();
  Waiter second = Join();
  Waiter third = Join();
  server_.Kill();
  EXPECT_ERROR(client_.Lock("job"), Code::kUnavailable, server_.address());
  StartServer();
  EXPECT_OK(holder.Run(Writing("after")).commit);
  EXPECT_TRUE(Waits(second));
  ASSERT_OK(holder.Release());
  HeldLock next = Must(second.get());
  EXPECT_TRUE(Waits(third));
  ASSERT_OK(next.Release());
  EXPECT_OK(third.get());
}

TEST_F(NamedLocks, ReleaseReachesAServerThatWasAway) {
  HeldLock holder = Hold();
  Waiter waiter = Join();
  server_.Kill();
  EXPECT_FALSE(holder.Release().ok());
  StartServer();
  EXPECT_OK(waiter.get());
}

TEST_F(NamedLocks, TimeoutEndsTheWaitEvenIfTheServerIsSilent) {
  Relay relay(server_.address());
  Client remote({.address = relay.address(), .connections = 1});
  ASSERT_OK(remote.Ping());
  relay.Mute();
  EXPECT_ERROR(remote.Lock("job", {.timeout = 50ms}), Code::kLockTimeout);
  EXPECT_EQ(Contenders(), 0);
}

TEST_F(NamedLocks, ClientThatShutsDownEndsItsWaits) {
  const HeldLock holder = Hold();
  Later<Result<HeldLock>> waiter;
  {
    Client leaving({.address = server_.address()});
    leaving.LockAsync("job", waiter.callback(), {.ttl = kForever});
    ASSERT_TRUE(Eventually([&] { return Contenders() == 2; }));
  }
  ASSERT_TRUE(waiter.ready());
  EXPECT_ERROR(waiter.Get(), Code::kUnavailable, "shutting down");
}

TEST_F(NamedLocks, BadArgumentsAreRefusedAndLeaveNothingBehind) {
  EXPECT_ERROR(client_.Lock(""), Code::kInvalidArgument, "empty");
  EXPECT_ERROR(client_.GetLeader(""), Code::kInvalidArgument, "empty");
  EXPECT_ERROR(client_.Lock("job", {.ttl = 0s}), Code::kInvalidArgument);
  EXPECT_ERROR(client_.Lock("job", {.timeout = -1s}), Code::kInvalidArgument, "negative");
  EXPECT_ERROR(client_.Lock(std::string(100'000, 'n'), {.ttl = kForever}), Code::kTooLarge);
  EXPECT_TRUE(Eventually([&] { return Must(client_.Leases()).empty(); }));

  HeldLock holder = Hold();
  const TransactionOptions past{.read_only = true, .at = When::Version(holder.fencing_version())};
  EXPECT_ERROR(holder.Run(Writing(""), {.transaction = past}).commit, Code::kInvalidArgument,
               "past");
}

class NamedLocksWithoutHistory : public SystemTest {
 protected:
  NamedLocksWithoutHistory() : SystemTest({"--durability", "none"}) {}
};

TEST_F(NamedLocksWithoutHistory, StillPassOn) {
  InParallel(4, [&](int /*thread*/) {
    for (int turn = 0; turn < 4; ++turn) {
      HeldLock lock = Must(client_.Lock("job", {.ttl = kForever}));
      EXPECT_OK(client_.Add("holders", 1, {.bounds = {.max = 1}}));
      EXPECT_OK(client_.Add("holders", -1));
      EXPECT_OK(lock.Release());
    }
  });
}

}  // namespace
}  // namespace baton::client
