#include "ops/inspect.h"
#include "tests/ops/ops_test.h"
#include "txn/watch/watch.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using Backups = OpsTest;

TEST_F(Backups, HoldOneSnapshotWhileWritersAndThePrunerGoOn) {
  for (int i = 0; i < 300; ++i) db->Put(std::to_string(i), std::string(4000, 'v'));
  Operation brief = Operation::Put(std::string("\0\xff", 2), "");
  brief.ttl = 1h;
  ASSERT_OK(db->Apply({.operations = {brief}}));
  const Items before = Contents();
  int chunks = 0;
  TakeBackup([&] {
    db->Delete(std::to_string(99 - chunks));
    db->Put("98", "changed");
    db->Put("new" + std::to_string(chunks++), "");
    db->maintenance().Sweep();
  });
  EXPECT_GT(chunks, 2);
  EXPECT_EQ(Must(Restored({kBackup})), before);
  EXPECT_EQ(Must(CheckBackup(db->disk(), kBackup, {})).keys, before.size());
}

TEST_F(Backups, RememberIdempotencyIds) {
  const OneShot once{.operations = {Operation::Add("n", 1)}, .idempotency_id = "id"};
  const Position first = Must(db->Apply(once)).commit.version;
  TakeBackup();
  ASSERT_OK(Restored({kBackup}));
  const auto copy = Must(Database::Open(OptionsFor(kCopy)));
  const baton::Commit repeat = Must(db->Wait(copy->one_shots().Apply(once, {&db->loop()}))).commit;
  EXPECT_TRUE(repeat.replayed);
  EXPECT_EQ(repeat.version, first);
}

TEST_F(Backups, KeyWhoseLeaseEndsMeanwhileIsRestoredWithOneOfAMinute) {
  for (int i = 0; i < 300; ++i) db->Put(std::to_string(i), std::string(4000, 'v'));
  Lessor& lessor = db->database().lessor();
  Operation put = Operation::Put("held", "");
  put.lease = Must(db->Wait(lessor.Grant(1h, {&db->loop()}))).id;
  ASSERT_OK(db->Apply({.operations = {put}}));
  TakeBackup([&] { (void)db->Wait(lessor.Revoke(put.lease, {&db->loop()})); });
  ASSERT_OK(Restored({kBackup}));
  const auto copy = Must(Database::Open(OptionsFor(kCopy)));
  const LeaseInfo lease = Must(copy->leases().Show(put.lease));
  EXPECT_EQ(lease.ttl, 1min);
  EXPECT_EQ(lease.keys, Keys{"held"});
}

TEST_F(Backups, RestoredHistoryNeverMeetsTheLostOne) {
  db->clock().Advance(std::chrono::years(2));
  TakeBackup();
  for (int restarts = 0; restarts < 3; ++restarts) ASSERT_OK(db->Restart());
  const Position lost = db->Put("x", "lost");
  ASSERT_OK(Restored({kBackup}));
  const auto copy = Must(Database::Open(OptionsFor(kCopy)));
  const OneShot put{.operations = {Operation::Put("x", "new")}};
  EXPECT_GT(Must(db->Wait(copy->one_shots().Apply(put, {&db->loop()}))).commit.version, lost);
  const auto watch = copy->OpenWatch({{}, lost}, db->loop());
  EXPECT_ERROR(db->Wait(watch->Next()), Code::kHistoryGone);
}

TEST_F(Backups, EveryCutAndEveryFlippedByteIsRefusedAndNothingIsServed) {
  db->Put("a", "1");
  db->Put("b", "2");
  TakeBackup();
  const std::string whole = Must(db->disk().Read(kBackup));
  std::vector<std::string> bad = {whole + '\0', whole + whole};
  for (std::size_t i = 0; i < whole.size(); ++i) {
    bad.push_back(whole.substr(0, i));
    bad.emplace_back(whole)[i] ^= 0x10;
  }
  for (const std::string& bytes : bad) {
    WriteFile("/bad", bytes);
    ASSERT_TRUE(HasCode(Restore({"/bad"}, OptionsFor(kCopy)), Code::kCorruption, "\"/bad\""));
    EXPECT_ERROR(CheckBackup(db->disk(), "/bad", {}), Code::kCorruption, "at byte");
  }
  EXPECT_ERROR(Database::Open(OptionsFor(kCopy)), Code::kInvalidArgument, "did not finish");
  ASSERT_OK(Restore({kBackup}, OptionsFor(kCopy)));
  EXPECT_EQ(ContentsOfCopy(), Contents());
}

TEST_F(Backups, RestoreNeverOverwrites) {
  db->Put("x", "1");
  TakeBackup();
  ASSERT_OK(Restored({kBackup}));
  EXPECT_ERROR(Restore({kBackup}, OptionsFor(kCopy)), Code::kInvalidArgument, "is not empty");
  EXPECT_EQ(ContentsOfCopy(), Contents());
}

TEST_F(Backups, PowerCutAtAnyIoOfARestoreLeavesAllOrNothingToServe) {
  db->Put("x", "1");
  TakeBackup();
  const Items expected = Contents();
  const std::unique_ptr<FakeDisk> disk = db->disk().AfterKill();
  std::vector<std::unique_ptr<FakeDisk>> cuts;
  disk->Intercept([&](const FakeDisk::Io&) {
    for (const bool lucky : {false, true}) {
      cuts.push_back(disk->AfterPowerCut([lucky] { return lucky; }));
    }
    return true;
  });
  ASSERT_OK(Restore({kBackup}, OptionsFor(kCopy, disk.get())));
  ASSERT_GT(cuts.size(), 40U);
  for (const std::unique_ptr<FakeDisk>& cut : cuts) {
    const Status again = StatusOf(Restore({kBackup}, OptionsFor(kCopy, cut->AfterKill().get())));
    const auto names = cut->List(kCopy);
    if (!names.ok() || names->empty()) continue;
    const auto copy = Database::Open(OptionsFor(kCopy, cut.get()));
    EXPECT_NE(copy.ok(), again.ok()) << again.ToString();
    if (copy.ok()) {
      EXPECT_EQ(ContentsOf(**copy), expected);
    }
  }
}

TEST_F(Backups, CanBeTakenOfAFullDisk) {
  db->Put("x", "while there is room");
  db->disk().SetFull(true);
  while (db->Apply({.operations = {Operation::Put("x", std::string(kKiB, 'v'))}}).ok()) {
  }
  Backup backup(db->database(), db->loop());
  EXPECT_EQ(Must(db->Wait(backup.Next())).keys, 1U);
  db->disk().SetFull(false);
}

}  // namespace
}  // namespace baton
