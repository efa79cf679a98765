// Checkpoints and recovery in bounded memory, and what happens when the files let them down.

#include <rocksdb/version.h>

#include <fmt/core.h>

#include <map>
#include <random>
#include <thread>

#include "base/coding.h"
#include "tests/support/seed.h"
#include "tests/support/test_store.h"
#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"
#include "txn/watch/watch.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Checkpoints : public EngineTest {
 protected:
  using Contents = std::map<std::string, Entry>;

  // A run holds 64 KiB.
  static void Small(DatabaseOptions& options) { options.limits.memory_bytes = 2 * kMiB; }

  Checkpoints() { Reconfigure(Small); }

  void Churn(int commits) {
    for (int commit = 0; commit < commits; ++commit) {
      OneShot request{.idempotency_id = std::to_string(random_())};
      for (int i = 0; i < 20; ++i) {
        const std::string key = std::to_string(random_() % 1000);
        const std::string value = fmt::format("{:200}", random_());
        request.operations.push_back(random_() % 4 == 0 ? Operation::Delete(key)
                                                        : Operation::Put(key, value));
      }
      ASSERT_OK(db->Apply(request));
    }
  }

  Contents All() const {
    Contents contents;
    for (const Item& item : Must(db->Wait(ScanOnce(db->database(), {}, db->loop()))).items) {
      contents[item.key] = {item.value, item.version, item.lifetime};
    }
    return contents;
  }

  void ExpectWholeAfterAPowerCut() const {
    const Contents before = All();
    const std::uint64_t ids = db->Figure("idempotency_ids");
    ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
    EXPECT_TRUE(All() == before);
    EXPECT_EQ(db->Figure("idempotency_ids"), ids);
  }

  // Of the log and the tier, in the order of their names.
  std::vector<Path> Files(std::string_view part_of_name) const {
    std::vector<Path> files;
    for (const auto& [path, bytes] : db->disk().FileSizes()) {
      if (path.parent_path().filename() == "history") continue;
      if (path.filename().native().find(part_of_name) != std::string::npos) files.push_back(path);
    }
    return files;
  }

  void Flip(const Path& file, std::size_t offset) const {
    db->disk().Damage(file, [offset](std::string& bytes) { bytes.at(offset) ^= 0x40; });
  }

  // Leaves one table in the tier, beside the one that it was made with, and a log beyond it.
  void FillTierAndLog() {
    // A seal at the start of a segment would leave padding where tests damage a record.
    Reconfigure([](DatabaseOptions& options) { options.log.seal_after = 1h; });
    Churn(200);
    ASSERT_OK(db->maintenance().Checkpoint());
    while (db->Figure("log_bytes") > 0) std::this_thread::yield();
    Churn(150);
    ASSERT_OK(db->maintenance().Verify());
    ASSERT_EQ(db->Figure("damaged_files"), 0U);
  }

  // The oldest is cut, or a spare, so this one holds records that the tier lacks.
  Path UnappliedSegment() const { return Files(".wal").at(1); }

  std::mt19937_64 random_{TestSeed()};
};

TEST_F(Checkpoints, EachRunLeavesAnExactState) {
  Churn(300);
  const Contents expected = All();
  std::vector<std::unique_ptr<FakeDisk>> cuts;
  db->disk().Intercept([&](const FakeDisk::Io& io) {
    if (io.kind == FakeDisk::Io::Kind::kCreate && io.path.extension() == ".partial") {
      cuts.push_back(db->disk().AfterPowerCut());
    }
    return true;
  });
  ASSERT_OK(db->maintenance().Checkpoint());
  db->disk().Intercept({});
  ASSERT_GT(cuts.size(), 10U) << "1 MB of log cannot fit fewer runs";
  Position reached = 0;
  for (std::unique_ptr<FakeDisk>& cut : cuts) {
    ASSERT_OK(db->RestartOn(std::move(cut)));
    EXPECT_TRUE(All() == expected);
    EXPECT_GE(db->Figure("tier_position"), std::exchange(reached, db->Figure("tier_position") + 1));
  }
}

TEST_F(Checkpoints, ReplayKeepsNoDeletedKey) {
  for (int i = 0; i < 500; ++i) {
    db->Put(std::to_string(i), "");
    db->Delete(std::to_string(i));
  }
  TestStore data;
  Loader loader(data.store, data.system_tables, data.leases, data.clock);
  ASSERT_OK(wal::Replay(db->database().log().writer()->location(), 0,
                        std::bind_front(&Applier::Apply, &loader)));
  loader.Finish();
  EXPECT_EQ(loader.mutations(), 1000U);
  EXPECT_EQ(data.store.record_count(), 0U);
}

TEST_F(Checkpoints, DamageThatARestartWouldMeetIsFoundAndMendedFromMemory) {
  const std::vector<std::function<void()>> mishaps = {
      [this] { Flip(Files(".sst").back(), 1000); },
      [this] { ASSERT_OK(db->disk().Remove(Files(".sst").back())); },
      [this] { Flip(Files("MANIFEST").back(), 20); },
      [this] { Flip(Files("CURRENT").back(), 3); },
      [this] { ASSERT_OK(db->disk().Remove(db->path() / "tier")); },
      [this] { Flip(UnappliedSegment(), 100); }};
  for (const auto& mishap : mishaps) {
    SCOPED_TRACE(&mishap - mishaps.data());
    FillTierAndLog();
    mishap();
    ASSERT_OK(db->maintenance().Verify());
    EXPECT_EQ(db->Figure("damaged_files"), 1U);
    Churn(10);
    ASSERT_OK(db->maintenance().Verify());
    EXPECT_EQ(db->Figure("damaged_files"), 1U);
    ExpectWholeAfterAPowerCut();
  }
}

TEST_F(Checkpoints, OneThatMeetsADamagedLogMendsIt) {
  FillTierAndLog();
  Flip(UnappliedSegment(), 100);
  ASSERT_OK(db->maintenance().Checkpoint());
  EXPECT_EQ(db->Figure("damaged_files"), 1U);
  ExpectWholeAfterAPowerCut();
}

TEST_F(Checkpoints, SegmentThatCannotBeReadIsNotKeptForARestartToMeet) {
  Reconfigure([](DatabaseOptions&) {});
  Churn(300);
  const Path segment = Files(".wal").at(1);
  db->disk().BreakReads(segment);
  ASSERT_OK(db->maintenance().Checkpoint());
  EXPECT_EQ(db->Figure("damaged_files"), 1U);
  while (db->disk().Exists(segment)) std::this_thread::yield();
  EXPECT_OK(db->Restart());
}

TEST_F(Checkpoints, NewTierIsExactThoughCommitsGoOn) {
  Churn(200);
  ASSERT_OK(db->maintenance().Checkpoint());
  {
    const std::jthread writer([this, seed = random_()](const std::stop_token& stop) {
      RunLoop loop;
      for (std::mt19937_64 random(seed); !stop.stop_requested();) {
        OneShot request{.operations = {Operation::Put(std::to_string(random() % 1000), "late"),
                                       Operation::Delete(std::to_string(random() % 1000))}};
        EXPECT_OK(loop.Wait(db->database().one_shots().Apply(std::move(request), {&loop})));
      }
    });
    // A compaction may hide the damage from one look, or replace the manifest.
    while (db->Figure("damaged_files") < 3) {
      Flip(Files("CURRENT").back(), 3);
      ASSERT_OK(db->maintenance().Verify());
    }
  }
  ExpectWholeAfterAPowerCut();
}

TEST_F(Checkpoints, CrashOrFailureWhileTheTierIsReplacedLosesNothing) {
  FillTierAndLog();
  const Contents expected = All();
  // The copies are made without this damage, so that each must start from one tier or the other.
  const Path segment = UnappliedSegment();
  Flip(segment, 100);
  std::vector<std::unique_ptr<FakeDisk>> cuts;
  int ios = 0;
  int doomed = 1;
  db->disk().Intercept([&](const FakeDisk::Io& io) {
    if (io.path.native().find("/wal") != std::string::npos) return true;
    if (++ios != doomed) return true;
    cuts.push_back(db->disk().AfterPowerCut([this] { return random_() % 2 == 0; }));
    if (cuts.back()->Exists(segment)) {
      cuts.back()->Damage(segment, [](std::string& bytes) { bytes[100] ^= 0x40; });
    }
    return false;
  });
  while (!db->maintenance().Verify().ok()) {
    ios = 0;
    ++doomed;
  }
  db->disk().Intercept({});
  ExpectWholeAfterAPowerCut();
  ASSERT_GT(cuts.size(), 10U);
  for (std::unique_ptr<FakeDisk>& cut : cuts) {
    ASSERT_OK(db->RestartOn(std::move(cut)));
    EXPECT_TRUE(All() == expected);
  }
}

TEST_F(Checkpoints, FilesThatGoStopWritesAndLeaveReads) {
  const std::vector<std::function<Path()>> victims = {
      [this] { return db->path(); }, [this] { return db->path() / "wal"; },
      [this] { return db->path() / "FORMAT"; }, [this] { return UnappliedSegment(); }};
  for (const auto& victim : victims) {
    FillTierAndLog();
    const Contents expected = All();
    db->maintenance().Guard();
    EXPECT_EQ(db->Figure("storage_lost"), 0U);
    ASSERT_OK(db->disk().Remove(victim()));
    db->maintenance().Guard();
    EXPECT_EQ(db->Figure("storage_lost"), 1U);
    EXPECT_ERROR(db->Apply({.operations = {Operation::Put("k", "v")}}), Code::kUnavailable,
                 "take a backup");
    EXPECT_TRUE(All() == expected);
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(Get(db->Begin({.read_only = true, .deferrable = true}), "k"), "none");
    }
  }
}

TEST_F(Checkpoints, LogThatRunsIntoItsMissingFilesDoesNotEndTheServer) {
  Reconfigure([](DatabaseOptions& options) {
    options.log.on_failure = [](const Status& failure) { ADD_FAILURE() << failure.ToString(); };
  });
  db->Put("kept", "1");
  ASSERT_OK(db->disk().Remove(db->path()));
  const OneShot put{.operations = {Operation::Put("k", std::string(50 * kKiB, 'v'))}};
  while (db->Apply(put).ok()) {
  }
  EXPECT_ERROR(db->Apply(put), Code::kUnavailable);
  EXPECT_EQ(db->Get("kept"), "1");
}

TEST_F(Checkpoints, CommitThatTheLossOvertakesIsNotAcknowledged) {
  db->Put("first", "");
  db->disk().StallSyncs();
  auto put = db->StartApply({.operations = {Operation::Put("k", "v")}});
  ASSERT_OK(db->disk().Remove(db->path()));
  db->maintenance().Guard();
  db->disk().ResumeSyncs();
  EXPECT_ERROR(db->Wait(std::move(put)), Code::kOutcomeUnknown, "memory alone");
}

TEST_F(Checkpoints, SpareThatIsRemovedIsMadeAgain) {
  const wal::Segments& segments = db->database().log().writer()->segments();
  while (segments.spare_bytes() < 512 * kKiB) std::this_thread::yield();
  const Path spare = Files(".wal").at(1);
  ASSERT_OK(db->disk().Remove(spare));
  db->maintenance().Guard();
  while (!db->disk().Exists(spare)) std::this_thread::yield();
  Churn(300);
  ExpectWholeAfterAPowerCut();
}

TEST_F(Checkpoints, SegmentThatTheTierHasAndThatIsRemovedIsOnlyCut) {
  db->database().log().Hold(wal::Segments::Holder::kArchive,
                            0);  // As an archive that has fallen behind does.
  Churn(300);
  ASSERT_OK(db->maintenance().Checkpoint());
  ASSERT_OK(db->disk().Remove(Files(".wal").at(1)));
  db->maintenance().Guard();
  while (db->Figure("log_segments_cut") < 2) std::this_thread::yield();
  Churn(100);
  ExpectWholeAfterAPowerCut();
}

// The parameter is the memory limit. Only a small one leaves room for history on such a disk.
class SmallDisk : public Checkpoints, public testing::WithParamInterface<std::uint64_t> {};
INSTANTIATE_TEST_SUITE_P(Checkpoints, SmallDisk, testing::Values(8 * kMiB, kGiB));

TEST_P(SmallDisk, NeverFillsWhileLittleIsLive) {
  Reconfigure([](DatabaseOptions& options) {
    options.background_maintenance = true;
    options.limits.memory_bytes = GetParam();
    options.on_background_failure = [](const Status& failure) { EXPECT_OK(failure); };
  });
  db->disk().SetCapacity(6 * kMiB);
  while (db->Figure("checkpoints") == 0) {
    db->Put("first", "");
    db->clock().Advance(1h);
  }
  for (int i = 0; i < 500; ++i) {
    std::string value;
    while (value.size() < 40 * kKiB) value += std::to_string(random_());
    ASSERT_OK(db->Apply({.operations = {Operation::Put(std::to_string(i % 5), value)}})) << i;
  }
}

TEST_F(Checkpoints, FullDiskThatCopiesOnWriteHoldsUpWritesOnly) {
  Reconfigure([](DatabaseOptions& options) {
    options.log.on_failure = [](const Status& failure) { ADD_FAILURE() << failure.ToString(); };
  });
  const Position first = db->Put("k", "1");
  db->disk().SetCopyOnWrite();
  const auto write_again = [this](const std::string& value) {
    EXPECT_ERROR(db->Apply({.operations = {Operation::Put("k", "no")}}), Code::kUnavailable,
                 "No space left");
    db->disk().SetFull(false);
    while (!db->Apply({.operations = {Operation::Put("k", value)}}).ok()) std::this_thread::yield();
  };

  db->disk().SetFull(true);
  auto caught = db->StartApply({.operations = {Operation::Put("caught", "1")}});
  while (db->database().log().refusal().ok()) std::this_thread::yield();
  EXPECT_EQ(db->Figure("disk_full"), 1U);
  EXPECT_EQ(db->Get("k"), "1");
  write_again("2");
  // Unless the seal before it met the full disk first, it was taken in and has waited for room.
  const bool committed = db->Wait(std::move(caught)).ok();
  EXPECT_EQ(db->Get("caught").has_value(), committed);

  db->disk().SetFull(true);
  ASSERT_OK(db->Restart());
  ASSERT_OK(db->Restart());
  EXPECT_EQ(db->Get("k"), "2");
  const auto watch = db->database().OpenWatch({KeyRange::Only("k"), first}, db->loop());
  ASSERT_OK(db->Wait(watch->Next()));
  EXPECT_EQ(Must(db->Wait(watch->Next())).events.at(0).value, "2");
  write_again("3");
  EXPECT_EQ(Must(db->Wait(watch->Next())).events.at(0).value, "3");
}

TEST_F(Checkpoints, StartOnAFullDiskThatCopiesOnWriteNeedsNoWrite) {
  Reconfigure([](DatabaseOptions& options) {
    options.archive_directory = "/archive";
    options.log.segment_bytes = 4 * kMiB;
  });
  Operation brief = Operation::Put("brief", std::string(60 * kKiB, 'v'));
  brief.ttl = 1s;
  ASSERT_OK(db->Apply({.operations = {brief, Operation::Put("k", "v")}}));
  ASSERT_OK(db->maintenance().Archive());

  // It ends in the first frame of a long flush, and is of the older format.
  std::unique_ptr<FakeDisk> torn;
  int frames = 0;
  db->disk().Intercept([&](const FakeDisk::Io& io) {
    const bool is_frame = io.kind == FakeDisk::Io::Kind::kWrite && io.path.extension() == ".wal";
    if (is_frame && ++frames == 2) torn = db->disk().AfterKill();
    return true;
  });
  db->Put("torn", std::string(2 * kMiB, 'v'));
  db->disk().Intercept({});
  torn->Damage(db->path() / "FORMAT", [](std::string& text) { text[text.find('2')] = '1'; });
  torn->SetCopyOnWrite();
  torn->SetFull(true);
  db->clock().Advance(1s);
  ASSERT_OK(db->RestartOn(std::move(torn)));
  EXPECT_EQ(db->Get("k"), "v");
  EXPECT_OK(db->maintenance().Verify());
  EXPECT_EQ(db->Figure("damaged_files"), 0U);
  (void)db->maintenance().Archive();  // It may have the seal to write, and no room.
  EXPECT_LE(db->Figure("archive_position"), db->database().log().recovered());
  ASSERT_OK(db->Restart());

  db->disk().SetFull(false);
  while (!db->Apply({.operations = {Operation::Put("k", "w")}}).ok()) std::this_thread::yield();
  EXPECT_NE(Must(db->disk().Read(db->path() / "FORMAT")).find("format 2"), std::string::npos);
}

TEST_F(Checkpoints, TablesHaveTheFormatThatRocksDb7Reads) {
  Churn(10);
  ASSERT_OK(db->maintenance().Checkpoint());
  for (const Path& table : Files(".sst")) {
    // A table ends with its format's number and then eight magic bytes.
    const std::string bytes = Must(db->disk().Read(table));
    EXPECT_EQ(Decoder(std::string_view(bytes).substr(bytes.size() - 12)).Fixed<std::uint32_t>(),
              5U);
  }

  db->disk().Damage(Files(".sst").back(), [](std::string& bytes) { bytes[bytes.size() - 12] = 6; });
#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR < 806
  EXPECT_ERROR(db->Restart(), Code::kInvalidArgument, "newer RocksDB");
#else  // It knows that format, and sees that the table does not have it.
  EXPECT_ERROR(db->Restart(), Code::kCorruption, "found damage");
#endif
}

}  // namespace
}  // namespace baton
