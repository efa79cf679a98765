#include <random>
#include <thread>

#include "ops/dump.h"
#include "tests/ops/ops_test.h"
#include "tests/support/seed.h"
#include "tests/support/test_store.h"
#include "txn/commit/commit_record.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Archiving : public OpsTest {
 protected:
  static constexpr const char* kArchive = "/archive";

  Archiving() {
    Reconfigure([](DatabaseOptions& options) { options.archive_directory = kArchive; });
  }

  Position PutAndArchive(const std::string& key, const std::string& value) const {
    const Position version = db->Put(key, value);
    EXPECT_OK(db->maintenance().Archive());
    return version;
  }

  std::vector<Path> ArchiveFiles() const {
    const wal::Archive archive{&db->disk(), kArchive, db->database().id()};
    std::vector<Path> files;
    for (const Position start : Must(archive.List())) files.push_back(archive.PathOf(start));
    return files;
  }

  Path ArchiveFile(std::size_t index) const { return ArchiveFiles().at(index); }

  void Flip(std::string_view text) const {
    db->disk().Damage(ArchiveFile(0), [text](std::string& bytes) { bytes[bytes.find(text)] ^= 1; });
  }
};

TEST_F(Archiving, RestoreStopsAtAnyVersionOrTimeAndSoUndoesAClear) {
  db->Put("before", "1");
  const Position backed_up = TakeBackup();
  std::vector<std::tuple<Position, UnixMillis, Items>> states = {
      {backed_up, db->clock().WallTime(), Contents()}};
  for (int i = 0; i < 4; ++i) {
    db->clock().Advance(10ms);
    if (i == 1) {
      ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
    }
    const Position version = db->Put("k" + std::to_string(i), std::string(100 * kKiB, 'v'));
    states.emplace_back(version, db->clock().WallTime(), Contents());
  }
  db->clock().Advance(10ms);
  const Position cleared = Must(db->Wait(ClearOnce(db->database(), {}, {&db->loop()}))).version;
  ASSERT_OK(db->maintenance().Archive());

  for (const auto& [version, time, contents] : states) {
    EXPECT_EQ(Must(Restored({kBackup, kArchive, version})), contents);
    EXPECT_EQ(Must(Restored({kBackup, kArchive, std::nullopt, time + 9})), contents);
  }
  EXPECT_EQ(Must(Restored({kBackup, kArchive, cleared - 1})), std::get<Items>(states.back()));
  EXPECT_EQ(Must(Restored({kBackup, kArchive})), Items());
}

TEST_F(Archiving, TargetOutsideWhatIsKeptIsRefused) {
  const Position early = db->Put("x", "1");
  TakeBackup();
  const Position last = PutAndArchive("x", "2");
  EXPECT_ERROR(Restored({kBackup, kArchive, early}), Code::kInvalidArgument, "use an older one");
  EXPECT_ERROR(Restored({kBackup, kArchive, last + 1}), Code::kInvalidArgument, "may not reach");
  EXPECT_ERROR(Restored({kBackup, kArchive, std::nullopt, db->clock().WallTime()}),
               Code::kInvalidArgument, "may not reach");
  EXPECT_ERROR(Restored({kBackup, "", last}), Code::kInvalidArgument, "with an archive");
  EXPECT_ERROR(Restored({kBackup, db->path()}), Code::kInvalidArgument, "not the archive");
}

TEST_F(Archiving, LogIsNotCutAheadOfAnArchiveThatFails) {
  TakeBackup();
  db->disk().Intercept(
      [](const FakeDisk::Io& io) { return !io.path.native().starts_with(kArchive); });
  Fill(4);
  EXPECT_ERROR(db->maintenance().Archive(), Code::kIoError);
  ASSERT_OK(db->maintenance().Checkpoint());
  Fill(4);
  EXPECT_EQ(db->Figure("log_segments_cut"), 0U);

  db->disk().Intercept({});
  PutAndArchive("x", "1");
  while (db->Figure("log_segments_cut") == 0) std::this_thread::yield();
  EXPECT_EQ(Must(Restored({kBackup, kArchive})), Contents());
}

TEST_F(Archiving, DamageIsRefusedAndOnlyALastBlockMayBeTorn) {
  TakeBackup();
  const Position first = PutAndArchive("x", "first");
  const Items early = Contents();
  PutAndArchive("x", "second");
  const Items nearly_all = Contents();
  PutAndArchive("x", "third");
  const std::string whole = Must(db->disk().Read(ArchiveFile(0)));
  Flip("third");
  EXPECT_EQ(Must(Restored({kBackup, kArchive})), nearly_all);
  EXPECT_ERROR(Must(Restore({kBackup, kArchive}, OptionsFor("/other"))).torn, Code::kCorruption);

  WriteFile(ArchiveFile(0), whole);
  Flip("second");
  EXPECT_ERROR(Restored({kBackup, kArchive}), Code::kCorruption, "checksum mismatch at byte");
  EXPECT_EQ(Must(Restored({kBackup, kArchive, first})), early);
}

TEST_F(Archiving, DamageBeforeTheBackupIsPassedOver) {
  PutAndArchive("a", "first");
  PutAndArchive("b", "second");
  TakeBackup();
  PutAndArchive("c", "third");
  PutAndArchive("d", "fourth");
  for (const char* const unneeded : {"first", "second"}) {
    Flip(unneeded);
    EXPECT_EQ(Must(Restored({kBackup, kArchive})), Contents());
  }
  Flip("third");
  EXPECT_ERROR(Restored({kBackup, kArchive}), Code::kCorruption, "checksum mismatch at byte");
}

TEST_F(Archiving, DamagedBlockThatSpansTheBackupIsRefused) {
  db->Put("a", "before");
  TakeBackup();
  PutAndArchive("b", "after");
  PutAndArchive("c", "later");
  Flip("before");
  EXPECT_ERROR(Restored({kBackup, kArchive}), Code::kCorruption, "checksum mismatch at byte");
}

TEST_F(Archiving, RestoreAndRestartCrossTheEndOfAFullFile) {
  TakeBackup();
  const auto put_megabyte = [this](int i) {
    PutAndArchive("large", std::string(kMiB, static_cast<char>('a' + i % 26)));
    return PutAndArchive("small/" + std::to_string(i), "v");
  };
  for (int i = 0; i < 62; ++i) put_megabyte(i);
  const Position in_first_file = put_megabyte(62);
  const Items early = Contents();
  ASSERT_EQ(ArchiveFiles().size(), 1U);
  put_megabyte(63);
  ASSERT_EQ(ArchiveFiles().size(), 2U) << "a file ends once it has passed 64 MiB";

  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  put_megabyte(64);
  EXPECT_TRUE(Must(Restored({kBackup, kArchive, in_first_file})) == early);
  EXPECT_TRUE(Must(Restored({kBackup, kArchive})) == Contents());
}

TEST_F(Archiving, MissingFileIsRefusedAndShownByADump) {
  TakeBackup();
  for (const char* value : {"first", "second", "third"}) {
    PutAndArchive("x", value);
    ASSERT_OK(db->Restart());
  }
  ASSERT_OK(db->disk().Remove(ArchiveFile(1)));
  EXPECT_ERROR(Restored({kBackup, kArchive}), Code::kCorruption, "lacks the commits between");
  std::string text;
  EXPECT_ERROR(DumpArchive(db->disk(), kArchive,
                           {.print = [&text](std::string_view line) { text += line; }}),
               Code::kCorruption);
  EXPECT_TRUE(text.find("first") < text.find("damage:") &&
              text.find("damage:") < text.find("third"))
      << text;
  EXPECT_NE(text.find("third"), std::string::npos);
}

TEST_F(Archiving, OldCopyOfTheDirectoryCannotWriteIntoTheArchive) {
  db->Put("x", "1");
  std::unique_ptr<FakeDisk> old = db->disk().AfterPowerCut();
  PutAndArchive("x", "2");
  const Path file = ArchiveFile(0);
  ASSERT_OK(
      Must(old->Create(file, FileSystem::Access::kBytes))->WriteAt(0, Must(db->disk().Read(file))));
  EXPECT_ERROR(db->RestartOn(std::move(old)), Code::kInvalidArgument, "old copy");
  EXPECT_ERROR(db->Restart(), Code::kInvalidArgument, "old copy");
}

TEST_F(Archiving, CopyThatWentItsOwnWayCannotEither) {
  std::unique_ptr<FakeDisk> copy = db->disk().AfterPowerCut();
  ASSERT_OK(db->RestartOn(copy->AfterKill()));
  const Position version = PutAndArchive("x", "one way");
  const Path file = ArchiveFile(0);
  {
    const auto other = Must(Database::Open(OptionsFor(db->path(), copy.get())));
    const OneShot put{.operations = {Operation::Put("x", "another")}};
    ASSERT_EQ(Must(db->Wait(other->one_shots().Apply(put, {&db->loop()}))).commit.version, version);
  }
  ASSERT_OK(Must(copy->Create(file, FileSystem::Access::kBytes))
                ->WriteAt(0, Must(db->disk().Read(file))));
  EXPECT_ERROR(db->RestartOn(std::move(copy)), Code::kInvalidArgument, "old copy");
}

TEST_F(Archiving, KeysThatComeAndGoDoNotPileUpInARestore) {
  TestStore data;
  Loader loader(data.store, data.system_tables, data.leases, data.clock);
  Position version = 0;
  for (const Mutation& mutation : {Mutation{Mutation::Kind::kPut, KeySpace::kUser, "stays"},
                                   Mutation{Mutation::Kind::kPut, KeySpace::kUser, "goes"},
                                   Mutation{Mutation::Kind::kDelete, KeySpace::kUser, "goes"}}) {
    std::string record;
    BeginCommitRecord(record, 1);
    AppendMutation(record, mutation);
    ASSERT_OK(loader.Apply(record, ++version));
  }
  loader.Finish();
  EXPECT_EQ(data.store.record_count(), 1U);
  EXPECT_EQ(data.store.key_count(), 1U);
}

TEST_F(Archiving, CrashesAndFailuresAtAnyIoLeaveNoGap) {
  std::mt19937_64 random(TestSeed());
  TakeBackup();
  for (int round = 0; round < TestRounds(40); ++round) {
    std::unique_ptr<FakeDisk> after;
    int ios_left = static_cast<int>(random() % 9);
    const std::uint64_t fate = random() % 3;
    std::mt19937_64 luck(random());
    db->disk().Intercept([&](const FakeDisk::Io& io) {
      if (!io.path.native().starts_with(kArchive) || ios_left-- != 0) return true;
      if (fate == 0) after = db->disk().AfterKill();
      if (fate == 1) after = db->disk().AfterPowerCut([&luck] { return luck() % 2 == 0; });
      return false;
    });
    for (int i = 0; i < 3 && after == nullptr; ++i) {
      ASSERT_OK(db->Apply(
          {.operations = {Operation::Put(std::to_string(round * 3 + i), ""),
                          Operation::Put("filler", std::string(random() % (200 * kKiB), 'f'))}}));
      if (db->maintenance().Archive().ok() && random() % 4 == 0) {
        ASSERT_OK(db->maintenance().Checkpoint());
      }
    }
    db->disk().Intercept({});
    ASSERT_OK(db->RestartOn(after ? std::move(after) : db->disk().AfterPowerCut()));
  }
  PutAndArchive("last", "");
  EXPECT_EQ(Must(Restored({kBackup, kArchive})), Contents());
}

}  // namespace
}  // namespace baton
