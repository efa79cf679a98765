#include <thread>

#include "tests/txn/engine_test.h"
#include "txn/commit/commit_record.h"

namespace baton {
namespace {

class Recovery : public EngineTest {
 protected:
  Status CutPower() const { return db->RestartOn(db->disk().AfterPowerCut()); }

  void CheckpointAndCutLog() const {
    for (int i = 0; i < 3; ++i) db->Put("filler", std::string(256 * kKiB, 'f'));
    ASSERT_OK(db->maintenance().Checkpoint());
    while (db->Figure("log_segments_cut") < 2) std::this_thread::yield();
  }

  // Makes a part of the data directory on `to` what it is on `from`.
  void Transplant(const Path& part, FakeDisk& from, FakeDisk& to) const {
    const Path directory = db->path() / part;
    ASSERT_OK(to.Remove(directory));
    ASSERT_OK(to.CreateDirectory(directory));
    for (const std::string& name : Must(from.List(directory))) {
      const auto file = Must(to.Create(directory / name, FileSystem::Access::kBytes));
      ASSERT_OK(file->WriteAt(0, Must(from.Read(directory / name))));
    }
  }
};

TEST_F(Recovery, AcknowledgedCommitsKeepTheirVersionsFromTierAndLog) {
  const Position in_tier = db->Put("in tier", "1");
  db->Put("deleted", "1");
  CheckpointAndCutLog();
  db->Delete("deleted");
  const Position in_log = db->Put("in log", "");
  ASSERT_OK(CutPower());

  const std::vector<Item> items = Must(db->Wait(db->Begin()->Scan({{"i", "j"}}))).items;
  EXPECT_EQ(items, (std::vector<Item>{{"in log", "", in_log}, {"in tier", "1", in_tier}}));
  EXPECT_EQ(db->Get("deleted"), std::nullopt);
}

TEST_F(Recovery, TierLearnsOfADeleteWhoseRecordIsLongGone) {
  db->Put("x", "1");
  ASSERT_OK(db->maintenance().Checkpoint());
  db->Delete("x");
  db->maintenance().Sweep();
  ASSERT_EQ(db->Figure("records"), 0U);
  CheckpointAndCutLog();
  ASSERT_OK(CutPower());
  EXPECT_EQ(db->Get("x"), std::nullopt);
}

TEST_F(Recovery, ChangeThatACheckpointFindsUnsyncedGoesIntoTheNext) {
  db->Put("x", "old");
  db->disk().StallSyncs();
  auto put = db->StartApply({.operations = {Operation::Put("x", "new")}});
  ASSERT_OK(db->maintenance().Checkpoint());
  db->disk().ResumeSyncs();
  ASSERT_OK(db->Wait(std::move(put)));
  CheckpointAndCutLog();
  ASSERT_OK(CutPower());
  EXPECT_EQ(db->Get("x"), "new");
}

TEST_F(Recovery, FailedCheckpointLosesNoChange) {
  db->Put("x", "1");
  db->disk().SetFull(true);
  EXPECT_ERROR(db->maintenance().Checkpoint(), Code::kIoError, "tier");
  db->disk().SetFull(false);
  // The log may have met the full disk too, and refuses writes until it has tried again.
  const OneShot needs_segments{.operations = {Operation::Put("filler", std::string(kMiB, 'f'))}};
  while (!db->Apply(needs_segments).ok()) std::this_thread::yield();
  CheckpointAndCutLog();
  ASSERT_OK(CutPower());
  EXPECT_EQ(db->Get("x"), "1");
}

TEST_F(Recovery, NoReplyShowsWhatAPowerCutThenErases) {
  db->Put("x", "1");
  db->disk().StallSyncs();
  auto put = db->StartApply({.operations = {Operation::Put("x", "2")}});
  auto condition = db->StartApply({.operations = {Operation::Add("x", 1, {.max = 2})}});
  auto get = db->StartApply({.operations = {Operation::Get("x")}});
  EXPECT_EQ(db->Get("x"), "1");
  EXPECT_EQ(Get(db->Begin({.read_only = true}), "x"), "1");
  EXPECT_TRUE(Waits(put) && Waits(condition) && Waits(get));

  std::unique_ptr<FakeDisk> after = db->disk().AfterPowerCut();
  db->disk().ResumeSyncs();
  const Position lost = Must(db->Wait(std::move(put))).commit.version;
  EXPECT_ERROR(db->Wait(std::move(condition)), Code::kConditionFailed);
  EXPECT_OK(db->Wait(std::move(get)));
  ASSERT_OK(db->RestartOn(std::move(after)));
  EXPECT_EQ(db->Get("x"), "1");
  EXPECT_GT(db->Put("x", "3"), lost);
}

TEST_F(Recovery, FailedSyncLeavesTheOutcomeUnknownAndRefusesTheRest) {
  db->disk().FailNextSync();
  const OneShot put{.operations = {Operation::Put("x", "1")}};
  EXPECT_ERROR(db->Apply(put), Code::kOutcomeUnknown);
  EXPECT_ERROR(db->Apply(put), Code::kUnavailable);
  EXPECT_EQ(db->Get("x"), std::nullopt);
}

TEST_F(Recovery, LostOrOutdatedTierIsRefused) {
  const std::unique_ptr<FakeDisk> earlier = db->disk().AfterPowerCut();
  CheckpointAndCutLog();
  std::unique_ptr<FakeDisk> damaged = db->disk().AfterKill();
  ASSERT_OK(damaged->Remove(db->path() / "tier"));
  EXPECT_ERROR(db->RestartOn(std::move(damaged)), Code::kCorruption, "tier");

  Transplant("tier", *earlier, db->disk());
  EXPECT_ERROR(db->Restart(), Code::kCorruption, "synced records are missing");
}

TEST_F(Recovery, LogThatEndsBeforeTheTierIsRefused) {
  std::unique_ptr<FakeDisk> earlier = db->disk().AfterPowerCut();
  db->Put("x", "1");
  ASSERT_OK(db->maintenance().Checkpoint());
  Transplant("tier", db->disk(), *earlier);
  EXPECT_ERROR(db->RestartOn(std::move(earlier)), Code::kCorruption, "ends before position");
}

TEST_F(Recovery, NewerFormatIsRefusedByNumber) {
  db->disk().Damage(db->path() / "FORMAT",
                    [](std::string& text) { text.replace(text.find("format 2"), 8, "format 3"); });
  EXPECT_ERROR(db->Restart(), Code::kInvalidArgument, "has format 3");

  std::vector<std::string> changes;
  const std::unique_ptr<FakeDisk> disk = db->disk().AfterKill();
  disk->Intercept([&changes](const FakeDisk::Io& io) {
    changes.push_back(io.ToString());
    return true;
  });
  DatabaseOptions options = TestDatabase::DefaultOptions();
  options.directory = db->path();
  options.files = disk.get();
  EXPECT_ERROR(Database::Open(options), Code::kInvalidArgument, "has format 3");
  EXPECT_EQ(changes, std::vector<std::string>());
}

TEST(CommitRecord, HasTheDocumentedLayout) {
  const std::vector<Mutation> mutations = {
      {Mutation::Kind::kPut, KeySpace::kUser, "k", "v"},
      {Mutation::Kind::kPut, KeySpace::kIdempotency, "i", "", 300},
      {Mutation::Kind::kDelete, KeySpace::kUser, "d"},
      {Mutation::Kind::kExpire, KeySpace::kUser, "e"}};
  std::string record;
  BeginCommitRecord(record, 5);
  for (const Mutation& mutation : mutations) AppendMutation(record, mutation);
  EXPECT_EQ(record,
            std::string({5, 0, 1, 'k', 1, 'v', 0x14, 1, 'i', 0, '\xac', 2, 1, 1, 'd', 2, 1, 'e'}));

  std::vector<Mutation> decoded;
  CommitReader reader(record);
  while (const std::optional<Mutation> mutation = reader.Next()) decoded.push_back(*mutation);
  EXPECT_OK(reader.Check());
  EXPECT_EQ(reader.time(), 5);
  EXPECT_EQ(decoded, mutations);
  record.pop_back();
  EXPECT_ERROR(CommitReader(record).Check(), Code::kCorruption);
}

}  // namespace
}  // namespace baton
