// The real server on a real file system that fills up, fails, stalls or is damaged.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <utility>

#include "base/units.h"
#include "tests/system/files.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

class Disk : public testing::Test {
 protected:
  using Path = std::filesystem::path;

  struct Place {
    Path file;
    std::size_t offset;
  };

  // False if the server refuses. One that is running is killed first.
  [[nodiscard]] bool Start(Strings words = {"--checkpoint-after=256KiB"}) {
    client_.reset();
    words.insert(words.begin(), {ProgramPath("baton-server"), "--data-dir", data_, "--listen",
                                 "127.0.0.1:0", "--wal-segment-size=64KiB", "--watch-history=0"});
    server_.emplace(words,
                    ProcessOptions{.environment = {"LD_PRELOAD=" BATON_FAULTY_DISK,
                                                   "FAULTY_DISK=" + root_.native(),
                                                   "ASAN_OPTIONS=verify_asan_link_order=0"}});
    const std::optional<std::string> address = AwaitListening(*server_);
    if (!address) return false;
    client_.emplace(client::ClientOptions{.address = *address, .connections = 1});
    return true;
  }

  void Stop(int signal) {
    server_->Signal(signal);
    EXPECT_EQ(server_->Wait(), signal == SIGKILL ? -SIGKILL : 0) << server_->err();
  }

  testing::AssertionResult Logged(const std::string& text) const {
    return testing::AssertionResult(server_->err().find(text) != std::string::npos)
           << "looked for " << text << " in:\n"
           << server_->err();
  }

  void ExpectRefusal(const std::string& text) {
    ASSERT_FALSE(Start());
    EXPECT_EQ(server_->Wait(), 1);
    EXPECT_TRUE(Logged(text));
  }

  // faulty_disk.cc lists the faults.
  void Break(const char* fault, const char* paths = "/") const {
    std::filesystem::create_symlink(paths, root_ / fault);
  }
  void Mend(const char* fault) const { std::filesystem::remove(root_ / fault); }

  Status PutNext(std::size_t bytes = 10 * kKiB) {
    const std::string key = Numbered("key/", tried_++);
    const std::string value = key + std::string(bytes, 'v');
    const Result<Commit> commit = client_->Put(key, value);
    if (commit.ok()) acknowledged_.push_back({key, value, commit->version});
    return commit.status();
  }

  void ExpectJustTheAcknowledged() {
    const std::vector<Item> items = Must(client_->Scan({KeyRange::Prefix("key/")}));
    EXPECT_TRUE(items == acknowledged_) << items.size() << " keys of " << acknowledged_.size();
  }

  std::uint64_t Figure(const std::string& name) {
    return Must(client_->admin().GetStatus()).Find(name).value();
  }

  Path LargestTable() const {
    std::map<std::uintmax_t, Path> tables;
    for (const Path& file : std::filesystem::directory_iterator(data_ / "tier")) {
      if (file.extension() == ".sst") tables[std::filesystem::file_size(file)] = file;
    }
    return tables.rbegin()->second;
  }

  void WriteUntil(const std::string& figure, std::uint64_t level) {
    ASSERT_TRUE(Eventually([&] {
      EXPECT_OK(PutNext());
      return HasFailure() || Figure(figure) >= level;
    }));
  }

  // Where some text first is in the files of a part of the data directory.
  Place Find(const char* part, const std::string& text) const {
    for (const Path& file : std::filesystem::directory_iterator(data_ / part)) {
      const std::size_t offset = ReadFile(file).find(text);
      if (offset != std::string::npos) return {file, offset};
    }
    throw std::runtime_error("no file holds " + text);
  }

  static void Overwrite(const Place& place, const std::string& bytes) {
    std::fstream(place.file).seekp(static_cast<std::streamoff>(place.offset)) << bytes;
  }

  static std::size_t PageOf(const Place& place) { return place.offset / kPage * kPage; }

  static constexpr std::size_t kPage = 4 * kKiB;

  const TempDir directory_;
  const Path root_ = std::filesystem::canonical(directory_.path());
  const Path data_ = root_ / "data";
  std::optional<Process> server_;
  std::optional<client::Client> client_;
  std::uint64_t tried_ = 0;
  std::vector<Item> acknowledged_;
};

TEST_F(Disk, FullDiskRefusesWritesServesReadsAndResumes) {
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  Break("full");
  Status refusal;
  ASSERT_TRUE(Eventually([&] { return !(refusal = PutNext(50 * kKiB)).ok(); }));
  EXPECT_ERROR(refusal, Code::kUnavailable, "No space left on device");
  ExpectJustTheAcknowledged();

  // Nor does a restart need room.
  Stop(SIGKILL);
  ASSERT_TRUE(Start({"--checkpoint-interval=50ms"})) << server_->err();
  ExpectJustTheAcknowledged();
  EXPECT_ERROR(PutNext(kMiB), Code::kUnavailable, "No space left on device");
  ASSERT_TRUE(Eventually([this] { return Logged("will try again"); })) << "no checkpoint failed";

  Mend("full");
  ASSERT_TRUE(Eventually([this] { return PutNext(kMiB).ok(); }));
  WriteUntil("checkpoints", 1);
  for (const int signal : {SIGKILL, SIGTERM}) {
    Stop(signal);
    ASSERT_TRUE(Start()) << server_->err();
    ExpectJustTheAcknowledged();
    EXPECT_OK(PutNext());
  }
}

TEST_F(Disk, TierThatFillsUpWhileOpenCatchesUpLater) {
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  Break("full", "/tier/");
  ASSERT_TRUE(Eventually([this] { return !PutNext().ok() || Logged("No space left on device"); }));
  Mend("full");
  WriteUntil("checkpoints", 7);
  Stop(SIGTERM);
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

TEST_F(Disk, ShortWritesAreCompleted) {
  Break("short-writes");
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  EXPECT_OK(PutNext(100 * kKiB));
  Stop(SIGKILL);
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

TEST_F(Disk, FailedSyncStopsTheServerThoughTheNextWouldSucceed) {
  ASSERT_TRUE(Start());
  ASSERT_OK(PutNext());
  Break("fail-sync", ".wal");
  EXPECT_FALSE(client_->Put("in doubt", "").ok());
  EXPECT_EQ(server_->Wait(), 1);
  EXPECT_TRUE(Logged("000000000001.wal\": Input/output error"));
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

TEST_F(Disk, FailedSyncOfTheManifestCostsOnlyThatCheckpoint) {
  ASSERT_TRUE(Start());
  Break("fail-sync", "MANIFEST");
  WriteUntil("checkpoints", 1);
  EXPECT_TRUE(Logged("Input/output error"));
  Stop(SIGKILL);
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

TEST_F(Disk, StalledSyncShowsNobodyAValueThatIsThenTornAndStopsNoRead) {
  ASSERT_TRUE(Start());
  ASSERT_OK(PutNext());
  ASSERT_OK(client_->Put("x", "kept"));
  // Or else the sync that stalls could be the seal's, and the put would never be written.
  Stop(SIGTERM);
  ASSERT_TRUE(Start());
  const Position kept = Must(client_->Get("x"))->version;
  Break("stall-sync", ".wal");
  LaterCommit put;
  client_->PutAsync("x", "lost" + std::string(kPage, '.'), put.callback());
  ASSERT_TRUE(Eventually([this] { return std::filesystem::exists(root_ / "stalled"); }));

  Later<Result<OneShotResult>> condition;
  client_->ApplyAsync({.conditions = {Condition::Value("x", "kept")}}, condition.callback());
  EXPECT_EQ(Shown(client_->Get("x")), "kept");
  EXPECT_EQ(Shown(client_->Begin({.read_only = true}).Get("x")), "kept");
  ExpectJustTheAcknowledged();
  {
    client::Watcher watcher = Must(client_->Watch(
        KeyRange::Only("x"), {.after = kept - 1, .progress = std::chrono::milliseconds(100)}));
    Strings shown;
    for (int marks = 0; marks < 3;) {
      const Changes changes = Must(watcher.Next());
      for (const KeyEvent& event : changes.events) shown.push_back(event.value);
      if (changes.events.empty()) ++marks;
    }
    EXPECT_EQ(shown, Strings{"kept"});
  }
  Stop(SIGKILL);
  EXPECT_ERROR(put.Get(), Code::kOutcomeUnknown);
  EXPECT_ERROR(condition.Get(), Code::kOutcomeUnknown);

  // A power cut that keeps the second page of the flush, and not the first.
  const Place lost = Find("wal", "lost.");
  Overwrite({lost.file, PageOf(lost)}, std::string(kPage, '\0'));
  Mend("stall-sync");
  ASSERT_TRUE(Start()) << server_->err();
  EXPECT_EQ(Shown(client_->Get("x")), "kept");
  ExpectJustTheAcknowledged();
}

// The server learns not to read while such a client's write is being synced.
TEST_F(Disk, StalledSyncStopsNoReadOfAClientThatHasOnlyEverWaitedForItsWrites) {
  ASSERT_TRUE(Start());
  for (int i = 0; i < 40; ++i) ASSERT_OK(PutNext(1));
  Break("stall-sync", ".wal");
  LaterCommit put;
  client_->PutAsync("x", "1", put.callback());
  ASSERT_TRUE(Eventually([this] { return std::filesystem::exists(root_ / "stalled"); }));
  EXPECT_EQ(Shown(client_->Get("x")), kAbsent);
  Mend("stall-sync");
  EXPECT_OK(put.Get());
}

TEST_F(Disk, WritersCannotPassTheMemoryLimitWhileAMeasurementStalls) {
  constexpr std::size_t kValueBytes = 256 * kKiB;
  constexpr std::size_t kValuesMax = 64 * kMiB / kValueBytes;
  // With a log, the writes might not get that far during the stall.
  ASSERT_TRUE(Start({"--max-memory=64MiB", "--durability=none"})) << server_->err();
  ASSERT_OK(client_->Ping());  // The thread that stalls also accepts connections.
  Break("stall-gauge");
  ASSERT_TRUE(Eventually([this] { return !std::filesystem::is_symlink(root_ / "stall-gauge"); }));
  Status status;
  while (status.ok() && acknowledged_.size() < kValuesMax) status = PutNext(kValueBytes);
  EXPECT_ERROR(status, Code::kOutOfMemory, "limit of 64MiB");
}

TEST_F(Disk, SyncAnswersOnlyTheWritesOfAStreamThatItCovers) {
  ASSERT_TRUE(Start());
  const auto sync_waits = [this] {
    const auto kinds = Must(client_->admin().Waits());
    return std::ranges::find(kinds, "sync", &client::WaitTotals::kind)->waits;
  };
  Break("stall-sync", "000000000001.wal");
  LaterCommit first;
  client_->PutAsync("first", "1", first.callback());
  ASSERT_TRUE(Eventually([this] { return std::filesystem::exists(root_ / "stalled"); }));
  std::vector<LaterCommit> rest(400);  // They end in the second segment.
  for (LaterCommit& put : rest) client_->PutAsync("x", std::string(200, 'v'), put.callback());
  EXPECT_EQ(Shown(client_->Get("x")), kAbsent);  // It follows them on the stream.
  EXPECT_FALSE(first.ready());

  Break("next-stall", "000000000002.wal");
  std::filesystem::rename(root_ / "next-stall", root_ / "stall-sync");
  Position previous = Must(first.Get()).version;
  EXPECT_EQ(Shown(client_->Get("first")), "1");
  EXPECT_FALSE(rest.back().ready());

  Mend("stall-sync");
  for (const LaterCommit& put : rest) {
    const Position version = Must(put.Get()).version;
    EXPECT_GT(version, std::exchange(previous, version));
  }
  EXPECT_GE(sync_waits(), 1 + rest.size());  // Those that shared a wait count too.
}

TEST_F(Disk, LargestTransactionBehindAStalledSyncStopsNoRead) {
  ASSERT_TRUE(Start({"--wal-segment-size=4MiB"}));
  ASSERT_OK(PutNext());
  client::Transaction largest = client_->Begin();
  for (int i = 0; i < 32; ++i) {
    const std::string key = Numbered("large/", i);
    ASSERT_OK(largest.Write(Operation::Put(key, std::string(2 * kMiB - key.size(), 'v'))));
  }
  Break("stall-sync", ".wal");
  LaterCommit commit;
  largest.CommitAsync(commit.callback());
  ASSERT_TRUE(Eventually([this] {
    ExpectJustTheAcknowledged();
    return Must(client_->admin().GetStatus()).Find("keys") == 33U;  // Installed, and not durable.
  }));
  ExpectJustTheAcknowledged();
  EXPECT_FALSE(commit.ready());

  Mend("stall-sync");
  ASSERT_OK(commit.Get());
  Stop(SIGKILL);
  ASSERT_TRUE(Start()) << server_->err();
  EXPECT_EQ(Must(client_->Count(KeyRange::Prefix("large/"))).count, 32U);
}

TEST_F(Disk, DamagedLogIsRefusedByFileAndOffset) {
  ASSERT_TRUE(Start());
  for (const char* value : {"first", "second", "third"}) ASSERT_OK(client_->Put("x", value));
  Stop(SIGKILL);
  const Place second = Find("wal", "second");
  Overwrite(second, "S");
  ExpectRefusal(fmt::format("{}\": synced records are damaged at byte {}", second.file.native(),
                            PageOf(second)));
  Overwrite(second, "s");
  ASSERT_TRUE(Start()) << "the refusal did harm: " << server_->err();
  EXPECT_EQ(Shown(client_->Get("x")), "third");
}

TEST_F(Disk, OlderSegmentCutAtARecordsEndIsRefused) {
  ASSERT_TRUE(Start({"--checkpoint-after=1GiB"}));
  for (int i = 0; i < 40; ++i) ASSERT_OK(PutNext(10));
  Stop(SIGTERM);
  const Place fifth = Find("wal", acknowledged_[4].key);
  std::filesystem::resize_file(fifth.file, PageOf(fifth));
  ExpectRefusal(
      fmt::format("{}\": the file is cut short at byte {}", fifth.file.native(), PageOf(fifth)));
}

TEST_F(Disk, DamagedTierIsRefusedByFile) {
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  Stop(SIGTERM);
  const Path largest = LargestTable();
  Overwrite({largest, 20}, "damage");
  ExpectRefusal(largest);
}

TEST_F(Disk, TierThatIsDamagedWhileServingIsFoundUnaskedOrAtTheStop) {
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  Overwrite({LargestTable(), 20}, "damage");
  ASSERT_TRUE(Eventually([this] { return Logged("the new tier is in place"); }));
  EXPECT_EQ(Figure("damaged_files"), 1U);
  Stop(SIGKILL);
  ASSERT_TRUE(Start()) << server_->err();

  Overwrite({LargestTable(), 20}, "damage");
  Stop(SIGTERM);
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

TEST_F(Disk, DirectoryThatIsRemovedStopsWritesAndLeavesABackup) {
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  // The removal fails if the server renames or makes a file under it.
  ASSERT_TRUE(Eventually([this] {
    std::error_code error;
    std::filesystem::remove_all(data_, error);
    return !error;
  }));
  ASSERT_TRUE(
      Eventually([this] { return !client_->Put("in doubt", std::string(kPage, 'v')).ok(); }));
  ASSERT_TRUE(Eventually([this] { return Logged("take a backup"); }));
  EXPECT_EQ(Figure("storage_lost"), 1U);
  EXPECT_ERROR(PutNext(), Code::kUnavailable, "removed");
  ExpectJustTheAcknowledged();

  // Through a pipe, which cannot be read twice or out of order.
  const std::string backup = root_ / "backup";
  Process rescue({"/bin/sh", "-ec",
                  R"("$0" --address "$2" backup "$3"
                     cat "$3" | "$1" restore --backup /dev/stdin --data-dir "$4")",
                  ProgramPath("baton"), ProgramPath("baton-server"), *AwaitListening(*server_),
                  backup, root_ / "restored"});
  ASSERT_EQ(rescue.Wait(), 0) << rescue.err();
  Stop(SIGTERM);
  std::filesystem::rename(root_ / "restored", data_);
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

// Under NFS, that is the only lock of the first server that a second on another host can see.
TEST_F(Disk, LockOnTheFormatFileAloneKeepsAServerOut) {
  ASSERT_TRUE(Start());
  const int format = open((data_ / "FORMAT").c_str(), O_RDWR | O_CLOEXEC);
  EXPECT_NE(flock(format, LOCK_EX | LOCK_NB), 0);
  Stop(SIGTERM);
  ASSERT_EQ(flock(format, LOCK_EX | LOCK_NB), 0);
  ExpectRefusal("in use by another server");
  close(format);
}

TEST_F(Disk, FullDiskThatCopiesOnWriteLetsTheServerRunStopAndStart) {
  ASSERT_TRUE(Start());
  WriteUntil("checkpoints", 1);
  Break("copying");
  LaterCommit caught;
  client_->PutAsync("caught", "", caught.callback());
  ASSERT_TRUE(Eventually([this] { return Logged("no room in the log"); }));
  for (const int signal : {SIGTERM, SIGKILL}) {
    EXPECT_EQ(Figure("disk_full"), 1U);
    EXPECT_ERROR(PutNext(), Code::kUnavailable, "No space left on device");
    ExpectJustTheAcknowledged();
    Stop(signal);
    ASSERT_TRUE(Start()) << server_->err();
  }
  EXPECT_FALSE(caught.Get().ok());

  Mend("copying");
  ASSERT_TRUE(Eventually([this] { return PutNext().ok(); }));
  Stop(SIGKILL);
  ASSERT_TRUE(Start()) << server_->err();
  ExpectJustTheAcknowledged();
}

TEST_F(Disk, StepOfTheWallClockEndsNoIdAndNoLifetime) {
  ASSERT_TRUE(Start());
  ASSERT_OK(client_->Add("balance", 100, {.idempotency_id = "pay"}));
  ASSERT_OK(client_->Put("session", "", {.ttl = std::chrono::hours(1)}));
  const auto expect_both = [this](std::uint64_t steps) {
    ASSERT_TRUE(Eventually([&] { return Figure("clock_steps") == steps; }));
    EXPECT_TRUE(Must(client_->Add("balance", 100, {.idempotency_id = "pay"})).commit.replayed);
    EXPECT_GT(Must(client_->Get("session")).value().lifetime.left, std::chrono::minutes(50));
  };
  Break("clock", "172800");
  expect_both(1);
  Mend("clock");
  expect_both(2);
  EXPECT_TRUE(Eventually([this] { return Logged("the wall clock was set back by"); }));
}

}  // namespace
}  // namespace baton
