// Starting, refusing to start, and stopping.

#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "base/units.h"
#include "tests/system/loopback.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

namespace fs = std::filesystem;
using client::Transaction;

// Whether a server exits with code 1 and a message that contains `text`.
testing::AssertionResult RefusesToStart(const fs::path& data_dir, const std::string& text,
                                        const std::string& listen = "127.0.0.1:0",
                                        const ProcessOptions& options = {}) {
  Process server({ProgramPath("baton-server"), "--data-dir", data_dir, "--listen", listen},
                 options);
  if (!AwaitListening(server) && server.Wait() == 1 &&
      server.err().find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "expected a refusal with " << text << ":\n" << server.err();
}

class Lifecycle : public SystemTest {
 protected:
  Lifecycle()
      : SystemTest({"--wal-segment-size", "64KiB", "--checkpoint-after", "256KiB",
                    "--watch-history", "0"}) {}

  TempDir other_;
};

TEST_F(Lifecycle, BusyPortIsRefused) {
  EXPECT_TRUE(RefusesToStart(other_.path(), server_.address(), server_.address()));
  EXPECT_OK(client_.Ping());
}

// Otherwise a test that runs beside this one could be given the port before the restart.
TEST_F(Lifecycle, TestKeepsItsPortWhileItsServerIsDown) {
  server_.Kill();  // It has had no connection, which would hold the port for a while by itself.
  const int rival = NewSocket();
  EXPECT_FALSE(Bind(rival, server_.address()));
  EXPECT_EQ(errno, EADDRINUSE);
  close(rival);
  StartServer();
  EXPECT_OK(client_.Ping());
}

TEST_F(Lifecycle, DirectoryInUseIsRefused) {
  Given({{"k", "v"}});
  EXPECT_TRUE(RefusesToStart(server_.data_dir(), server_.data_dir()));
  server_.Stop();
  StartServer();
  EXPECT_EQ(ValueOf("k"), "v");
}

TEST_F(Lifecycle, ForeignDirectoryIsRefusedAndLeftAlone) {
  std::ofstream(other_.path() / "thesis.tex") << "mine";
  EXPECT_TRUE(RefusesToStart(other_.path(), other_.path()));
  EXPECT_EQ(std::distance(fs::directory_iterator(other_.path()), {}), 1);
  EXPECT_TRUE(RefusesToStart(other_.path() / "thesis.tex", "thesis.tex"));
}

TEST_F(Lifecycle, UnwritableDirectoryIsRefused) {
  fs::permissions(other_.path(), fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_TRUE(RefusesToStart(other_.path(), "denied", "127.0.0.1:0", {.unprivileged = true}));
  fs::permissions(other_.path(), fs::perms::owner_all);
}

TEST_F(Lifecycle, LostTierIsRefusedOnceTheLogWasCut) {
  int keys = 0;
  ASSERT_TRUE(Eventually([&] {
    Given({{Numbered("k", keys++), std::string(8 * kKiB, 'v')}});
    return Figure("log_segments_cut") > 0;
  }));
  server_.Kill();
  const fs::path tier = server_.data_dir() / "tier";
  fs::rename(tier, other_.path() / "tier");
  EXPECT_TRUE(RefusesToStart(server_.data_dir(), "tier"));

  // The refusal harmed nothing: with the tier back, all is there.
  fs::remove_all(tier);
  fs::rename(other_.path() / "tier", tier);
  StartServer();
  EXPECT_EQ(Must(client_.Count({})).count, keys);
}

TEST_F(Lifecycle, SigtermEndsOpenTransactionsAndWaiters) {
  Given({{"k", "kept"}});
  Transaction holder = Holding("k");
  ASSERT_OK(holder.Write(Operation::Put("k", "uncommitted")));
  Transaction waiter = client_.Begin({.lock_timeout = kForever});
  LaterRead read;
  waiter.GetAsync("k", read.callback(), Locking::kWait);
  AwaitLockWaiters(1);
  Transaction worker = client_.Begin();
  Later<Result<std::vector<Item>>> jobs;
  worker.ScanAsync(
      {.range = KeyRange::Prefix("job/"), .locking = Locking::kSkipLocked, .wait = kForever},
      jobs.callback());
  ASSERT_OK(client_.Ping());

  server_.Stop();
  EXPECT_FALSE(jobs.Get().ok());
  read.Get();  // Failed, or granted as the holder went; either way it is answered.
  StartServer();
  EXPECT_FALSE(holder.Commit().ok());
  EXPECT_FALSE(waiter.Commit().ok());
  EXPECT_EQ(ValueOf("k"), "kept");
}

TEST_F(Lifecycle, SettingsComeFromTheEnvironmentToo) {
  Process server({ProgramPath("baton-server"), "--listen", "127.0.0.1:0"},
                 {.environment = {"BATON_DATA_DIR=" + other_.path().string()}});
  ASSERT_TRUE(AwaitListening(server)) << server.err();
  EXPECT_TRUE(fs::exists(other_.path() / "wal"));
}

}  // namespace
}  // namespace baton
