// Timeouts against a server that has frozen. Nothing else would end these calls for many seconds,
// and then with another message.

#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

const CallOptions kBrief{.timeout = 30ms};
constexpr const char* kInTime = "in time";

class Deadlines : public SystemTest {
 protected:
  Deadlines() { EXPECT_OK(client_.Ping()); }
  ~Deadlines() override { Thaw(); }

  void Freeze() {
    ASSERT_EQ(kill(server_.pid(), SIGSTOP), 0);
    ASSERT_EQ(waitpid(server_.pid(), nullptr, WUNTRACED), server_.pid());
  }
  void Thaw() { kill(server_.pid(), SIGCONT); }

  void AwaitNoTransactions() {
    ASSERT_TRUE(Eventually([this] { return Must(client_.admin().Transactions()).total == 0; }));
  }
};

TEST_F(Deadlines, EveryReadEndsAndTheConnectionSurvives) {
  Transaction bystander = Holding("k");
  Freeze();
  EXPECT_ERROR(client_.Ping(kBrief), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.Get("k", kBrief), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.Scan({}, kBrief), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.Count({}, kBrief), Code::kUnavailable, kInTime);
  EXPECT_ERROR(*client_.Iterate({}, kBrief).begin(), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.Watch({}, {.call = kBrief}), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.admin().GetStatus(kBrief), Code::kUnavailable, kInTime);
  const BackupSink ignore = [](std::string_view, const BackupProgress&) { return Status(); };
  EXPECT_ERROR(client_.admin().Backup(ignore, kBrief), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.Begin().Start(kBrief), Code::kUnavailable, kInTime);
  EXPECT_ERROR(client_.Begin().Get("k", Locking::kNone, kBrief), Code::kUnavailable, kInTime);
  Thaw();
  bystander.Put("k", "v");
  EXPECT_OK(bystander.Commit());
  AwaitNoTransactions();
}

TEST_F(Deadlines, WriteThatWasSentIsInDoubtUntilItsIdSettlesIt) {
  Freeze();
  EXPECT_ERROR(client_.Add("n", 1, {.idempotency_id = "once", .call = kBrief}),
               Code::kOutcomeUnknown, kInTime);
  Transaction transaction = client_.Begin();
  transaction.Put("k", "v");
  EXPECT_ERROR(transaction.Commit(kBrief), Code::kOutcomeUnknown, kInTime);
  Thaw();
  EXPECT_EQ(Must(client_.Add("n", 1, {.idempotency_id = "once"})).value, 1);
}

TEST_F(Deadlines, WriteThatWasNotSentNeverIs) {
  Freeze();  // The kernel accepts a new connection, and the handshake hangs.
  Client late({.address = server_.address(), .connections = 1, .timeout = 30ms});
  EXPECT_ERROR(late.Put("alone", "v"), Code::kUnavailable, kInTime);
  Transaction transaction = late.Begin();
  transaction.Put("together", "v");
  EXPECT_ERROR(transaction.Commit(), Code::kUnavailable, kInTime);
  EXPECT_ERROR(late.admin().Locks(), Code::kUnavailable, kInTime);
  Thaw();
  ASSERT_OK(late.Put("after", "v", {.call = {.timeout = kForever}}));
  AwaitNoTransactions();
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"after"});
}

TEST_F(Deadlines, CallThatTimedOutDoomsItsTransaction) {
  Transaction transaction = client_.Begin();
  transaction.Put("half", "v");
  Freeze();
  EXPECT_ERROR(transaction.Write(Operation::Put("other half", "v"), kBrief), Code::kUnavailable);
  Thaw();  // The server now runs that write, and knows of no failure.
  EXPECT_ERROR(transaction.Commit(), Code::kAborted, kInTime);
  AwaitNoTransactions();
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{});
}

TEST_F(Deadlines, CallWithACommitBehindItCannotSayThatNothingWasWritten) {
  Transaction transaction = client_.Begin();
  Later<Status> write;
  LaterCommit commit;
  Freeze();
  // From the I/O thread, so that both are sent before it can see the time run out.
  client_.PingAsync(
      [&](const Status& /*timed out*/) {
        transaction.WriteAsync(Operation::Put("k", "v"), write.callback(), kBrief);
        transaction.CommitAsync(commit.callback());
      },
      kBrief);
  EXPECT_ERROR(write.Get(), Code::kOutcomeUnknown, "commit");
  Thaw();
  EXPECT_OK(commit.Get());
  EXPECT_EQ(ValueOf("k"), "v");
}

TEST_F(Deadlines, ShortTimeoutIsKeptBehindALongOne) {
  Freeze();
  Later<Status> patient;
  client_.PingAsync(patient.callback(), {.timeout = kForever});
  for (int i = 0; i < 3; ++i) EXPECT_ERROR(client_.Ping(kBrief), Code::kUnavailable, kInTime);
  EXPECT_FALSE(patient.ready());
  Thaw();
  EXPECT_OK(patient.Get());  // Nor may the client's destructor wait for that hour.
}

TEST_F(Deadlines, ServerEndsTheLockWaitOfACallThatRunsOutOfTime) {
  const Transaction holder = Holding("k");
  Transaction waiter = client_.Begin({.lock_timeout = kForever});
  EXPECT_FALSE(waiter.Get("k", Locking::kWait, {.timeout = 200ms}).ok());
  AwaitLockWaiters(0);
}

TEST_F(Deadlines, RunKeepsToOneTimeoutForAllItsCalls) {
  Freeze();
  const Body read_first = [](Transaction& transaction) { return transaction.Get("k").status(); };
  EXPECT_ERROR(client_.Run(read_first, {.timeout = 30ms}).commit, Code::kUnavailable);

  const Body dawdle = [](Transaction& transaction) {
    transaction.Put("late", "v");
    std::this_thread::sleep_for(40ms);
    return Status();
  };
  EXPECT_ERROR(client_.Run(dawdle, {.timeout = 30ms}).commit, Code::kUnavailable, "ran out");

  // The server freezes once the id is held, so the commit leaves and is never answered.
  Thaw();
  bool frozen = false;
  const Body blind = [&](Transaction& transaction) {
    const Result<Commit> begun = transaction.Start();
    if (!std::exchange(frozen, true)) Freeze();
    transaction.Add("n", 1);
    return begun.status();
  };
  const RunOptions settling{
      .transaction = {.idempotency_id = "once"}, .settle_timeout = kForever, .timeout = 2s};
  EXPECT_ERROR(client_.Run(blind, settling).commit, Code::kOutcomeUnknown);
  Thaw();
  AwaitNoTransactions();
  EXPECT_EQ(ValueOf("late"), kAbsent);
}

}  // namespace
}  // namespace baton::client
