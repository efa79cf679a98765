// Nothing that a peer sends, or a member's disk holds, crashes it.

#include "base/coding.h"
#include "replication/snapshot_files.h"
#include "tests/simulation/images.h"
#include "tests/simulation/scenario.h"
#include "tests/support/seed.h"

namespace baton::simulation {
namespace {

using replication::SnapshotReceiver;
using wal::LogEntry;

class BadBytes : public Scenario {
 protected:
  BadBytes() {
    for (const char* value : {"1", "2", "last"}) Put(leader_, value);
    RunFor(500);  // Until the logs are sealed.
  }

  void FlipABit(std::string& bytes, std::size_t within) {
    const std::int64_t at = dice_.Below(static_cast<std::int64_t>(std::min(within, bytes.size())));
    bytes[at] = static_cast<char>(bytes[at] ^ (1 << dice_.Below(8)));
  }

  Dice dice_{TestSeed()};
  Machine& leader_ = AwaitLeader();
  Machine& follower_ = AnyBut(leader_);
};

TEST_F(BadBytes, GarbledEntryIsRefusedOrCanBeApplied) {
  ASSERT_OK(Wait(DatabaseOf(leader_).one_shots().Apply(
      {.operations = {Operation::Add("sum", 1), Operation::Delete("key")}, .idempotency_id = "id"},
      {&loop_})));
  const wal::ReplicatedLog& log = DatabaseOf(leader_).replica()->log;
  const wal::LogIndex last = log.CopyIndex().last().index;
  const LogEntry sound = Must(log.Read(last, last)).front();

  // A database apart, since what it takes makes it differ from the cluster's.
  FakeClock clock;
  const std::unique_ptr<FakeDisk> disk = follower_.disk().AfterKill();
  const std::unique_ptr<Database> database = Must(Database::Open(OptionsOn(*disk, clock)));
  Position start = database->durable();
  int refused = 0;
  const int rounds = TestRounds(3000);
  for (int i = 0; i < rounds; ++i) {
    std::string bytes(sound.bytes());
    for (auto flips = 1 + dice_.Below(3); flips > 0; --flips) FlipABit(bytes, bytes.size());
    const LogEntry garbled{sound.term, sound.kind, replication::Payload(bytes)};
    if (FollowerApplier::Check(garbled).ok()) {
      (void)database->replica()->applier.Apply(garbled, start);
      start += garbled.length();
    } else {
      ++refused;
    }
  }
  EXPECT_GT(refused, rounds / 10);
  EXPECT_LT(refused, rounds);
}

TEST_F(BadBytes, SnapshotWritesOnlyWhereItShould) {
  const std::shared_ptr<Process> process = follower_.process();
  for (const char* name :
       {"../x", "/x", "tier/../FORMAT", "wal/x", "tier", "tier/a/b", "CLUSTER", ""}) {
    std::string chunk;
    PutString(chunk, name);
    const auto receiver =
        Must(SnapshotReceiver::Open(*process->database->replica(), *process->node));
    EXPECT_ERROR(receiver->Add(chunk + "bytes"), Code::kInvalidArgument) << name;
  }
}

TEST_F(BadBytes, FlippedBitInAMembersLogOrVoteGivesTheRightDataOrARefusal) {
  std::vector<Path> files;
  for (const auto& [path, size] : follower_.disk().FileSizes()) {
    if (path.filename() == "CLUSTER" || path.extension() == ".wal") files.push_back(path);
  }
  const wal::LogIndex last = DatabaseOf(follower_).replica()->log.CopyIndex().last().index;
  int refused = 0;
  for (int i = 0; i < TestRounds(60); ++i) {
    FakeClock clock;
    const std::unique_ptr<FakeDisk> disk = follower_.disk().AfterKill();
    const Path& file = files[dice_.Below(std::ssize(files))];
    // The rest of each block is padding.
    const std::size_t block = 4 * kKiB * dice_.Below(file.filename() == "CLUSTER" ? 2 : 6);
    disk->Damage(file, [&](std::string& bytes) {
      if (block >= bytes.size()) return;
      std::string start = bytes.substr(block, 64);
      FlipABit(start, start.size());
      bytes.replace(block, start.size(), start);
    });
    const auto database = Database::Open(OptionsOn(*disk, clock));
    if (database.ok()) {
      const Replica& replica = *(*database)->replica();
      EXPECT_EQ(replica.applied + replica.in_doubt.size(), last);
      // Without its seal, it has the last entry but does not know that it has committed.
      EXPECT_EQ(Must(Wait(ScanOnce(**database, {.stale = true}, loop_))).items.at(0).value,
                replica.in_doubt.empty() ? "last" : "2");
    } else {
      EXPECT_ERROR(database, Code::kCorruption, file.filename().native());
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace baton::simulation
