// A directory of format 1, as the released server wrote it, becomes one of format 2.

#include <algorithm>
#include <filesystem>
#include <random>

#include "tests/ops/ops_test.h"
#include "tests/support/seed.h"

namespace baton {
namespace {

class Upgrade : public OpsTest {
 protected:
  void CopyReleasedDirectory() const {
    const Path source = BATON_TESTS_DIR "/formats/1/data";
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source)) {
      if (!entry.is_regular_file()) continue;
      const Path target = kCopy / entry.path().lexically_relative(source);
      ASSERT_OK(db->disk().CreateDirectory(target.parent_path()));
      WriteFile(target, Must(FileSystem::Posix().Read(entry.path())));
    }
  }

  Position Add(Database& database) const {
    const OneShot add{.operations = {Operation::Add("counter", 1)}};
    const Caller caller{.executor = &db->loop(), .writer = "new"};
    return Must(db->Wait(database.one_shots().Apply(add, caller))).commit.version;
  }

  std::optional<Entry> At(Database& database, const std::string& key, Position version) const {
    return Must(db->Wait(database.history().Get(key, When::Version(version), {&db->loop()})));
  }
};

TEST_F(Upgrade, SurvivesAPowerCutAtEveryStep) {
  CopyReleasedDirectory();
  const Items released = ContentsOfCopy();
  const Item& counter = *std::ranges::find(released, "counter", &Item::key);

  std::mt19937_64 random(TestSeed());
  std::vector<std::unique_ptr<FakeDisk>> cuts;
  const std::unique_ptr<FakeDisk> disk = db->disk().AfterPowerCut();
  disk->Intercept([&](const FakeDisk::Io& /*io*/) {
    cuts.push_back(disk->AfterPowerCut([&random] { return random() % 2 == 0; }));
    return true;
  });
  {
    const std::unique_ptr<Database> database = Must(Database::Open(OptionsFor(kCopy, disk.get())));
    Add(*database);
    ASSERT_OK(database->maintenance().Checkpoint());
  }
  disk->Intercept({});
  cuts.push_back(disk->AfterPowerCut());
  ASSERT_GT(cuts.size(), 20U);

  for (const std::unique_ptr<FakeDisk>& cut : cuts) {
    const std::unique_ptr<Database> database = Must(Database::Open(OptionsFor(kCopy, cut.get())));
    const Position added = Add(*database);
    ASSERT_OK(database->maintenance().Checkpoint());
    Items found = ContentsOf(*database);
    Item& now = *std::ranges::find(found, "counter", &Item::key);
    EXPECT_EQ(now.version, added);
    EXPECT_EQ(now.metadata.created, counter.version);
    EXPECT_EQ(now.value, std::to_string(4 + now.metadata.writes));
    now = counter;
    EXPECT_TRUE(found == released);

    // The history starts with the log that the old server's tier lacked.
    const Position floor = database->history().floor();
    EXPECT_EQ(At(*database, "counter", floor), (Entry{"5", counter.version}));
    EXPECT_TRUE(At(*database, "deleted", floor));
    EXPECT_FALSE(At(*database, "deleted", added - 1));
  }
}

}  // namespace
}  // namespace baton
