#include "ops/salvage.h"

#include <map>
#include <thread>

#include "ops/dump.h"
#include "ops/inspect.h"
#include "tests/ops/ops_test.h"

namespace baton {
namespace {

class Damaged : public OpsTest {
 protected:
  // A seal would move the frames whose offsets the tests name.
  Damaged() {
    Reconfigure([](DatabaseOptions& options) { options.log.seal_after = std::chrono::hours(1); });
  }

  // Copies the disk, so that the database on it is not running.
  void Stop() { stopped_ = db->disk().AfterKill(); }

  // Flips a byte of `text` in the one file of `folder` that holds it, and returns that file.
  Path Flip(const std::string& folder, std::string_view text) const {
    for (const auto& [file, contents] : Files()) {
      if (file.parent_path() != db->path() / folder || contents.find(text) == std::string::npos) {
        continue;
      }
      stopped_->Damage(file, [text](std::string& bytes) { bytes[bytes.find(text)] ^= 1; });
      return file;
    }
    ADD_FAILURE() << "no file holds " << text;
    return {};
  }

  std::map<Path, std::string> Files() const {
    std::map<Path, std::string> files;
    for (const auto& [file, size] : stopped_->FileSizes()) {
      if (!file.native().starts_with(kCopy)) files[file] = Must(stopped_->Read(file));
    }
    return files;
  }

  DatabaseOptions options() const { return OptionsFor(db->path(), stopped_.get()); }
  Items Salvaged() const {
    return ContentsOf(*Must(Database::Open(OptionsFor(kCopy, stopped_.get()))));
  }

  std::unique_ptr<FakeDisk> stopped_;
};

TEST_F(Damaged, LogIsSalvagedUpToTheDamageAndTheFilesStayAsTheyAre) {
  db->Put("in tier", "1");
  ASSERT_OK(db->maintenance().Checkpoint());
  const Position kept = db->Put("kept", "2");
  const Items prefix = Contents();
  db->Put("lost", "the damaged value");
  const Position first = db->Put("dropped", "3");
  const Position last = db->Delete("kept");
  Stop();
  const CheckedDirectory sound = Must(CheckDirectory(options()));
  EXPECT_EQ(std::tuple(sound.tier_keys, sound.log_commits, sound.log_end), std::tuple(1, 4, last));

  const Path file = Flip("wal", "the damaged value");
  const std::map<Path, std::string> before = Files();
  EXPECT_ERROR(CheckDirectory(options()), Code::kCorruption, file.native());
  for (const char* into : {"", kCopy}) {
    EXPECT_FALSE(stopped_->Exists(kCopy));
    const SalvageReport report = Must(Salvage(options(), into));
    ASSERT_EQ(report.damage.size(), 1U);
    EXPECT_EQ(std::tuple(report.last_kept.version, report.dropped_commits,
                         report.first_dropped.version, report.last_dropped.version),
              std::tuple(kept, 2, first, last));
    EXPECT_EQ(report.dropped_keys, (Keys{"dropped", "kept"}));
  }
  EXPECT_EQ(Salvaged(), prefix);
  EXPECT_TRUE(Files() == before);
}

TEST_F(Damaged, MissingSegmentEndsTheSalvagedHistory) {
  db->Put("kept", "1");
  const Items prefix = Contents();
  Fill(3);
  db->Put("dropped", "1");
  Stop();
  ASSERT_OK(stopped_->Remove(db->path() / "wal" / wal::SegmentName(2)));
  EXPECT_EQ(Must(Salvage(options(), kCopy)).dropped_keys, (Keys{"filler", "dropped"}));
  EXPECT_EQ(Salvaged(), prefix);
}

TEST_F(Damaged, TierIsRebuiltOnlyFromALogThatWasNeverCut) {
  db->Put("x", "q8Zr!k2#Lm");
  ASSERT_OK(db->maintenance().Checkpoint());
  db->Put("y", "2");
  Stop();
  Flip("tier", "q8Zr!k2#Lm");
  EXPECT_ERROR(CheckDirectory(options()), Code::kCorruption, ".sst");
  ASSERT_OK(Salvage(options(), kCopy));
  EXPECT_EQ(Salvaged(), Contents());

  Fill(3);
  ASSERT_OK(db->maintenance().Checkpoint());
  while (db->Figure("log_segments_cut") == 0) std::this_thread::yield();
  Stop();
  ASSERT_OK(stopped_->Remove(db->path() / "tier"));
  EXPECT_ERROR(Salvage(options(), kCopy), Code::kCorruption, "restore a backup");
}

TEST_F(Damaged, SalvageKeepsLeasesAndDelays) {
  constexpr std::chrono::hours kLong(1);
  Operation put = Operation::Put("job", "");
  put.lease = Must(db->Wait(db->database().lessor().Grant(kLong, {&db->loop()}))).id;
  put.delay = kLong;
  ASSERT_OK(db->Apply({.operations = {put}}));
  const OneShot get{.operations = {Operation::Get("job")}};
  const Metadata before = Must(db->Apply(get)).results.at(0).metadata;
  db->Put("lost", "the damaged value");
  db->Put("dropped", "");
  Stop();
  Flip("wal", "the damaged value");
  ASSERT_OK(Salvage(options(), kCopy));

  const auto copy = Must(Database::Open(OptionsFor(kCopy, stopped_.get())));
  EXPECT_EQ(Must(copy->leases().Show(put.lease)).ttl, kLong);
  const Metadata after =
      Must(db->Wait(copy->one_shots().Apply(get, {&db->loop()}))).results.at(0).metadata;
  EXPECT_EQ(std::tuple(after.lease, after.delayed_until),
            std::tuple(put.lease, before.delayed_until));
}

TEST_F(Damaged, DumpEscapesUsersBytesAndGoesOnBehindDamage) {
  const Position skipped = db->Put("skipped", "");
  Operation brief = Operation::Put("line\nbreak", "\xff");
  brief.ttl = std::chrono::seconds(1);
  const Position first =
      Must(db->Apply({.operations = {brief}, .idempotency_id = "id"})).commit.version;
  db->Put("lost", "the damaged value");
  const Position last = db->Delete("gone");
  db->Put("beyond", "");
  Stop();
  const Path file = Flip("wal", "the damaged value");
  Keys lines;
  const DumpOptions dump{skipped, last,
                         [&lines](std::string_view line) { lines.emplace_back(line); }};
  EXPECT_ERROR(DumpLog(*stopped_, db->path(), dump), Code::kCorruption);
  EXPECT_EQ(
      lines,
      (Keys{fmt::format("commit {} at 2023-11-14T22:13:20.001Z", first),
            R"(  put "line\nbreak" "\xff" until 2023-11-14T22:13:21.001Z)", R"(  id "id")",
            fmt::format(
                "damage: could not replay log \"{}\": synced records are damaged at byte 12288",
                file.native()),
            fmt::format("commit {} at 2023-11-14T22:13:20.001Z", last), R"(  del "gone")"}));
}

}  // namespace
}  // namespace baton
