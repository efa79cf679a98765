#include <fmt/core.h>

#include <map>
#include <random>
#include <set>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Delays : public EngineTest {
 protected:
  static Operation Job(const std::string& key, std::chrono::milliseconds delay) {
    Operation put = Operation::Put(key, "1");
    put.delay = delay;
    return put;
  }
  void Run(const Operation& write) const { ASSERT_OK(db->Apply({.operations = {write}})); }

  static Task<Result<Page>> Take(const Txn& worker, std::chrono::milliseconds wait = {}) {
    return worker->Scan({.locking = Locking::kSkipLocked, .wait = wait});
  }
  Keys Available() const { return KeysOf(Take(db->Begin())); }

  void Elapse(std::chrono::milliseconds time) const {
    Pass(time);
    db->maintenance().Sweep();
  }
};

TEST_F(Delays, HideAKeyOnlyFromSkipLocked) {
  Run(Job("later", 10s));
  db->Put("now", "");
  EXPECT_EQ(Available(), Keys{"now"});
  EXPECT_EQ(db->Get("later"), "1");
  EXPECT_EQ(KeysOf(db->Begin()->Scan({.locking = Locking::kWait})), (Keys{"later", "now"}));
  Run(Operation::Add("later", 1));
  Run(Operation::Expire("later", 1h));
  Elapse(9999ms);
  EXPECT_EQ(Available(), Keys{"now"});
  Elapse(1ms);
  EXPECT_EQ(Available(), (Keys{"later", "now"}));
}

TEST_F(Delays, WakeAWaiterWhenTheyEndEvenAfterARestart) {
  Run(Job("a", 20s));
  ASSERT_OK(db->maintenance().Checkpoint());
  Run(Job("b", 10s));
  ASSERT_OK(db->Restart());
  const Txn worker = db->Begin();
  for (const char* key : {"b", "a"}) {
    auto take = Take(worker, 1h);
    Elapse(9s);
    EXPECT_TRUE(Waits(take));
    Elapse(1s);
    EXPECT_EQ(KeysOf(std::move(take)), Keys{key});
    ASSERT_OK(Write(worker, Operation::Delete(key)));
  }
}

TEST_F(Delays, FollowTheLastPut) {
  const Txn worker = db->Begin();
  auto take = Take(worker, 1h);
  Run(Job("put off", 1s));
  Run(Job("cancelled", 1s));
  Elapse(0s);
  Run(Job("put off", 1min));
  db->Delete("cancelled");
  Elapse(2s);
  EXPECT_TRUE(Waits(take));
  db->Put("put off", "at once");
  EXPECT_EQ(KeysOf(std::move(take)), Keys{"put off"});
}

// The bookmark passes all the delayed jobs, and those that come due are then found by its list.
TEST_F(Delays, JobsComeInOrderFromEitherEndHoweverManyStillWait) {
  constexpr int kJobs = 12'000;
  std::mt19937_64 random(TestSeed());
  std::multimap<int, std::string> by_second;
  OneShot jobs;
  for (int i = 0; i < kJobs; ++i) {
    // The last second's are too many to list.
    const int second = i % 2 == 0 ? 1 + static_cast<int>(random() % 300) : 21;
    const std::string key = fmt::format("{:05}{:1000}", i, "");
    jobs.operations.push_back(
        Job(by_second.emplace(second, key)->second, std::chrono::seconds(second)));
  }
  ASSERT_OK(db->Apply(jobs));
  for (int second = 0; second <= 21; ++second, Elapse(1s)) {
    std::set<std::string> due;
    for (auto [job, end] = by_second.equal_range(second); job != end; ++job) {
      due.insert(job->second);
    }
    do {
      const ScanOptions scan{.limit = second == 21 ? 500 : 1 + random() % 4,
                             .reverse = random() % 2 == 0,
                             .locking = Locking::kSkipLocked};
      const Txn worker = db->Begin();
      const Keys taken = KeysOf(worker->Scan(scan));
      ASSERT_EQ(taken.size(), std::min<std::size_t>(scan.limit, due.size()));
      for (const std::string& key : taken) {
        ASSERT_EQ(key, due.extract(scan.reverse ? std::prev(due.end()) : due.begin()).value());
        ASSERT_OK(Write(worker, Operation::Delete(key)));
      }
      ASSERT_OK(Commit(worker));
    } while (!due.empty());
  }
}

TEST_F(Delays, LetAWorkerPutItsJobBackAndTakeTheNext) {
  db->Put("a", "");
  const Txn worker = db->Begin();
  EXPECT_EQ(KeysOf(Take(worker)), Keys{"a"});
  ASSERT_OK(Write(worker, Job("a", 5s)));
  db->Put("b", "");
  EXPECT_EQ(KeysOf(Take(worker)), Keys{"b"});
  ASSERT_OK(Commit(worker));
  EXPECT_EQ(Available(), Keys{"b"});
}

}  // namespace
}  // namespace baton
