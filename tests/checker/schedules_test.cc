// The workload against the engine on one thread, where a seed decides the whole schedule.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <list>
#include <random>
#include <set>
#include <vector>

#include "tests/checker/checker.h"
#include "tests/checker/engine_driver.h"
#include "tests/checker/watcher.h"
#include "tests/checker/workload.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"
#include "tests/support/test_database.h"
#include "txn/watch/watch.h"

namespace baton::history {
namespace {

using Kind = Anomaly::Kind;

class Schedules : public testing::Test {
 protected:
  History Run(Mix mix, int workers, int attempts) {
    db_.maintenance().Sweep();
    mix.prefix = fmt::format("{}/", ++runs_);
    std::list<EngineDriver> owned;
    std::vector<Driver*> drivers(workers);
    for (Driver*& driver : drivers) driver = &owned.emplace_back(db_.database(), db_.loop());
    return Interleave(drivers, mix, attempts, random_);
  }

  // With a watcher of some of the keys, which is open meanwhile or reads the past afterwards.
  History RunWatched(bool open) {
    const std::string prefix = fmt::format("{}/", runs_ + 1);
    KeyRange range = KeyRange::Prefix(prefix);
    range.start = Mix{.prefix = prefix}.KeyAt(static_cast<int>(random_() % 4));
    const Watch::Options options{range, db_.Put("start", "")};
    std::unique_ptr<Watch> watch;
    if (open) watch = db_.database().OpenWatch(options, db_.loop());
    History history = Run({.keys = 5, .plain = true}, 5, 20);
    if (!open) watch = db_.database().OpenWatch(options, db_.loop());

    const Position end = db_.Put(prefix + "~end", "");
    std::vector<KeyEvent> events;
    while (events.empty() || events.back().version != end) {
      std::ranges::move(Must(db_.Wait(watch->Next())).events, std::back_inserter(events));
    }
    events.pop_back();
    std::ranges::move(ViewsOfWatcher("watcher", range, events), std::back_inserter(history));
    return history;
  }

  std::set<Kind> AnomaliesAt(Isolation isolation) {
    std::set<Kind> kinds;
    for (int round = 0; round < TestRounds(10); ++round) {
      const History history = Run({.keys = 5, .isolation = isolation}, 5, 20);
      for (const Anomaly& anomaly : FindAnomalies(history)) kinds.insert(anomaly.kind);
    }
    // The same fault as a cycle, only harder to pin down.
    kinds.erase(Kind::kNoSerialOrder);
    return kinds;
  }

  TestDatabase db_;
  std::mt19937_64 random_{TestSeed()};
  int runs_ = 0;
};

// Whether an aborted attempt, as far as it got, fitted in with all that had committed by then. That
// is the most that any certifier could allow, and it might have to abort another one later for it.
bool CouldHaveCommitted(const History& history, Attempt aborted) {
  History then;
  for (const Attempt& attempt : history) {
    if (!attempt.committed || attempt.returned > aborted.returned) continue;
    then.push_back(attempt);
    aborted.version = std::max(aborted.version, attempt.version + 1);
  }
  aborted.committed = true;
  then.push_back(aborted);
  return FindAnomalies(then).empty();
}

TEST_F(Schedules, SerializableHasNoAnomaly) {
  for (int round = 0; round < TestRounds(10); ++round) {
    ASSERT_EQ(DescribeAnomalies(Run({.keys = 5}, 5, 20)), "");
  }
}

TEST_F(Schedules, EveryViewOfAnOpenWatchHasAPlaceInTheSerialOrder) {
  for (int round = 0; round < TestRounds(30); ++round) {
    ASSERT_EQ(DescribeAnomalies(RunWatched(true)), "");
  }
}

// Or the test above could not fail, or SSI would be aborting more than it must.
TEST_F(Schedules, CommitOrderIsNotAlwaysASerialOrderWhileNobodyWatches) {
  bool found = false;
  for (int round = 0; round < 300 && !found; ++round) {
    found = !FindAnomalies(RunWatched(false)).empty();
  }
  EXPECT_TRUE(found);
}

// A checker that found nothing at the next two levels would be blind.
TEST_F(Schedules, SnapshotHasCyclesButLosesNoUpdate) {
  EXPECT_EQ(AnomaliesAt(Isolation::kSnapshot), std::set{Kind::kCycle});
}

TEST_F(Schedules, ReadCommittedLosesUpdatesButReadsOnlyWhatIsCommitted) {
  EXPECT_EQ(AnomaliesAt(Isolation::kReadCommitted), (std::set{Kind::kLostUpdate, Kind::kCycle}));
}

TEST_F(Schedules, SmallOnesAreSerializableWithFewNeedlessAborts) {
  int transactions = 0;
  int aborts = 0;
  int needless = 0;
  for (int round = 0; round < TestRounds(600); ++round) {
    const int workers = 3 + round % 2;
    const History history = Run({.keys = 4, .plain = true}, workers, 1);
    ASSERT_EQ(DescribeAnomalies(history), "");
    transactions += workers;
    for (const Attempt& attempt : history) {
      if (attempt.committed) continue;
      ++aborts;
      if (CouldHaveCommitted(history, attempt)) ++needless;
    }
  }
  fmt::print("{} of {} transactions aborted; {} of those could have committed\n", aborts,
             transactions, needless);
  EXPECT_GT(aborts, transactions / 50);
  EXPECT_LT(needless, transactions / 15);
}

}  // namespace
}  // namespace baton::history
