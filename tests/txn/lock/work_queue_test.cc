#include <fmt/core.h>

#include <array>
#include <deque>
#include <thread>

#include "tests/txn/engine_test.h"

namespace baton {
namespace {

class SkipLocked : public EngineTest {
 protected:
  static Task<Result<Page>> Take(const Txn& worker, int wait_seconds = 0, bool reverse = false) {
    return worker->Scan({.range = KeyRange::Prefix("job/"),
                         .limit = 1,
                         .reverse = reverse,
                         .locking = Locking::kSkipLocked,
                         .wait = std::chrono::seconds(wait_seconds)});
  }

  static std::string Job(int number) { return fmt::format("job/{:06}", number); }

  void Finish(const Txn& worker, const std::string& job) const {
    EXPECT_OK(Write(worker, Operation::Delete(job)));
    EXPECT_OK(Commit(worker));
  }
};

TEST_F(SkipLocked, WorkersTakeDifferentJobsAndAllCommit) {
  std::vector<Txn> workers;
  for (int i = 0; i < 50; ++i) db->Put(Job(i), "");
  for (int i = 0; i < 50; ++i) {
    ASSERT_EQ(KeysOf(Take(workers.emplace_back(db->Begin()))), Keys{Job(i)});
  }
  EXPECT_EQ(KeysOf(Take(db->Begin())), Keys());
  for (int i = 0; i < 50; ++i) Finish(workers[i * 7 % 50], Job(i * 7 % 50));
  EXPECT_EQ(db->Figure("keys"), 0U);
}

TEST_F(SkipLocked, OneJobWakesOneWorker) {
  std::vector<Txn> workers;
  std::deque<Task<Result<Page>>> takes;
  for (int i = 0; i < 3; ++i) takes.push_back(Take(workers.emplace_back(db->Begin()), 5));
  const auto wakeups = [this] { return db->database().waits()[WaitKind::kWork].waits; };

  db->Put("elsewhere", "");
  db->Put(Job(1), "");
  EXPECT_EQ(KeysOf(std::move(takes[0])), Keys{Job(1)});
  EXPECT_TRUE(Waits(takes[1]) && Waits(takes[2]));
  EXPECT_EQ(wakeups(), 1U);

  workers[0].reset();  // It crashes, and the job is on offer again.
  EXPECT_EQ(KeysOf(std::move(takes[1])), Keys{Job(1)});
  Finish(workers[1], Job(1));
  EXPECT_TRUE(Waits(takes[2]));
  EXPECT_EQ(wakeups(), 2U);

  Pass(std::chrono::seconds(5));
  EXPECT_EQ(KeysOf(std::move(takes[2])), Keys());
}

TEST_F(SkipLocked, WaitCanBeCancelled) {
  const Txn worker = db->Begin();
  auto take = Take(worker, 3600);
  ASSERT_TRUE(Waits(take));
  worker->Cancel("closing");
  EXPECT_ERROR(db->Wait(std::move(take)), Code::kAborted, "closing");
}

TEST_F(SkipLocked, FinishedJobsThatASnapshotKeepsCostLaterScansNothing) {
  constexpr int kJobs = 2000;
  for (const bool reverse : {false, true}) {
    const Txn old = db->Begin({.read_only = true});
    Get(old, "anything");
    OneShot load;
    for (int i = 0; i < kJobs; ++i) load.operations.push_back(Operation::Put(Job(i), ""));
    ASSERT_OK(db->Apply(load));

    const auto descents = [this] { return db->database().waits()[WaitKind::kIndex].calls; };
    std::uint64_t cost = 0;
    for (int i = 0; i < kJobs; ++i) {
      const Txn worker = db->Begin();
      const std::string job = Job(reverse ? kJobs - 1 - i : i);
      const std::uint64_t before = descents();
      ASSERT_EQ(KeysOf(Take(worker, 0, reverse)), Keys{job});
      cost = descents() - before;
      Finish(worker, job);
    }
    EXPECT_LE(cost, 4U) << "the finished jobs fill some 35 leaves";

    db->Put(Job(kJobs / 2), "");
    const Txn worker = db->Begin();
    EXPECT_EQ(KeysOf(Take(worker, 0, reverse)), Keys{Job(kJobs / 2)}) << "behind the bookmark";
    EXPECT_EQ(KeysOf(Take(db->Begin(), 0, reverse)), Keys());
    EXPECT_EQ(KeysOf(Take(worker, 0, reverse)), Keys{Job(kJobs / 2)}) << "its own is not skipped";
    Finish(worker, Job(kJobs / 2));
  }
}

TEST_F(SkipLocked, JobGoesPastAWaiterThatCannotUseIt) {
  const Txn first = db->Begin();
  const Txn second = db->Begin();
  ASSERT_OK(Write(first, Operation::Delete(Job(1))));
  auto in_vain = Take(first, 5);
  auto take = Take(second, 5);
  db->Put(Job(1), "");
  ASSERT_FALSE(Waits(take));
  EXPECT_EQ(KeysOf(std::move(take)), Keys{Job(1)});
  Pass(std::chrono::seconds(5));
  EXPECT_EQ(KeysOf(std::move(in_vain)), Keys());
}

TEST_F(SkipLocked, JobIsPassedOnByAWaiterWhoseOwnWasTaken) {
  const std::array<Txn, 3> workers = {db->Begin(), db->Begin(), db->Begin()};
  ASSERT_OK(Write(workers[1], Operation::Delete(Job(2))));
  std::array takes = {Take(workers[0], 5), Take(workers[1], 5), Take(workers[2], 5)};
  // The first is woken for job 2 and takes job 1, for which the second was woken.
  std::jthread([this] {
    RunLoop loop;
    for (const int job : {2, 1}) {
      OneShot put{.operations = {Operation::Put(Job(job), "")}};
      EXPECT_OK(loop.Wait(db->database().one_shots().Apply(std::move(put), {&loop})));
    }
  }).join();
  ASSERT_FALSE(Waits(takes[2]));
  EXPECT_EQ(KeysOf(std::move(takes[2])), Keys{Job(2)});
  EXPECT_EQ(KeysOf(std::move(takes[0])), Keys{Job(1)});
  Pass(std::chrono::seconds(5));
  EXPECT_EQ(KeysOf(std::move(takes[1])), Keys());
}

TEST_F(SkipLocked, EachJobCostsOneTransactionTheSameHoweverManyItHasDeleted) {
  constexpr int kJobs = 2000;
  for (const Locking locking : {Locking::kNone, Locking::kWait, Locking::kSkipLocked}) {
    for (const bool reverse : {false, true}) {
      OneShot load;
      for (int i = 0; i < kJobs; ++i) load.operations.push_back(Operation::Put(Job(i), ""));
      ASSERT_OK(db->Apply(load));
      const Txn worker = db->Begin();
      const ScanOptions first{KeyRange::Prefix("job/"), 1, reverse, false, false, locking};
      const auto descents = [this] { return db->database().waits()[WaitKind::kIndex].calls; };
      std::uint64_t cost = 0;
      for (int i = 0; i < kJobs; ++i) {
        const std::string job = Job(reverse ? kJobs - 1 - i : i);
        const std::uint64_t before = descents();
        ASSERT_EQ(KeysOf(worker->Scan(first)), Keys{job});
        cost = descents() - before;
        ASSERT_OK(worker->Savepoint("before"));
        ASSERT_OK(Write(worker, Operation::Delete(job)));
      }
      EXPECT_LE(cost, 4U) << "the deleted jobs fill some 35 leaves";

      Put(worker, Job(kJobs / 2), "again");
      EXPECT_EQ(KeysOf(worker->Scan(first)), Keys{Job(kJobs / 2)});
      ASSERT_OK(worker->RollBackTo("before"));
      EXPECT_EQ(KeysOf(worker->Scan(first)), Keys{Job(reverse ? 0 : kJobs - 1)});
    }
  }
}

}  // namespace
}  // namespace baton
