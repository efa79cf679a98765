// Watches through the library and the real server.

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "base/units.h"
#include "tests/support/seed.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;
using Kind = KeyEvent::Kind;
using Events = std::vector<KeyEvent>;

using Watches = SystemTest;

Events EventsUpTo(Watcher& watcher, Position version) {
  Events all;
  while (watcher.version() < version) {
    for (KeyEvent& event : Must(watcher.Next()).events) all.push_back(std::move(event));
  }
  return all;
}

TEST_F(Watches, GiveTheCommitsToTheirRangeInOrder) {
  const Position before = Must(client_.Put("p/old", "")).version;
  Watcher range = Must(client_.Watch(KeyRange::Prefix("p/")));
  Watcher key = Must(client_.Watch(KeyRange::Only("p/a")));
  const Position first =
      Must(client_.Apply({.operations = {Operation::Add("p/ab", 2), Operation::Put("p/a", "v"),
                                         Operation::Put("q", "")}}))
          .commit.version;
  client_.Begin().Put("p/rolled back", "");
  const Position second = Must(client_.Delete("p/a")).version;

  const Events all = {{Kind::kPut, "p/a", "v", first},
                      {Kind::kPut, "p/ab", "2", first},
                      {Kind::kDelete, "p/a", "", second}};
  EXPECT_EQ(EventsUpTo(range, second), all);
  EXPECT_EQ(EventsUpTo(key, second), (Events{all[0], all[2]}));
  Watcher replay = Must(client_.Watch(KeyRange::Prefix("p/"), {.after = before}));
  EXPECT_EQ(EventsUpTo(replay, second), all);
}

TEST_F(Watches, TransactionLargerThanAMessageComesWhole) {
  Watcher watcher = Must(client_.Watch({}));
  Transaction large = client_.Begin();
  for (int i = 0; i < 20; ++i) large.Put(Numbered("k", i), std::string(kMiB / 2, 'v'));
  ASSERT_OK(large.Commit());
  Changes changes;
  while (changes.events.empty()) changes = Must(watcher.Next());
  EXPECT_EQ(changes.events.size(), 20);
}

TEST_F(Watches, IdleOneGetsMarksThatPassOtherWrites) {
  Watcher watcher = Must(client_.Watch(KeyRange::Only("quiet"), {.progress = 100ms}));
  EXPECT_EQ(EventsUpTo(watcher, Must(client_.Put("busy", "")).version), Events{});
  for (int mark = 0; mark < 3; ++mark) EXPECT_EQ(Must(watcher.Next()).events, Events{});
  EXPECT_EQ(EventsUpTo(watcher, Must(client_.Put("quiet", "")).version).size(), 1);
}

TEST_F(Watches, EveryWayToStopEndsAWait) {
  std::stop_source stop;
  const WatchOptions quiet{.progress = kForever};
  Watcher by_token =
      Must(client_.Watch({}, {.progress = kForever, .call = {.stop = stop.get_token()}}));
  Watcher by_call = Must(client_.Watch({}, quiet));
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(20ms);
    stop.request_stop();
    by_call.Stop();
  });
  for (const Result<Changes>& changes : by_token) EXPECT_OK(changes);
  for (const Result<Changes>& changes : by_call) EXPECT_OK(changes);
  EXPECT_ERROR(by_call.Next(), Code::kAborted, "stopped");

  Later<Result<Changes>> dropped;
  Must(client_.Watch({}, quiet)).NextAsync(dropped.callback());
  EXPECT_ERROR(dropped.Get(), Code::kAborted);

  Later<Result<Changes>> closed;
  {
    Client leaving({.address = server_.address()});
    const auto watcher = std::make_shared<Watcher>(Must(leaving.Watch({}, quiet)));
    watcher->NextAsync(
        [watcher, tell = closed.callback()](Result<Changes> end) { tell(std::move(end)); });
    EXPECT_ERROR(watcher->Next(), Code::kInvalidArgument, "already waits");
  }
  ASSERT_TRUE(closed.ready());
  EXPECT_ERROR(closed.Get(), Code::kUnavailable, "shutting down");
}

TEST_F(Watches, MissingServerFailsTheStartAndIsWaitedForAfterIt) {
  Watcher patient = Must(client_.Watch({}, {.progress = kForever}));
  Watcher hasty = Must(client_.Watch({}, {.progress = kForever, .resume_timeout = 50ms}));
  Watcher stopped = Must(client_.Watch({}, {.progress = kForever}));
  Later<Result<Changes>> resumed;
  Later<Result<Changes>> searching;
  server_.Stop();
  patient.NextAsync(resumed.callback());
  stopped.NextAsync(searching.callback());
  EXPECT_ERROR(client_.Watch({}), Code::kUnavailable, server_.address());
  EXPECT_ERROR(hasty.Next(), Code::kUnavailable);
  stopped.Stop();
  EXPECT_ERROR(searching.Get(), Code::kAborted);

  StartServer();
  ASSERT_OK(resumed.Get());
  EXPECT_EQ(EventsUpTo(patient, Must(client_.Put("k", "")).version).size(), 1);
  EXPECT_ERROR(hasty.Next(), Code::kUnavailable);
}

// Each commit adds 1 to a counter at each end of a range of several pages. So a gap or a repeat
// shows as a step other than 1, and half a transaction as ends that differ.
TEST_F(Watches, ScanThenWatchHasNoGapAndNoRepeatThroughKills) {
  constexpr int kWriters = 3;
  std::mt19937_64 random(TestSeed());
  for (int i = 0; i < 4; ++i) ASSERT_OK(client_.Put(Numbered("m", i), std::string(kMiB, '0')));
  std::atomic<int> commits = 0;
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int id = 0; id < kWriters; ++id) {
    writers.emplace_back([&, id](const std::stop_token& stop) {
      const OneShot both{.operations = {Operation::Add(Numbered("a", id), 1),
                                        Operation::Add(Numbered("z", id), 1)}};
      while (!stop.stop_requested()) {
        if (client_.Apply(both).ok()) {
          ++commits;
        } else {
          std::this_thread::sleep_for(5ms);
        }
      }
    });
  }
  const auto let_them_write = [&] {
    const int target = commits + 20 + static_cast<int>(random() % 100);
    ASSERT_TRUE(Eventually([&] { return commits >= target; }));
  };

  let_them_write();
  std::map<std::string, std::int64_t> copy;
  Cursor cursor = client_.Iterate({});
  for (Result<Item>& item : cursor) {
    ASSERT_OK(item);
    copy[item->key] = std::stoll(item->value);
  }
  let_them_write();
  Watcher watcher = Must(client_.Watch({}, {.after = cursor.version()}));
  std::jthread follower([&] {
    for (const Result<Changes>& changes : watcher) {
      ASSERT_OK(changes);
      for (const KeyEvent& event : changes->events) {
        if (event.key == "end") return;
        ASSERT_EQ(std::stoll(event.value), ++copy[event.key]) << event.key;
      }
      for (int id = 0; id < kWriters; ++id) {
        ASSERT_EQ(copy[Numbered("a", id)], copy[Numbered("z", id)]);
      }
    }
  });

  for (int kills = TestRounds(4); kills > 0; --kills) {
    let_them_write();
    server_.Kill();
    StartServer();
  }
  let_them_write();
  writers.clear();
  EXPECT_OK(client_.Put("end", "0"));
  follower.join();
  for (const auto& [key, count] : copy) EXPECT_EQ(std::stoll(ValueOf(key)), count) << key;
}

class SlowWatches : public SystemTest {
 protected:
  static constexpr int kWrites = 96;

  explicit SlowWatches(Strings flags = {"--watch-history", "1GiB"})
      : SystemTest(std::move(flags)) {}

  // A mebibyte each, to one key, so that only their history takes room. That is kept compressed.
  void WriteHeavily() {
    std::mt19937_64 random(TestSeed());
    std::string value(kMiB, '\0');
    for (char& byte : value) byte = static_cast<char>(random());
    for (int i = 0; i < kWrites; ++i) {
      versions_.push_back(Must(client_.Put("k", value)).version);
    }
  }

  // Reads until the last write or a failure, expecting each write in turn.
  Status CatchUp(Watcher& watcher) const {
    for (std::size_t next = 0; next < versions_.size();) {
      const Result<Changes> changes = watcher.Next();
      if (!changes.ok()) return changes.status();
      for (const KeyEvent& event : changes->events) EXPECT_EQ(event.version, versions_.at(next++));
    }
    return {};
  }

  static std::int64_t ResidentBytes(pid_t process) {
    std::int64_t pages = 0;
    std::ifstream("/proc/" + std::to_string(process) + "/statm") >> pages >> pages;
    EXPECT_GT(pages, 0);
    return pages * getpagesize();
  }

  std::vector<Position> versions_;
};

TEST_F(SlowWatches, CostBoundedMemoryAndMissNothing) {
  constexpr int kWatchers = 16;
  std::vector<Watcher> stalled;
  stalled.reserve(kWatchers);
  for (int i = 0; i < kWatchers; ++i) stalled.push_back(Must(client_.Watch({})));
  WriteHeavily();
  EXPECT_OK(CatchUp(stalled.front()));
  // Keeping what the others have not read would take 1.5 GiB, at one end or the other.
  EXPECT_LT(ResidentBytes(server_.pid()), 900 * kMiB);
  EXPECT_LT(ResidentBytes(getpid()), 900 * kMiB);
}

class SlowWatchesOfShortHistory : public SlowWatches {
 protected:
  SlowWatchesOfShortHistory()
      : SlowWatches({"--watch-history", "1MiB", "--wal-segment-size", "4MiB", "--checkpoint-after",
                     "4MiB", "--checkpoint-interval", "100ms"}) {}
};

TEST_F(SlowWatchesOfShortHistory, EndWithHistoryGoneAndNotWithAGap) {
  Watcher stalled = Must(client_.Watch({}));
  WriteHeavily();
  ASSERT_TRUE(Eventually(
      [this] { return !client_.Watch({}, {.after = versions_[kWrites * 2 / 3]}).ok(); }));
  EXPECT_ERROR(CatchUp(stalled), Code::kHistoryGone);
  EXPECT_ERROR(stalled.Next(), Code::kHistoryGone);
  EXPECT_ERROR(client_.Watch({}, {.after = stalled.version()}), Code::kHistoryGone);
}

}  // namespace
}  // namespace baton::client
