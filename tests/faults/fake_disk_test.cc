// The sweeps are only as hard as their disk, so this pins down what it does.

#include "tests/support/fake_disk.h"

#include <set>

#include "tests/support/assertions.h"

namespace baton::faults {
namespace {

using States = std::set<std::string>;

std::string Pages(std::string_view letters) {
  std::string bytes;
  for (const char letter : letters) bytes.append(kBlockBytes, letter);
  return bytes;
}

class FakeDiskTest : public testing::Test {
 protected:
  std::unique_ptr<File> Durable(const Path& path, std::string_view letters) {
    std::unique_ptr<File> file = Must(disk_.Create(path, FileSystem::Access::kBytes));
    EXPECT_OK(file->WriteAt(0, Pages(letters)));
    EXPECT_OK(file->Sync());
    EXPECT_OK(disk_.SyncDirectory("/"));
    return file;
  }

  // All that a power cut can leave, as each file's name and a letter for each of its pages.
  static States AfterAnyPowerCut(const FakeDisk& disk) {
    States states;
    for (unsigned luck = 0; luck < 64; ++luck) {
      const auto after =
          disk.AfterPowerCut([luck, bit = 0]() mutable { return luck >> bit++ & 1; });
      std::string state;
      for (const auto& [path, size] : after->FileSizes()) {
        state += path.native() + "=";
        const std::string bytes = Must(after->Read(path));
        for (std::size_t at = 0; at < size; at += kBlockBytes) state += std::max(bytes[at], '0');
      }
      states.insert(state);
    }
    return states;
  }

  FakeDisk disk_;
};

TEST_F(FakeDiskTest, PowerCutKeepsAnyPagesAndAnySizeEvenAfterAKill) {
  ASSERT_OK(Durable("/f", "a")->WriteAt(0, Pages("xyz")));
  const std::unique_ptr<FakeDisk> killed = disk_.AfterKill();
  EXPECT_EQ(Must(killed->Read("/f")), Pages("xyz"));
  EXPECT_EQ(AfterAnyPowerCut(*killed),
            (States{"/f=a", "/f=a00", "/f=a0z", "/f=ay", "/f=ay0", "/f=ayz",  //
                    "/f=x", "/f=x00", "/f=x0z", "/f=xy", "/f=xy0", "/f=xyz"}));
}

TEST_F(FakeDiskTest, PowerCutKeepsAnyChangesToADirectory) {
  Durable("/a", "a");
  ASSERT_OK(disk_.Rename("/a", "/b"));
  ASSERT_OK(Must(disk_.Create("/c", FileSystem::Access::kBytes))->Sync());
  EXPECT_EQ(AfterAnyPowerCut(disk_), (States{"/a=a", "/a=a/c=", "/b=a", "/b=a/c="}));
  ASSERT_OK(disk_.SyncDirectory("/"));
  EXPECT_EQ(AfterAnyPowerCut(disk_), States{"/b=a/c="});
}

TEST_F(FakeDiskTest, RocksDbFilesGetTheirNamesWithASyncAndGrowInOrder) {
  const auto file = Must(disk_.OpenForRocksDb("/f", true));
  ASSERT_OK(file->Sync());
  ASSERT_OK(file->WriteAt(0, Pages("ab")));
  EXPECT_EQ(AfterAnyPowerCut(disk_), (States{"/f=", "/f=a", "/f=ab"}));
}

TEST_F(FakeDiskTest, FailedSyncLeavesPagesReadableThatNoLaterSyncWrites) {
  const std::unique_ptr<File> file = Durable("/f", "a");
  ASSERT_OK(file->WriteAt(0, Pages("x")));
  disk_.Intercept([](const FakeDisk::Io&) { return false; });
  EXPECT_ERROR(file->Sync(), Code::kIoError, "Input/output error");
  disk_.Intercept({});
  ASSERT_OK(file->Sync());
  EXPECT_EQ(AfterAnyPowerCut(disk_), States{"/f=a"});
  EXPECT_EQ(Must(disk_.ReadAt("/f", 0, 1)), "x");
  EXPECT_EQ(Must(disk_.Read("/f")), Pages("a"));
}

TEST_F(FakeDiskTest, FullDiskTakesWhatFitsAndAllowsOverwrites) {
  Durable("/other", "o");
  const std::unique_ptr<File> file = Durable("/f", "a");
  disk_.SetCapacity(3 * kBlockBytes);
  EXPECT_ERROR(file->WriteAt(0, Pages("xyz")), Code::kIoError, "No space left");
  EXPECT_EQ(Must(disk_.Read("/f")), Pages("xy"));
  EXPECT_OK(file->WriteAt(0, Pages("ab")));
  ASSERT_OK(disk_.Remove("/other"));
  EXPECT_OK(file->WriteAt(0, Pages("xyz")));
}

}  // namespace
}  // namespace baton::faults
