#include "txn/watch/watch.h"

#include <list>
#include <random>
#include <thread>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using Events = std::vector<KeyEvent>;

class Watching : public EngineTest {
 protected:
  // Past its first mark.
  std::unique_ptr<Watch> Start(KeyRange range, std::optional<Position> after = std::nullopt) const {
    auto watch = db->database().OpenWatch({std::move(range), after}, db->loop());
    EXPECT_TRUE(Must(db->Wait(watch->Next())).events.empty());
    return watch;
  }

  // All events through the commit at `last`, which must touch the range.
  Events Through(Watch& watch, Position last) const {
    Events events;
    for (Position reached = 0; reached < last;) {
      const Changes changes = Must(db->Wait(watch.Next()));
      events.insert(events.end(), changes.events.begin(), changes.events.end());
      reached = changes.version;
    }
    return events;
  }

  Status FailureOfWatchAfter(Position after) const {
    const auto watch = db->database().OpenWatch({{}, after}, db->loop());
    const Status first = StatusOf(db->Wait(watch->Next()));
    return first.ok() ? StatusOf(db->Wait(watch->Next())) : first;
  }

  void WriteAndCut(int segments) const {
    const std::uint64_t cut = db->Figure("log_segments_cut");
    for (int i = 0; i < segments; ++i) db->Put("filler", std::string(256 * kKiB, 'f'));
    ASSERT_OK(db->maintenance().Checkpoint());
    while (db->Figure("log_segments_cut") == cut) std::this_thread::yield();
  }
};

TEST_F(Watching, GivesEachKindOfChangeInItsRangeAndNothingElse) {
  db->Put("b/before", "1");
  const auto watch = Start(KeyRange::Prefix("b/"));
  Operation brief = Operation::Put("b/2", "x");
  brief.ttl = 1s;
  const UnixMillis end = db->clock().WallTime() + 1000;
  const Position both =
      Must(db->Apply({.operations = {brief, Operation::Put("a", ""), Operation::Add("b/1", 7)},
                      .idempotency_id = "b/id"}))
          .commit.version;
  db->Put("c", "1");
  const Position deleted = db->Delete("b/1");
  db->clock().Advance(1s);
  db->Get("b/2");
  const Position expired = db->Figure("durable_position");

  using Kind = KeyEvent::Kind;
  const Events expected = {{Kind::kPut, "b/1", "7", both},
                           {Kind::kPut, "b/2", "x", both, end},
                           {Kind::kDelete, "b/1", "", deleted},
                           {Kind::kExpire, "b/2", "", expired}};
  EXPECT_EQ(Through(*watch, expired), expected);
  EXPECT_EQ(Through(*Start(KeyRange::Prefix("b/"), both - 1), expired), expected);
}

TEST_F(Watching, ShowsNothingUntilItIsSyncedEvenIfCommitsDoNotWait) {
  for (const wal::Durability durability : {wal::Durability::kSync, wal::Durability::kAsync}) {
    Reconfigure([durability](DatabaseOptions& options) { options.log.durability = durability; });
    db->Put("first", "");  // Waits for the log's first spare segment, so that the next need not.
    const auto watch = Start({});
    db->disk().StallSyncs();
    auto put = db->StartApply({.operations = {Operation::Put("x", "1")}});
    db->disk().AwaitStalledSync();
    auto next = watch->Next();
    while (Waits(next)) db->clock().Advance(1s);
    const Changes mark = Must(db->Wait(std::move(next)));
    db->disk().ResumeSyncs();
    const Position version = Must(db->Wait(std::move(put))).commit.version;
    EXPECT_TRUE(mark.events.empty());
    EXPECT_LT(mark.version, version);
    EXPECT_EQ(Through(*watch, version).size(), 1U);
  }
}

TEST_F(Watching, IdleWatchIsToldHowFarTheLogHasGone) {
  const auto watch = Start(KeyRange::Only("quiet"));
  const Position elsewhere = db->Put("busy", "1");
  for (Position told = 0; told < elsewhere;) {
    auto next = watch->Next();
    while (Waits(next)) db->clock().Advance(1s);
    const Changes mark = Must(db->Wait(std::move(next)));
    EXPECT_TRUE(mark.events.empty());
    told = mark.version;
  }
}

// The clock stands still, so no mark comes by itself.
TEST_F(Watching, MarkThatIsAskedForComesAfterTheChangesUpToIt) {
  const auto watch = Start(KeyRange::Only("watched"));
  db->Put("watched", "1");
  const Position past = db->Put("other", "1");
  watch->RequestProgress(past);
  EXPECT_EQ(Through(*watch, past).size(), 1U);

  auto asleep = watch->Next();
  watch->RequestProgress(past + 1);
  db->Put("other", "2");
  const Changes mark = Must(db->Wait(std::move(asleep)));
  EXPECT_TRUE(mark.events.empty());
  if (mark.version <= past) {
    EXPECT_TRUE(Through(*watch, past + 1).empty());
  }
}

TEST_F(Watching, StartThatIsAMereBoundMayLieInTheFuture) {
  const Position bound = db->Put("x", "") + 1000;
  EXPECT_ERROR(FailureOfWatchAfter(bound), Code::kHistoryGone);
  const auto watch = db->database().OpenWatch({.after = bound, .after_is_bound = true}, db->loop());
  EXPECT_TRUE(Must(db->Wait(watch->Next())).events.empty());
  Position first = 0;
  while (first <= bound) first = db->Put("x", "1");
  EXPECT_EQ(Through(*watch, first), (Events{{KeyEvent::Kind::kPut, "x", "1", first}}));
}

TEST_F(Watching, TransactionIsSplitOnlyIfItExceedsAPage) {
  Reconfigure([](DatabaseOptions& options) { options.limits.page_bytes = 1000; });
  const Position start = db->Put("first", "");
  const auto write = [this](int keys) {
    OneShot request;
    for (int i = 0; i < keys; ++i) {
      request.operations.push_back(
          Operation::Put(std::string(1, static_cast<char>('a' + i)), std::string(200, 'v')));
    }
    return Must(db->Apply(request)).commit.version;
  };
  const std::vector<Position> commits = {write(3), write(3), write(10)};
  const auto watch = Start({}, start);
  const std::vector<std::pair<std::size_t, Position>> pages = {
      {3, commits[0]}, {3, commits[1]}, {5, commits[1]}, {5, commits[2]}};
  for (const auto& page : pages) {
    const Changes changes = Must(db->Wait(watch->Next()));
    EXPECT_EQ(std::pair(changes.events.size(), changes.version), page);
  }
}

TEST_F(Watching, ResumesAcrossARestart) {
  const Position seen = db->Put("x", "1");
  db->Put("x", "2");
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  const auto watch = Start({}, seen);
  const Events events = Through(*watch, db->Put("x", "3"));
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[0].value + events[1].value, "23");
}

TEST_F(Watching, VersionThatWasCutErasedOrNeverGivenIsGone) {
  Reconfigure([](DatabaseOptions& options) { options.history_bytes = 0; });
  const Position early = db->Put("x", "1");
  WriteAndCut(3);
  EXPECT_ERROR(FailureOfWatchAfter(early), Code::kHistoryGone, "no longer kept");
  EXPECT_ERROR(FailureOfWatchAfter(db->Put("x", "2") + 1), Code::kHistoryGone,
               "not of this server's");

  std::unique_ptr<FakeDisk> before = db->disk().AfterPowerCut();
  const Position erased = db->Put("x", "3");
  ASSERT_OK(db->RestartOn(std::move(before)));
  db->Put("x", "4");
  EXPECT_ERROR(FailureOfWatchAfter(erased), Code::kHistoryGone, "never durable");
}

TEST_F(Watching, VersionOfAnotherHistoryIsGoneThoughThisOneHasReachedIt) {
  const auto mark = [this] {
    const auto watch = db->database().OpenWatch({}, db->loop());
    return Must(db->Wait(watch->Next()));
  };
  const auto resume = [this](const Changes& seen) {
    for (int i = 0; i < 20; ++i) db->Put("x", "more");
    const auto watch =
        db->database().OpenWatch({.after = seen.version, .history = seen.history}, db->loop());
    return StatusOf(db->Wait(watch->Next()));
  };

  // A copy of the directory is put back, and goes through the same restart as the original did.
  db->Put("x", "1");
  const Changes common = mark();
  std::unique_ptr<FakeDisk> copy = db->disk().AfterPowerCut();
  ASSERT_OK(db->Restart());
  db->Put("x", "2");
  const Changes lost = mark();
  ASSERT_OK(db->Restart());
  EXPECT_OK(resume(lost));
  ASSERT_OK(db->RestartOn(std::move(copy)));
  EXPECT_ERROR(resume(lost), Code::kHistoryGone, "another history");
  EXPECT_OK(resume(common));

  ASSERT_OK(db->RestartOn(std::make_unique<FakeDisk>()));
  EXPECT_ERROR(resume(common), Code::kHistoryGone, "another history");
}

TEST_F(Watching, HugeCommitsComeWholeThoughOnlyAPartIsHeldAtOnce) {
  Reconfigure([](DatabaseOptions& options) {
    options.limits.page_bytes = 1000;
    options.limits.memory_bytes = kMiB;
    options.watch_queue_bytes = kKiB;
  });
  const Position start = db->Put("first", "");
  const auto live = Start({});
  Events expected;
  for (const int keys : {700, 1, 700, 700}) {
    OneShot request;
    for (int i = 0; i < keys; ++i) {
      request.operations.push_back(Operation::Put(std::to_string(1000 + i), std::string(200, 'v')));
    }
    const Position version = Must(db->Apply(request)).commit.version;
    for (const Operation& put : request.operations) {
      expected.push_back({KeyEvent::Kind::kPut, put.key, put.value, version});
    }
  }
  EXPECT_TRUE(Through(*Start({}, start), expected.back().version) == expected);
  EXPECT_TRUE(Through(*live, expected.back().version) == expected);
}

TEST_F(Watching, LogThatHoldsOnlyTheEndOfAFlushHasNoHistory) {
  Reconfigure([](DatabaseOptions& options) {
    options.log.seal_after = 1h;
    options.history_bytes = 0;
  });
  const Position early = db->Put("x", "1");
  WriteAndCut(1);
  ASSERT_OK(db->disk().SyncDirectory(db->path() / "wal"));  // Or the segment might come back.
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_ERROR(FailureOfWatchAfter(early), Code::kHistoryGone, "no longer kept");
}

TEST_F(Watching, HistoryOutlivesCheckpointsUntilTheDiskIsFull) {
  WriteAndCut(6);
  const Position recent = db->Put("x", "1");
  const Position next = db->Put("x", "2");
  WriteAndCut(2);
  EXPECT_EQ(Through(*Start(KeyRange::Only("x"), recent), next).size(), 1U);

  db->disk().SetFull(true);
  while (db->Apply({.operations = {Operation::Put("filler", std::string(64 * kKiB, 'f'))}}).ok()) {
  }
  (void)db->maintenance().Checkpoint();
  EXPECT_ERROR(FailureOfWatchAfter(recent), Code::kHistoryGone);
  db->disk().SetFull(false);
}

TEST_F(Watching, SlowWatcherReadsOnFromTheHistoryOrIsToldThatThereIsNone) {
  for (const std::uint64_t history_bytes : {kGiB, std::uint64_t{0}}) {
    Reconfigure([history_bytes](DatabaseOptions& options) {
      options.watch_queue_bytes = kKiB;
      options.history_bytes = history_bytes;
    });
    const auto slow = Start({});
    const auto prompt = Start(KeyRange::Only("last"));
    WriteAndCut(4);
    const Position last = db->Put("last", "");
    Through(*prompt, last);
    if (history_bytes == 0) {
      EXPECT_ERROR(db->Wait(slow->Next()), Code::kHistoryGone);
    } else {
      EXPECT_EQ(Through(*slow, last).size(), 5U);
    }
  }
}

TEST_F(Watching, StopEndsAWait) {
  auto watch = Start({});
  auto next = watch->Next();
  std::jthread([&watch] { watch->Stop(); }).join();
  EXPECT_ERROR(db->Wait(std::move(next)), Code::kAborted);
  watch.reset();
  while (db->Figure("watchers") > 0) std::this_thread::yield();
}

// Queues so small that watchers keep going between the feed and the files.
TEST_F(Watching, ScanThenWatchMissesNothingAndRepeatsNothingAtAnyPace) {
  Reconfigure([](DatabaseOptions& options) { options.watch_queue_bytes = 2 * kKiB; });
  const std::uint64_t seed = TestSeed();
  const int rounds = TestRounds(1500);
  const auto key_of = [](std::uint64_t number) {
    return std::string(1, static_cast<char>('a' + number % 8));
  };
  std::list<std::jthread> threads;
  for (int writer = 0; writer < 2; ++writer) {
    threads.emplace_back([&, writer] {
      RunLoop loop;
      std::mt19937_64 random(seed + writer);
      for (int i = 0; i < rounds; ++i) {
        const std::uint64_t first = random();
        OneShot adds{.operations = {Operation::Add(key_of(first), 1),
                                    Operation::Add(key_of(first + 1 + random() % 7), 1),
                                    Operation::Put("~padding", std::string(random() % 3000, 'p'))}};
        EXPECT_OK(loop.Wait(db->database().one_shots().Apply(std::move(adds), {&loop})));
      }
    });
  }
  std::list<std::jthread> watchers;
  for (int watcher = 0; watcher < 6; ++watcher) {
    watchers.emplace_back([&, watcher] {
      RunLoop loop;
      std::mt19937_64 random(seed + 100 + watcher);
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % 20));
      const KeyRange range{key_of(watcher), key_of(watcher + 1 + random() % (7 - watcher))};
      const Page page = Must(loop.Wait(ScanOnce(db->database(), {range}, loop)));
      std::map<std::string, int> counters;
      for (const Item& item : page.items) counters[item.key] = std::stoi(item.value);
      const auto watch = db->database().OpenWatch({range, page.version}, loop);
      while (true) {
        for (const KeyEvent& event : Must(loop.Wait(watch->Next())).events) {
          if (event.kind == KeyEvent::Kind::kDelete) return;
          ASSERT_EQ(std::stoi(event.value), ++counters[event.key]) << event.key;
        }
        if (random() % 8 == 0) {
          std::this_thread::sleep_for(std::chrono::milliseconds(random() % 10));
        }
      }
    });
  }
  threads.clear();
  while (db->Figure("watchers") < watchers.size()) std::this_thread::yield();
  for (int i = 0; i < 8; ++i) db->Delete(key_of(i));
}

TEST(RangeIndex, FindsWhatALinearSearchFinds) {
  struct Thing {
    KeyRange range;
  };
  std::mt19937_64 random(TestSeed());
  const auto bound = [&random] {
    return std::string(random() % 3, static_cast<char>('a' + random() % 9));
  };
  for (int round = TestRounds(300); round > 0; --round) {
    std::vector<Thing> things(random() % 20);
    std::vector<Thing*> all;
    all.reserve(things.size());
    for (Thing& thing : things) all.push_back(&(thing = {{bound(), bound()}}));
    const std::string key = bound() + (random() % 2 == 0 ? "c" : "");
    std::vector<Thing*> found;
    RangeIndex(all).ForEachContaining(key, [&found](Thing& thing) { found.push_back(&thing); });
    std::ranges::sort(found);
    std::erase_if(all, [&key](const Thing* thing) { return !thing->range.Contains(key); });
    ASSERT_EQ(found, all);
  }
}

}  // namespace
}  // namespace baton
