#include <deque>

#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using std::chrono::seconds;

class Locks : public EngineTest {
 protected:
  struct Waiter {
    Txn txn;
    PendingGet get;
  };

  void UseOrder(GrantOrder order) {
    Reconfigure([order](DatabaseOptions& options) { options.grant_order = order; });
  }

  static Waiter Enqueue(Txn txn, const std::string& key) {
    PendingGet get = txn->Get(key, Locking::kWait);
    return {std::move(txn), std::move(get)};
  }

  // Queues one waiter for each flag, which says whether that one keeps another transaction waiting.
  // Returns the order in which they get the lock.
  std::vector<int> Grants(const std::vector<bool>& blocks_another) {
    Txn holder = Holding({"hot"});
    std::deque<Waiter> waiters;
    std::deque<Waiter> blocked;
    for (const bool blocks : blocks_another) {
      const std::string own = "own" + std::to_string(waiters.size());
      waiters.push_back(Enqueue(Holding({own}), "hot"));
      if (blocks) blocked.push_back(Enqueue(db->Begin(), own));
    }
    holder.reset();

    std::vector<int> order;
    while (order.size() < waiters.size()) {
      const auto granted = [this](const Waiter& waiter) {
        return waiter.txn && !Waits(waiter.get);
      };
      EXPECT_EQ(std::ranges::count_if(waiters, granted), 1);
      const auto next = std::ranges::find_if(waiters, granted);
      order.push_back(static_cast<int>(next - waiters.begin()));
      next->txn.reset();
    }
    for (const Waiter& waiter : blocked) EXPECT_FALSE(Waits(waiter.get));
    return order;
  }
};

TEST_F(Locks, FifoGrantsInOrderOfArrival) {
  UseOrder(GrantOrder::kFifo);
  EXPECT_EQ(Grants({false, false, true, false}), (std::vector{0, 1, 2, 3}));
}

TEST_F(Locks, ContentionOrderPrefersWhoeverBlocksOthersButOvertakesOnlySoOften) {
  UseOrder(GrantOrder::kContention);
  EXPECT_EQ(Grants({false, false, true, false}), (std::vector{2, 0, 1, 3}));
  EXPECT_EQ(Grants({false, true, true, true, true, true, true}),
            (std::vector{1, 2, 3, 4, 0, 5, 6}));
}

TEST_F(Locks, HandoffCostsOneWakeupAndConstantWorkHoweverLongTheQueue) {
  using Event = LockEvent;
  for (const std::uint64_t length : {10, 10'000}) {
    UseOrder(GrantOrder::kContention);
    Txn holder = Holding({"hot"});
    std::deque<Task<Result<OneShotResult>>> adds;
    while (adds.size() < length) {
      adds.push_back(db->StartApply({.operations = {Operation::Add("hot", 1)}}));
    }
    EXPECT_EQ(db->Figure("lock_waiters"), length);
    holder.reset();
    for (std::uint64_t sum = 1; auto& add : adds) {
      ASSERT_EQ(Must(db->Wait(std::move(add))).results.at(0).value, std::to_string(sum++));
    }
    const Counters<Event>& events = db->database().lock_queues().events();
    EXPECT_EQ(events[Event::kHandoffs], length);
    EXPECT_EQ(events[Event::kWakeups], length);
    EXPECT_LE(events[Event::kWaitersVisited], length * WaitQueues::kGrantWindow);
  }
}

TEST_F(Locks, LockIsPassedOnBeforeTheSync) {
  const Txn first = Holding({"x"});
  Waiter second = Enqueue(db->Begin(), "x");
  Put(first, "x", "1");
  db->disk().StallSyncs();
  auto commit = first->Commit();
  EXPECT_EQ(Outcome(std::move(second.get)), "1");

  auto reader_commit = second.txn->Commit();
  EXPECT_TRUE(Waits(commit) && Waits(reader_commit)) << "what it read is not durable yet";
  db->disk().ResumeSyncs();
  EXPECT_OK(db->Wait(std::move(commit)));
  EXPECT_OK(db->Wait(std::move(reader_commit)));
}

TEST_F(Locks, WaitersLeaveFromAnyPlaceInTheQueue) {
  Txn holder = Holding({"x"});
  Waiter impatient = Enqueue(db->Begin({.lock_timeout = seconds(1)}), "x");
  Waiter cancelled = Enqueue(db->Begin(), "x");
  Waiter patient = Enqueue(db->Begin(), "x");
  Txn hurried = db->Begin();
  hurried->Prepare(db->clock().Now() + seconds(2));
  Waiter last = Enqueue(std::move(hurried), "x");

  cancelled.txn->Cancel("enough");
  EXPECT_ERROR(db->Wait(std::move(cancelled.get)), Code::kAborted, "enough");
  Pass(seconds(1));
  EXPECT_ERROR(db->Wait(std::move(impatient.get)), Code::kLockTimeout,
               "\"x\", held by transaction 1");
  EXPECT_TRUE(Waits(last.get));
  Pass(seconds(1));
  EXPECT_EQ(Outcome(std::move(last.get)), "LOCK_TIMEOUT");
  EXPECT_ERROR(db->Wait(db->Begin()->Get("x", Locking::kNoWait)), Code::kLockBusy,
               "held by transaction 1");

  EXPECT_TRUE(Waits(patient.get));
  holder.reset();
  EXPECT_EQ(Outcome(std::move(patient.get)), "none");
}

TEST_F(Locks, CancelThatMeetsTheGrantPassesTheLockOn) {
  Txn holder = Holding({"x"});
  Waiter unlucky = Enqueue(db->Begin(), "x");
  Waiter next = Enqueue(db->Begin(), "x");
  holder.reset();
  unlucky.txn->Cancel("gone");
  EXPECT_EQ(Outcome(std::move(next.get)), "none");
  EXPECT_FALSE(Waits(unlucky.get));
  EXPECT_ERROR(Commit(unlucky.txn), Code::kAborted, "gone");
}

TEST_F(Locks, InterruptDoesNotOutliveItsRequest) {
  Txn holder = Holding({"x"});
  Txn txn = db->Begin();
  txn->Interrupt();
  ASSERT_OK(txn->Ping());
  txn->Prepare(Instant::max());
  Waiter waiter = Enqueue(std::move(txn), "x");
  EXPECT_TRUE(Waits(waiter.get));
  holder.reset();
  EXPECT_EQ(Outcome(std::move(waiter.get)), "none");
}

TEST_F(Locks, IdleHolderIsRolledBack) {
  const Txn holder = db->Begin({.lock_keys = {"x"}, .idle_timeout = seconds(5)});
  holder->CancelIfIdle(db->clock().Now() + seconds(4));
  EXPECT_EQ(Get(db->Begin(), "x", Locking::kNoWait), "LOCK_BUSY");
  holder->CancelIfIdle(db->clock().Now() + seconds(5));
  EXPECT_EQ(Get(db->Begin(), "x", Locking::kNoWait), "none");
  EXPECT_ERROR(Commit(holder), Code::kAborted, "idle for 5s");
}

TEST_F(Locks, DeadlockFailsTheYoungestAtOnceAndShowsTheCycle) {
  Txn oldest = Holding({"a"});
  Txn middle = Holding({"b"});
  Waiter youngest = Enqueue(Holding({"c"}), "a");
  Waiter second = Enqueue(std::move(middle), "c");
  Waiter first = Enqueue(std::move(oldest), "b");

  EXPECT_ERROR(db->Wait(std::move(youngest.get)), Code::kDeadlock,
               "transaction 3 waits for \"a\", held by transaction 1, which waits for \"b\", held "
               "by transaction 2, which waits for \"c\", held by transaction 3");
  EXPECT_EQ(Outcome(std::move(second.get)), "none");
  second.txn.reset();
  EXPECT_EQ(Outcome(std::move(first.get)), "none");
}

TEST_F(Locks, OneShotNeverLosesADeadlock) {
  const Txn txn = Holding({"b"});
  db->clock().Advance(seconds(1));
  auto one_shot = db->StartApply({.operations = {Operation::Add("b", 1), Operation::Add("a", 1)}});
  EXPECT_EQ(Get(txn, "a", Locking::kWait), "DEADLOCK");
  EXPECT_OK(db->Wait(std::move(one_shot)));
}

TEST_F(Locks, RetryLocksWhatItLostOnAndKeepsItsAge) {
  const Txn loser = db->Begin();
  Get(loser, "x");
  Get(loser, "y");
  db->Put("y", "1");
  for (const char* key : {"x", "y"}) Put(loser, key, "2");
  ASSERT_OK(Write(loser, Operation::Add("counter", 1)));
  const std::string token = Commit(loser).status().details().retry_token;

  db->clock().Advance(seconds(1));
  Txn rival = Holding({"z"});
  db->clock().Advance(seconds(1));
  const Txn retry = db->Begin({.retry_token = token});
  EXPECT_EQ(Get(db->Begin(), "y", Locking::kNoWait), "LOCK_BUSY");
  EXPECT_EQ(Get(db->Begin(), "counter", Locking::kNoWait), "none");
  Waiter younger = Enqueue(std::move(rival), "x");
  EXPECT_EQ(Get(retry, "z", Locking::kWait), "none");
  EXPECT_EQ(Outcome(std::move(younger.get)), "DEADLOCK");

  Transaction forged(db->database(), db->loop());
  EXPECT_ERROR(db->Wait(forged.Begin({.retry_token = "junk"})), Code::kInvalidArgument, "token");
}

TEST_F(Locks, LockingScanMovesOnWhenItsKeyIsDeletedUnderIt) {
  db->Put("job/1", "");
  db->Put("job/2", "");
  const Txn first = Holding({"job/1"});
  const Txn second = db->Begin();
  auto scan = second->Scan({.limit = 1, .locking = Locking::kWait});
  ASSERT_TRUE(Waits(scan));
  ASSERT_OK(Write(first, Operation::Delete("job/1")));
  ASSERT_OK(Commit(first));
  EXPECT_EQ(KeysOf(std::move(scan)), Keys{"job/2"});
  EXPECT_EQ(Get(db->Begin(), "job/1", Locking::kNoWait), "none");
  EXPECT_EQ(Get(db->Begin(), "job/2", Locking::kNoWait), "LOCK_BUSY");
}

class LockWaits : public EngineTest {};

TEST_F(LockWaits, LockThatComesAfterTheCallersDeadlineIsRefused) {
  Txn holder = Holding({"k"});
  const Caller caller{.executor = &db->loop(),
                      .deadline = db->clock().Now() + std::chrono::milliseconds(50)};
  auto late = db->database().one_shots().Apply({.operations = {Operation::Add("k", 1)}}, caller);
  auto patient = db->StartApply({.operations = {Operation::Add("k", 10)}});
  db->clock().Advance(std::chrono::milliseconds(50));  // No timer has looked yet.
  holder.reset();
  EXPECT_ERROR(db->Wait(std::move(late)), Code::kLockTimeout);
  EXPECT_EQ(Must(db->Wait(std::move(patient))).results.at(0).value, "10");
}

TEST_F(LockWaits, PageIsNotTrustedIfItsSnapshotWasLostDuringTheWait) {
  for (const Isolation isolation : {Isolation::kReadCommitted, Isolation::kSnapshot}) {
    Reconfigure([](DatabaseOptions& options) { options.limits.old_version_bytes = kKiB; });
    for (const char* key : {"order/1", "order/2"}) db->Put(key, std::string(2 * kKiB, 'v'));
    Txn holder = Holding({"order/1"});
    const Txn txn = db->Begin({.isolation = isolation});
    auto scan = txn->Scan({.range = KeyRange::Prefix("order/"), .locking = Locking::kWait});
    db->Delete("order/2");
    for (int i = 0; i < 3; ++i) db->maintenance().Sweep();
    holder.reset();
    EXPECT_ERROR(db->Wait(std::move(scan)), Code::kSnapshotTooOld);
  }
}

}  // namespace
}  // namespace baton
