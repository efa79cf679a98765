// Single stories in the simulated world, for what the history checker does not judge.

#include <gtest/gtest.h>

#include "base/not_leader.h"
#include "tests/simulation/scenario.h"

namespace baton::simulation {
namespace {

// It still has the key, which its successor has deleted, and hears nothing for a while.
class DeposedLeader : public Scenario {
 protected:
  DeposedLeader() {
    Put(old_, "old");
    old_.paused_until = world_.now + 3000;
    EXPECT_OK(Wait(Start(AwaitLeader(&old_), Operation::Delete("key"))));
    EXPECT_TRUE(old_.leads());
  }

  template <typename T>
  bool IsTurnedDown(Task<T> request) {
    return IsNotLeader(StatusOf(Wait(std::move(request))));
  }

  static Operation PutIfAbsent() {
    Operation put = Operation::Put("key", "new");
    put.if_absent = true;
    return put;
  }

  Machine& old_ = AwaitLeader();
  const std::shared_ptr<Process> process_ = old_.process();
  Database& database_ = *process_->database;
};

TEST_F(DeposedLeader, AnswersNoRead) {
  EXPECT_TRUE(IsTurnedDown(database_.one_shots().Get("key", {&loop_})));
}

TEST_F(DeposedLeader, FailsNoConditionOfAOneShot) {
  EXPECT_TRUE(IsTurnedDown(Start(old_, PutIfAbsent())));
}

TEST_F(DeposedLeader, AnswersNoReadOfATransactionThatMayWrite) {
  Transaction transaction(database_, loop_);
  ASSERT_OK(Wait(transaction.Begin({})));
  EXPECT_TRUE(IsTurnedDown(transaction.Get("key", Locking::kNone)));
}

TEST_F(DeposedLeader, AnswersNoReadAfterARollbackToASavepoint) {
  Transaction transaction(database_, loop_);
  ASSERT_OK(Wait(transaction.Begin({})));
  ASSERT_OK(transaction.Savepoint("start"));
  EXPECT_TRUE(IsTurnedDown(transaction.Get("key")));
  ASSERT_OK(transaction.RollBackTo("start"));
  EXPECT_TRUE(IsTurnedDown(transaction.Get("key")));
}

TEST_F(DeposedLeader, FailsNoConditionInATransaction) {
  Transaction transaction(database_, loop_);
  ASSERT_OK(Wait(transaction.Begin({})));
  EXPECT_TRUE(IsTurnedDown(transaction.Write(PutIfAbsent())));
}

TEST_F(DeposedLeader, CommitsNoTransactionThatHasBeenShownNothing) {
  Transaction transaction(database_, loop_);
  ASSERT_OK(Wait(transaction.Begin({.lock_keys = {"key"}})));
  EXPECT_TRUE(IsTurnedDown(transaction.Commit()));
}

TEST_F(DeposedLeader, DoesNotSayThatAnIdIsFree) {
  Transaction transaction(database_, loop_);
  EXPECT_TRUE(IsTurnedDown(transaction.Begin({.idempotency_id = "id"})));
}

TEST_F(DeposedLeader, CannotTellWhatBecameOfAWriteAndNeverShowsIt) {
  EXPECT_ERROR(Wait(Start(old_, Operation::Put("key", "lost"))), Code::kOutcomeUnknown, "");
  EXPECT_NE(Must(Wait(ScanOnce(database_, {.stale = true}, loop_))).items.at(0).value, "lost");
}

TEST_F(Scenario, HandoverKeepsTheOldLeadersMemory) {
  Machine& old = AwaitLeader();
  Task<Result<OneShotResult>> put = Start(old, Operation::Put("key", "first"));
  ASSERT_OK(old.process()->node->HandOver(""));
  EXPECT_OK(Wait(std::move(put)));
  Put(AwaitLeader(&old), "second");
  RunFor(100);
  EXPECT_EQ(GetStale(old), "second");
  EXPECT_EQ(world_.counts.reloads, 0U);
}

TEST_F(Scenario, StrictTransactionThatOnlyReadFailsIfItsLeaderHasBeenDeposedSince) {
  Machine& old = AwaitLeader();
  const std::shared_ptr<Process> process = old.process();
  Transaction transaction(*process->database, loop_);
  ASSERT_OK(Wait(transaction.Begin({.strict = true})));
  ASSERT_OK(Wait(transaction.Get("key")));
  old.paused_until = world_.now + 3000;
  Put(AwaitLeader(&old), "changed");
  EXPECT_TRUE(IsNotLeader(Wait(transaction.Commit()).status()));
}

TEST_F(Scenario, MemberThatStartsOrFallsBehindSaysSoUntilItHasCaughtUp) {
  Machine& leader = AwaitLeader();
  Machine& member = AnyBut(leader);
  const auto view = [&] { return member.process()->node->view(); };
  member.CrashNow(Machine::Crash::kKill);
  member.applier_paused_until = world_.now + 2000;
  Put(leader, "missed");
  RunUntil([&] { return member.process() != nullptr && view()->leader != 0; });
  RunUntil([&] { return view()->is_caught_up; });
  EXPECT_EQ(GetStale(member), "missed");

  member.applier_paused_until = world_.now + 8000;
  Put(leader, "later");
  RunFor(1000);
  EXPECT_TRUE(view()->is_caught_up);
  RunUntil([&] { return !view()->is_caught_up; });
  RunUntil([&] { return view()->is_caught_up; });
  EXPECT_EQ(GetStale(member), "later");
}

TEST_F(Scenario, MemberThatWasCutOffIsBehindUntilItHasCaughtUp) {
  Machine& leader = AwaitLeader();
  Machine& member = AnyBut(leader);
  const replication::Node& node = *member.process()->node;
  RunUntil([&] { return node.view()->is_caught_up; });
  member.paused_until = world_.now + 6000;
  member.applier_paused_until = world_.now + 8000;
  Put(leader, "missed");
  RunFor(6500);
  EXPECT_FALSE(node.view()->is_caught_up);
  RunUntil([&] { return node.view()->is_caught_up; });
}

TEST_F(Scenario, CompactionSaysThatAMembersSnapshotHoldsItUp) {
  Machine& leader = AwaitLeader();
  replication::Node& node = *leader.process()->node;
  Put(leader, "value");
  world_.snapshot_time = 2000;
  ASSERT_TRUE(world_.Join(node));
  RunFor(500);
  ASSERT_OK(node.RequestCompaction(DatabaseOf(leader).durable()));
  RunFor(100);
  node.Compact();
  RunFor(10);
  EXPECT_ERROR(node.view()->compaction_failure, Code::kUnavailable, "catch up from a snapshot");
}

TEST_F(Scenario, LagCountsANewMemberThatAwaitsItsSnapshot) {
  Machine& leader = AwaitLeader();
  for (int i = 0; i < 20; ++i) Put(leader, "value");
  world_.snapshot_time = 2000;
  ASSERT_TRUE(world_.Join(*leader.process()->node));
  RunFor(1000);
  EXPECT_GE(leader.process()->node->view()->lag_entries, 20U);
  RunUntil([&] { return leader.process()->node->view()->lag_entries == 0; });
}

// Its lock meant nothing to the leader in between.
TEST_F(Scenario, TransactionDoesNotOutliveItsTenure) {
  Machine& first = AwaitLeader();
  Transaction transaction(DatabaseOf(first), loop_);
  ASSERT_OK(Wait(transaction.Begin({})));
  ASSERT_OK(Wait(transaction.Write(Operation::Put("other", "value"))));

  const auto view = first.process()->node->view();
  ASSERT_OK(first.process()->node->HandOver(""));
  Machine& second = AwaitLeader(&first);
  RunFor(100);
  ASSERT_OK(second.process()->node->HandOver(view->Find(view->self)->name));
  RunUntil([&] { return first.leads(); });
  EXPECT_TRUE(IsNotLeader(Wait(transaction.Commit()).status()));
}

TEST_F(Scenario, LeaderNamesItsSuccessorUntilThatLeads) {
  Machine& old = AwaitLeader();
  RunFor(100);
  replication::Node& node = *old.process()->node;
  for (const auto view = node.view(); const replication::Member& member : view->members) {
    if (member.id == view->self) continue;
    ASSERT_OK(node.HandOver(member.name));
    RunUntil([&] {
      if (node.view()->leader == member.id) return true;
      EXPECT_EQ(node.view()->successor, member.id);
      return false;
    });
    EXPECT_EQ(node.view()->successor, 0U);

    Machine& next = AwaitLeader(&old);
    RunFor(100);
    ASSERT_OK(next.process()->node->HandOver(view->Find(view->self)->name));
    RunUntil([&] { return old.leads(); });
    RunFor(100);
  }
}

TEST_F(Scenario, OneRoundConfirmsAllTransactionsThatBeganBeforeIt) {
  Database& database = DatabaseOf(AwaitLeader());
  Transaction first(database, loop_);
  Transaction second(database, loop_);
  ASSERT_OK(Wait(first.Begin({})));
  ASSERT_OK(Wait(second.Begin({})));
  const Millis began = world_.now;
  ASSERT_OK(Wait(first.Get("key")));
  const Millis confirmed = world_.now;
  EXPECT_GT(confirmed, began);

  ASSERT_OK(Wait(second.Get("key")));
  ASSERT_OK(Wait(first.Commit()));
  ASSERT_OK(Wait(second.Commit()));
  EXPECT_EQ(world_.now, confirmed);
}

TEST_F(Scenario, MemberOnAnOldCopyOfItsDiskStopsAndSaysWhy) {
  Machine& leader = AwaitLeader();
  Machine& member = AnyBut(leader);
  std::unique_ptr<FakeDisk> copy = member.disk().AfterKill();
  Put(leader, "value");
  RunFor(100);
  member.CrashAndReplace(std::move(copy));
  RunFor(500);
  EXPECT_ERROR(member.failure, Code::kIoError, "lacks entries that it has acknowledged");
  Put(leader, "the others go on");
}

TEST_F(Scenario, LeaderWhoseDiskStallsHandsOver) {
  Machine& old = AwaitLeader();
  old.stalled_until = world_.now + 10'000;
  EXPECT_ERROR(Wait(Start(old, Operation::Put("key", "value"))), Code::kOutcomeUnknown, "");
  const Machine& next = AwaitLeader(&old);
  EXPECT_LT(world_.now, old.stalled_until);
  EXPECT_EQ(GetStale(next), "value");
}

TEST_F(Scenario, ClusterWithNoRoomRefusesWritesServesReadsAndRecovers) {
  Put(AwaitLeader(), "first");
  for (Machine& machine : world_.machines()) machine.disk().SetFull(true);
  Status failure;
  for (int i = 0; i < 1000 && (failure.ok() || IsNotLeader(failure)); ++i) {
    failure = Wait(Start(AwaitLeader(), Operation::Put("other", "value"))).status();
  }
  EXPECT_ERROR(failure, Code::kUnavailable, "No space left on device");
  EXPECT_EQ(Must(Wait(DatabaseOf(AwaitLeader()).one_shots().Get("key", {&loop_})))->value, "first");

  for (Machine& machine : world_.machines()) machine.Restore();
  RunFor(100);
  Put(AwaitLeader(), "second");
}

}  // namespace
}  // namespace baton::simulation
