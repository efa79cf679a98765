#include <map>
#include <random>
#include <thread>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

class Durability : public EngineTest {
 protected:
  void Use(wal::Durability durability) {
    Reconfigure([durability](DatabaseOptions& options) { options.log.durability = durability; });
  }
};

TEST_F(Durability, AsyncAnswersBeforeTheSyncAndACrashLosesOnlyWhatFollowsIt) {
  Use(wal::Durability::kAsync);
  const Position kept = db->Put("x", "kept");
  while (db->Figure("synced_position") < kept) std::this_thread::yield();
  db->disk().StallSyncs();
  const Position lost = db->Put("x", "lost");
  EXPECT_EQ(db->Get("x"), "lost");
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_EQ(db->Get("x"), "kept");
  EXPECT_GT(db->Put("x", "again"), lost);
  ASSERT_OK(db->Restart());
  EXPECT_EQ(db->Get("x"), "again");
}

TEST_F(Durability, AsyncWritersWaitOnceARingsWorthIsUnsynced) {
  Use(wal::Durability::kAsync);
  db->disk().StallSyncs();
  db->Put("x", std::string(257 * kKiB, 'v'));
  auto next = db->StartApply({.operations = {Operation::Put("y", "1")}});
  EXPECT_TRUE(Waits(next));
  db->disk().ResumeSyncs();
  EXPECT_OK(db->Wait(std::move(next)));
}

TEST_F(Durability, AsyncCheckpointInTheMiddleOfAFlushRecovers) {
  Use(wal::Durability::kAsync);
  db->disk().StallSyncs();
  db->Put("first flush", "");
  db->disk().AwaitStalledSync();
  const Position middle = db->Put("x", "1");
  const auto sync_calls = [this] { return db->database().waits()[WaitKind::kSync].calls; };
  const std::uint64_t calls_before = sync_calls();
  std::jthread checkpoint([this] { EXPECT_OK(db->maintenance().Checkpoint()); });
  while (sync_calls() == calls_before) std::this_thread::yield();
  db->Put("y", "2");
  EXPECT_EQ(db->Figure("tier_position"), 0U);
  db->disk().ResumeSyncs();
  checkpoint.join();
  ASSERT_EQ(db->Figure("tier_position"), middle);
  ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
  EXPECT_EQ(db->Get("x"), "1");
  EXPECT_EQ(db->Get("y"), "2");
}

TEST_F(Durability, NoneTouchesNoFileAndStillNeverRepeatsAVersion) {
  Use(wal::Durability::kNone);
  db->clock().Advance(std::chrono::years(2));
  ASSERT_OK(db->Restart());
  Position last = 0;
  for (int i = 0; i < 8; ++i) last = db->Put("x", std::string(200 * kKiB, 'v'));
  db->maintenance().Sweep();
  EXPECT_FALSE(db->disk().Exists(db->path()));
  db->clock().Advance(std::chrono::milliseconds(1));
  ASSERT_OK(db->Restart());
  EXPECT_EQ(db->Get("x"), std::nullopt);
  EXPECT_GT(db->Put("x", "1"), last);
}

// Large enough that the tier is loaded in parts and the log in many batches, which race on keys.
TEST_F(Durability, RecoveryOnManyThreadsGivesEveryKeyItsLastVersion) {
  Reconfigure([](DatabaseOptions& options) { options.recovery_threads = 4; });
  std::mt19937_64 random(TestSeed());
  std::map<std::string, Item> model;
  for (int round = 0; round < 120; ++round) {
    OneShot request;
    for (int i = 0; i < 100; ++i) {
      const std::string key = std::string(random() % 3, '\xff') + std::to_string(random() % 1500);
      std::string value;
      while (value.size() < 400) value += std::to_string(random());
      request.operations.push_back(random() % 5 == 0 ? Operation::Delete(key)
                                                     : Operation::Put(key, value));
    }
    const Position version = Must(db->Apply(request)).commit.version;
    for (const Operation& write : request.operations) {
      model[write.key] = {write.key, write.value, version};
      if (write.kind == Operation::Kind::kDelete) model.erase(write.key);
    }
    if (round == 40 || round == 50) {
      ASSERT_OK(db->maintenance().Checkpoint());
    }
  }
  ASSERT_OK(db->Restart());
  EXPECT_EQ(db->Figure("keys"), model.size());
  for (const auto& [key, item] : model) {
    ASSERT_EQ(Must(db->Wait(db->database().one_shots().Get(key, {&db->loop()}))),
              (Entry{item.value, item.version}));
  }
}

}  // namespace
}  // namespace baton
