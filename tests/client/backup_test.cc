// Backups through the library, and what a restored server tells old watches.

#include <filesystem>
#include <fstream>

#include "base/units.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

class Backups : public SystemTest {
 protected:
  static constexpr int kKeys = 6;

  Backups() {
    for (int i = 0; i < kKeys; ++i) {
      EXPECT_OK(client_.Put(Numbered("k", i), std::string(kMiB, 'v')));
    }
  }

  // Calls `meanwhile` after each chunk.
  BackupProgress Take(const std::function<void()>& meanwhile = [] {}) {
    std::ofstream out(file_, std::ios::binary);
    BackupProgress last;
    return Must(client_.admin().Backup([&](std::string_view data, const BackupProgress& progress) {
      EXPECT_EQ(progress.bytes, last.bytes + data.size());
      EXPECT_GE(progress.keys, last.keys);
      last = progress;
      out << data;
      meanwhile();
      return Status();
    }));
  }

  void Restore() {
    server_.Kill();
    std::filesystem::remove_all(server_.data_dir());
    Process restore({ProgramPath("baton-server"), "restore", "--backup", file_, "--data-dir",
                     server_.data_dir()});
    ASSERT_EQ(restore.Wait(), 0) << restore.err();
    StartServer();
  }

  TempDir dir_;
  const std::string file_ = dir_.path() / "backup";
};

TEST_F(Backups, HoldsOneVersionWhileWritersGoOn) {
  const std::vector<Item> before = Must(client_.Scan({}));
  const BackupProgress backup = Take([this] {
    Given({{Numbered("k", kKeys - 1), "later"}, {"z", ""}});
  });
  EXPECT_EQ(backup.keys, kKeys);
  EXPECT_EQ(backup.bytes, std::filesystem::file_size(file_));
  EXPECT_GE(backup.version, before.back().version);
  Restore();
  EXPECT_TRUE(Must(client_.Scan({})) == before);
}

TEST_F(Backups, StopOrAFailingSinkEndsIt) {
  std::stop_source stop;
  int chunks = 0;
  const BackupSink stopping = [&](std::string_view, const BackupProgress&) {
    ++chunks;
    stop.request_stop();
    return Status();
  };
  EXPECT_ERROR(client_.admin().Backup(stopping, {.stop = stop.get_token()}), Code::kAborted);
  const BackupSink full = [&](std::string_view, const BackupProgress&) {
    ++chunks;
    return Status(Code::kIoError, "the disk is full");
  };
  EXPECT_ERROR(client_.admin().Backup(full), Code::kIoError, "full");
  EXPECT_EQ(chunks, 2);
  EXPECT_TRUE(Eventually([this] { return Figure("snapshots") == 0; }));
}

TEST_F(Backups, WatchFromBeyondTheRestoredVersionFindsItsHistoryGone) {
  Take();
  Watcher open = Must(client_.Watch({}));
  const Position lost = Must(client_.Put("lost", "v")).version;
  while (open.version() < lost) ASSERT_OK(open.Next());

  Restore();
  EXPECT_ERROR(client_.Watch({}, {.after = lost}), Code::kHistoryGone);
  Position passed = 0;
  while (passed <= lost) passed = Must(client_.Put("new", std::string(kKiB, 'v'))).version;
  EXPECT_ERROR(client_.Watch({}, {.after = lost}), Code::kHistoryGone);

  Result<Changes> resumed = open.Next();
  while (resumed.ok() && resumed->events.empty()) resumed = open.Next();  // The old server's marks.
  EXPECT_ERROR(resumed, Code::kHistoryGone);
  EXPECT_OK(client_.Watch({}, {.after = passed}));
}

}  // namespace
}  // namespace baton::client
