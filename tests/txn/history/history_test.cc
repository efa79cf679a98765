#include "tests/txn/history/history_test.h"

#include <algorithm>
#include <latch>
#include <map>
#include <random>
#include <thread>

#include "tests/support/seed.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class ThePast : public HistoryTest {
 protected:
  std::vector<Path> HistoryFiles() const {
    std::vector<Path> files;
    for (const auto& [path, bytes] : db->disk().FileSizes()) {
      if (path.parent_path().filename() == "history") files.push_back(path);
    }
    return files;
  }

  // So that compression cannot hide it, or shrink it.
  std::string Noise(std::size_t bytes) {
    std::string noise;
    while (noise.size() < bytes) noise.push_back(static_cast<char>(random_()));
    return noise;
  }

  static Keys FilesWith(FakeDisk& disk, const std::string& text) {
    Keys files;
    for (const auto& [path, bytes] : disk.FileSizes()) {
      const Result<std::string> contents = disk.Read(path);
      if (contents.ok() && contents->find(text) != std::string::npos) files.push_back(path);
    }
    return files;
  }

  Position PutAndCheckpoint(const std::string& key, const std::string& value) const {
    const Position version = db->Put(key, value);
    Checkpoint();
    return version;
  }

  std::mt19937_64 random_{TestSeed()};
};

TEST_F(ThePast, TransactionReadsOnePointAndNothingElse) {
  const Position first = db->Put("a", "1");
  db->clock().Advance(1s);
  db->Put("b", "2");
  Transaction reader(db->database(), db->loop());
  EXPECT_EQ(Must(db->Wait(reader.Begin({.read_only = true, .at = When::Ago(500ms)}))).version,
            first);
  db->Delete("a");
  db->clock().Advance(1s);
  EXPECT_EQ(Outcome(reader.Get("a")), "1");
  EXPECT_EQ(KeysOf(reader.Scan({})), Keys{"a"});
  EXPECT_EQ(Must(db->Wait(reader.Count({}))), 1U);
  EXPECT_EQ(Must(db->Wait(reader.Commit())).version, first);
  EXPECT_EQ(db->Figure("snapshots"), 0U);

  Transaction writer(db->database(), db->loop());
  EXPECT_ERROR(db->Wait(writer.Begin({.at = When::Version(first)})), Code::kInvalidArgument,
               "read-only");
  EXPECT_EQ(Get(db->Begin({.read_only = true, .at = When::Version(first)}), "a", Locking::kWait),
            "READ_ONLY");
  EXPECT_EQ(ValueAt("a", When::Time(db->clock().WallTime() + 1)), "OUT_OF_RANGE");
}

TEST_F(ThePast, GoesWithAgeButEachKeyKeepsItsVersionAtTheFloor) {
  const Position first = db->Put("k", "first");
  const Position second = PutAndCheckpoint("k", "second");
  db->clock().Advance(59min);
  const Position third = PutAndCheckpoint("k", "third");
  EXPECT_EQ(ValueAt("k", first), "first");
  db->clock().Advance(2min);
  Checkpoint();
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Floor(), second);
    EXPECT_EQ(ValueAt("k", first), "HISTORY_GONE");
    EXPECT_EQ(ValueAt("k", When::Ago(1h)), "second");
    EXPECT_EQ(ValueAt("k", third - 1), "second");
    ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  }
}

TEST_F(ThePast, StaysWithinItsBytes) {
  Reconfigure([](DatabaseOptions& options) { options.history_bytes = 500 * kKiB; });
  std::vector<std::pair<Position, std::string>> written;
  for (int i = 0; i < 20; ++i) {
    const std::string value = Noise(30 * kKiB);
    written.emplace_back(PutAndCheckpoint("k", value), value);
    EXPECT_LE(db->Figure("history_bytes"), 500 * kKiB);
  }
  EXPECT_EQ(HistoryFiles().size(), 5U) << "each has the value twice, and its base";
  EXPECT_EQ(ValueAt("k", written[13].first), "HISTORY_GONE");
  EXPECT_EQ(ValueAt("k", written[14].first), written[14].second);
}

TEST_F(ThePast, VersionThatWasTheNewestIsKeptHoweverOldItsData) {
  PutAndCheckpoint("k", "v");
  db->clock().Advance(5h);
  const Position pinned = Newest();
  ASSERT_OK(db->Restart());
  Checkpoint();
  EXPECT_EQ(ValueAt("k", pinned), "v");
}

TEST_F(ThePast, GivesWayOnAShortDiskAndSaysSoOnce) {
  const auto warnings = std::make_shared<Keys>();
  Reconfigure([warnings](DatabaseOptions& options) {
    options.on_warning = [warnings](const auto& text) { warnings->emplace_back(text); };
  });
  const Position first = PutAndCheckpoint("k", "first");
  PutAndCheckpoint("k", "second");
  // Enough for what commits need, but not for one more file as well.
  db->disk().SetCapacity(db->disk().used_bytes() + 2 * Limits().run_bytes());
  for (int i = 0; i < 3; ++i) PutAndCheckpoint("k", "later");
  EXPECT_EQ(ValueAt("k", first), "HISTORY_GONE");
  EXPECT_EQ(*warnings, Keys{"the disk is short of room, so less history is kept, or none"});
}

TEST_F(ThePast, OldestGoesIfTheDiskFillsWhileAFileIsWritten) {
  Reconfigure([](DatabaseOptions& options) { options.limits.memory_bytes = 8 * kMiB; });
  std::vector<std::pair<Position, std::string>> written;
  for (int i = 0; i < 40; ++i) {
    const std::string value = Noise(30 * kKiB);
    written.emplace_back(PutAndCheckpoint("k", value), value);
  }
  db->Put("k", Noise(100 * kKiB));
  db->disk().Intercept([this](const FakeDisk::Io& io) {
    if (io.kind == FakeDisk::Io::Kind::kCreate && io.path == db->path() / "history/partial") {
      db->disk().SetCapacity(db->disk().used_bytes() + 64 * kKiB);
    }
    return true;
  });
  Checkpoint();
  db->disk().Intercept({});
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(ValueAt("k", written.front().first), "HISTORY_GONE");
    EXPECT_EQ(ValueAt("k", written[35].first), written[35].second);
    ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  }
}

TEST_F(ThePast, DeletingLargeValuesNeverTakesMoreThanTheLimit) {
  Reconfigure([](DatabaseOptions& options) { options.history_bytes = 500 * kKiB; });
  OneShot deletes;
  for (int i = 0; i < 30; ++i) {
    PutAndCheckpoint(std::to_string(i), Noise(100 * kKiB));
    deletes.operations.push_back(Operation::Delete(std::to_string(i)));
  }
  ASSERT_OK(db->Apply(deletes));
  std::uint64_t largest = 0;
  db->disk().Intercept([&](const FakeDisk::Io& /*io*/) {
    largest = std::max(largest, db->disk().FileSizes()[db->path() / "history/partial"]);
    return true;
  });
  Checkpoint();
  db->disk().Intercept({});
  EXPECT_LT(largest, kMiB);
  EXPECT_EQ(Floor(), Newest());
}

TEST_F(ThePast, CompactionErasesThoughAMergeHasFailedAfterItsRename) {
  const std::string secret = Noise(32);
  db->Put("k", secret);
  const Position deleted = db->Delete("k");
  Checkpoint();
  PutAndCheckpoint("small", "");
  for (int i = 2; i < 128; ++i) PutAndCheckpoint("large", Noise(kKiB));
  db->Put("large", Noise(kKiB));
  int renames = 0;
  db->disk().Intercept([&renames](const FakeDisk::Io& io) {
    if (io.path.native().find("/history") == std::string::npos) return true;
    if (io.kind == FakeDisk::Io::Kind::kRename) ++renames;
    return renames < 2 || io.kind != FakeDisk::Io::Kind::kSyncDirectory;
  });
  Checkpoint();
  db->disk().Intercept({});
  ASSERT_EQ(renames, 2);
  ASSERT_OK(Compact(deleted));
  EXPECT_EQ(FilesWith(db->disk(), secret), Keys());
}

TEST_F(ThePast, ManyFilesAreMergedAndLoseNothing) {
  std::vector<Position> versions;
  for (int i = 0; i < 150; ++i) {
    db->clock().Advance(1s);
    versions.push_back(PutAndCheckpoint(std::to_string(i % 3), std::to_string(i)));
  }
  EXPECT_EQ(HistoryFiles().size(), 128U);
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  for (int i = 3; i < 150; ++i) {
    const std::string key = std::to_string(i % 3);
    ASSERT_EQ(ValueAt(key, versions[i]), std::to_string(i));
    ASSERT_EQ(ValueAt(key, versions[i] - 1), std::to_string(i - 3));
    ASSERT_EQ(ValueAt(key, When::Ago(std::chrono::seconds(149 - i))), std::to_string(i));
  }
  EXPECT_EQ(Must(List({})).size(), 150U);
  EXPECT_EQ(Must(List({.key = "1"})).size(), 50U);
}

TEST_F(ThePast, CompactionLeavesNoTraceOfADeletedSecret) {
  const std::string key = "key/" + Noise(24);
  const std::string secret = Noise(32);
  const auto fill_segments = [this] {
    for (int i = 0; i < 4; ++i) db->Put("filler", std::string(200 * kKiB, 'f'));
  };
  // It gets into the tier, the history, spare segments and the one being written.
  for (int i = 0; i < 3; ++i) {
    db->Put(key, secret);
    fill_segments();
    Checkpoint();
  }
  db->Put(key, secret);
  db->Put("kept", "old");
  const Position deleted = db->Delete(key);
  db->Put("kept", "new");
  ASSERT_GE(FilesWith(db->disk(), secret).size(), 4U);

  ASSERT_OK(Compact(deleted));
  std::unique_ptr<FakeDisk> cut = db->disk().AfterPowerCut();
  EXPECT_EQ(FilesWith(*cut, secret), Keys());
  EXPECT_EQ(FilesWith(*cut, key), Keys());
  fill_segments();
  ASSERT_OK(db->RestartOn(std::move(cut)));
  EXPECT_EQ(Floor(), deleted);
  EXPECT_EQ(ValueAt("kept", deleted), "old");
  EXPECT_EQ(db->Get("kept"), "new");
  EXPECT_ERROR(Compact(Newest() + 1), Code::kOutOfRange);
  EXPECT_OK(Compact(0));
  EXPECT_EQ(Floor(), deleted);
}

// A checkpoint that fails has the next one close the tier and open it again.
TEST_F(ThePast, CompactionOutlivesTheTierThatItWorksOn) {
  for (int i = 0; i < 200; ++i) db->Put(std::to_string(i), Noise(10 * kKiB));
  for (int round = 0; round < 20; ++round) {
    auto compaction = db->maintenance().Compact(Newest(), db->loop());
    (void)Waits(compaction);
    std::this_thread::sleep_for(std::chrono::microseconds(random_() % 5000));
    db->Put("round", std::to_string(round));
    db->disk().Intercept([me = std::this_thread::get_id()](const FakeDisk::Io& io) {
      return std::this_thread::get_id() != me ||
             !io.path.filename().native().starts_with("MANIFEST");
    });
    (void)db->maintenance().Checkpoint();
    db->disk().Intercept({});
    Checkpoint();
    const Status outcome = db->Wait(std::move(compaction));
    EXPECT_TRUE(outcome.ok() || outcome.code() == Code::kUnavailable ||
                outcome.code() == Code::kIoError)
        << outcome.ToString();
  }
  ASSERT_OK(Compact(Newest()));
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_EQ(db->Get("round"), "19");
  EXPECT_EQ(db->Figure("keys"), 201U);
}

TEST_F(ThePast, DamagedFileIsNamedAndNeverKeepsTheDataFromBeingServed) {
  const Position first = PutAndCheckpoint("k", Noise(20 * kKiB));
  const Position second = PutAndCheckpoint("k", "second");
  PutAndCheckpoint("k", "third");
  const std::vector<Path> files = HistoryFiles();
  db->disk().Damage(files.at(0), [](std::string& bytes) { bytes.at(100) ^= 1; });
  EXPECT_ERROR(List({}), Code::kCorruption, files.at(0).filename().native());

  db->disk().Damage(files.at(1), [](std::string& bytes) { bytes.resize(100); });
  ASSERT_OK(db->Restart());
  EXPECT_EQ(ValueAt("k", first), "HISTORY_GONE");
  EXPECT_EQ(ValueAt("k", second), "second");
  Checkpoint();
  EXPECT_FALSE(db->disk().Exists(files.at(0)));
}

// Whoever did read the file would find it damaged.
TEST_F(ThePast, ReadsThatAreGivenUpWhileTheyQueueTouchNoFile) {
  const Position first = PutAndCheckpoint("k", Noise(20 * kKiB));
  PutAndCheckpoint("k", "second");
  while (db->Figure("log_bytes") > 0) std::this_thread::yield();
  for (const Path& file : HistoryFiles()) {
    db->disk().Damage(file, [](std::string& bytes) { bytes.at(100) ^= 1; });
  }
  const auto watch = db->database().OpenWatch({KeyRange::Only("k"), Floor(), 1h}, db->loop());
  ASSERT_OK(db->Wait(watch->Next()));

  std::latch busy(1);
  const auto occupy = [](Executor& thread, std::latch& until) -> Detached {
    co_await thread.Enter();
    until.wait();
  };
  occupy(history().thread(), busy);
  const std::stop_source stop;
  const Caller impatient{.executor = &db->loop(), .stop = stop.get_token()};
  HistoryListing listing(history(), {}, impatient);
  auto get = history().Get("k", When::Version(first), impatient);
  auto page = listing.Next();
  auto changes = watch->Next();
  EXPECT_TRUE(Waits(get) && Waits(page) && Waits(changes));
  stop.request_stop();
  watch->Stop();
  busy.count_down();
  EXPECT_ERROR(db->Wait(std::move(get)), Code::kAborted, "cancelled");
  EXPECT_ERROR(db->Wait(std::move(page)), Code::kAborted, "cancelled");
  EXPECT_ERROR(db->Wait(std::move(changes)), Code::kAborted, "stopped");
  EXPECT_ERROR(EntryAt("k", When::Version(first)), Code::kCorruption, "");
  EXPECT_ERROR(List({}), Code::kCorruption, "");
}

TEST_F(ThePast, HistoryThatCannotBeWrittenDoesNotKeepTheLogFromBeingCut) {
  const Position first = PutAndCheckpoint("k", "first");
  db->Put("k", "second");
  db->disk().Intercept([](const FakeDisk::Io& io) {
    return io.path.parent_path().filename() != "history" || io.kind != FakeDisk::Io::Kind::kSync;
  });
  for (int i = 0; i < 3; ++i) {
    EXPECT_ERROR(db->maintenance().Checkpoint(), Code::kIoError, "history");
    EXPECT_EQ(ValueAt("k", first), "first");
  }
  Checkpoint();
  EXPECT_EQ(Floor(), Newest());
}

TEST_F(ThePast, CheckpointsThatFailLeaveNoMoreThanOneFileBehind) {
  const Position first = PutAndCheckpoint("k", "first");
  db->disk().Intercept(
      [](const FakeDisk::Io& io) { return io.path.filename() != "checkpoint.partial"; });
  for (int i = 0; i < 8; ++i) {
    db->Put("k", "later");
    EXPECT_ERROR(db->maintenance().Checkpoint(), Code::kIoError, "tier");
    EXPECT_EQ(HistoryFiles().size(), 2U);
  }
  db->disk().Intercept({});
  Checkpoint();
  EXPECT_EQ(ValueAt("k", first), "first");
}

TEST_F(ThePast, FileThatWillNotGoDoesNotLiftTheLimits) {
  Reconfigure([](DatabaseOptions& options) { options.history_bytes = 500 * kKiB; });
  db->Put("k", "first");
  Checkpoint();
  PutAndCheckpoint("k", "second");
  const Path stuck = HistoryFiles().at(0);
  db->disk().Intercept([stuck](const FakeDisk::Io& io) { return io.path != stuck; });
  for (int i = 0; i < 20; ++i) PutAndCheckpoint("k", Noise(50 * kKiB));
  EXPECT_LE(HistoryFiles().size(), 5U);
  EXPECT_EQ(HistoryFiles().at(0), stuck);
  db->disk().Intercept({});
}

// With the others, it would pass the 4 MiB that stock clients accept.
TEST_F(ThePast, LargeEventHasAPageOfItsOwn) {
  const std::string small(450 * kKiB, 's');
  const std::string large(1800 * kKiB, 'l');
  db->Put("k", large);
  const Position start = db->Put("k", large);
  db->Put("j", small + small);
  db->Put("k", large);
  db->Put("k", small);
  const Position end = db->Put("k", small);
  const auto sizes_of_pages = [&](HistoryOptions options) {
    std::vector<std::size_t> sizes;
    options.after = When::Version(start);
    for (HistoryListing listing(history(), options, caller()); !listing.done();) {
      const std::size_t size = Must(db->Wait(listing.Next())).size();
      if (size > 0) sizes.push_back(size);
    }
    return sizes;
  };
  ASSERT_EQ(Newest(), end);
  EXPECT_EQ(sizes_of_pages({}), std::vector<std::size_t>(4, 1));
  EXPECT_EQ(sizes_of_pages({.key = "k"}), std::vector<std::size_t>(3, 1));
}

TEST_F(ThePast, StartsAtAnyVersionBeforeTheFirstCommit) {
  const Position first = db->Put("k", "v");
  for (const bool from_the_log : {true, false}) {
    SCOPED_TRACE(from_the_log);
    EXPECT_EQ(Must(List({.after = When::Version(1)})).at(0).version, first);
    const auto watch = db->database().OpenWatch({{}, 1, 1h}, db->loop());
    ASSERT_OK(db->Wait(watch->Next()));
    EXPECT_EQ(Must(db->Wait(watch->Next())).events.at(0).version, first);
    Checkpoint();
  }
}

TEST_F(ThePast, WatchResumesAcrossRunsThatTheLogHasForgotten) {
  const Position first = db->Put("k", "1");
  const std::uint64_t history_id = db->database().log().history();
  for (int run = 0; run < 3; ++run) {
    ASSERT_OK(db->Restart());
    for (int i = 0; i < 3; ++i) db->Put("filler", std::string(200 * kKiB, 'f'));
    Checkpoint();
    while (db->Figure("log_bytes") > 0) std::this_thread::yield();
  }
  db->Put("k", "2");
  const auto resume = [&](Position after, std::uint64_t id) {
    const auto watch = db->database().OpenWatch({KeyRange::Only("k"), after, 1h, id}, db->loop());
    const Result<Changes> mark = db->Wait(watch->Next());
    return mark.ok() ? db->Wait(watch->Next()) : mark;
  };
  EXPECT_EQ(Must(resume(first, history_id)).events.at(0).value, "2");
  EXPECT_ERROR(resume(first, history_id ^ 1), Code::kHistoryGone, "another history");
  EXPECT_ERROR(resume(first + 100, 0), Code::kHistoryGone, "never durable");
}

TEST_F(ThePast, WithoutFilesThereIsNone) {
  Reconfigure([](DatabaseOptions& options) { options.log.durability = wal::Durability::kNone; });
  const Position version = db->Put("k", "v");
  EXPECT_ERROR(EntryAt("k", When::Version(version)), Code::kHistoryGone, "durability none");
  EXPECT_ERROR(EntryAt("k", When::Ago(1s)), Code::kHistoryGone, "durability none");
  EXPECT_ERROR(List({}), Code::kHistoryGone, "durability none");
}

// Each commit moves one unit between two keys, so every point of the past has the same sum.
TEST_F(ThePast, IsConsistentWhileCommitsCheckpointsAndCompactionsGoOn) {
  Reconfigure([](DatabaseOptions& options) {
    options.background_maintenance = true;
    options.limits.memory_bytes = 2 * kMiB;
    options.checkpoint_bytes = 256 * kKiB;
  });
  db->Put("0", "0");
  const Position start = Newest();
  const std::jthread writer([this, seed = random_()](const std::stop_token& stop) {
    RunLoop loop;
    for (std::mt19937_64 random(seed); !stop.stop_requested();) {
      OneShot move{.operations = {Operation::Add(std::to_string(random() % 50), 1),
                                  Operation::Add(std::to_string(random() % 50), -1)}};
      EXPECT_OK(loop.Wait(db->database().one_shots().Apply(std::move(move), {&loop})));
    }
  });
  const auto watch = db->database().OpenWatch({.after = start, .with_previous = true}, db->loop());
  std::map<std::string, std::string> seen = {{"0", "0"}};
  for (int round = 0; round < TestRounds(60); ++round) {
    const Changes changes = Must(db->Wait(watch->Next()));
    for (const KeyEvent& event : changes.events) {
      ASSERT_EQ(event.previous.value_or(Entry()).value,
                std::exchange(seen[event.key], event.value));
    }
    if (round % 20 == 19) {
      ASSERT_OK(Compact(Floor() + (changes.version - Floor()) / 2));
    }
    const When when = When::Version(Floor() + random_() % (Newest() - Floor() + 1));
    std::int64_t sum = 0;
    for (const Item& item : Must(ScanAll({.at = when}))) sum += std::stoll(item.value);
    ASSERT_EQ(sum, 0);
  }
}

}  // namespace
}  // namespace baton
