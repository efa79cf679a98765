// The largest transaction, and writes without end.

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <thread>

#include "tests/faults/life.h"
#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton::faults {
namespace {

class AtTheLimits : public EngineTest {
 protected:
  AtTheLimits() {
    limits_.transaction_keys /= kStride;
    Reconfigure([this](DatabaseOptions& options) {
      options.limits = limits_;
      options.log.ring_bytes = 4 * kKiB;
    });
    db->Put("other", "readable");
  }

  // Writes this many keys, and exactly as many bytes as a transaction may.
  Txn Filled(std::uint64_t keys) const {
    Txn txn = db->Begin();
    for (std::uint64_t i = 0, left = limits_.transaction_bytes; i < keys; ++i) {
      const std::uint64_t bytes = left / (keys - i);
      Put(txn, fmt::format("k{:07}", i), std::string(bytes - 8, 'v'));
      left -= bytes;
    }
    return txn;
  }

  // Commits with the sync stalled, and reads another key: first while the commit holds its log
  // slot, and then while it waits for the sync.
  void CommitWhileReading(Txn txn) {
    // A stale read makes the commit wait, in its slot, for every earlier one.
    EXPECT_EQ(Get(txn, "other"), "readable");
    db->disk().StallSyncs();
    auto overwrite = db->StartApply({.operations = {Operation::Put("other", "readable")}});

    wal::Log& log = db->database().log();
    wal::Inserter& inserter = log.inserter();
    ASSERT_TRUE(log.TryTakeCredit(0, wal::Log::Priority::kEssential));
    std::optional<Task<Result<baton::Commit>>> commit;
    {
      wal::Inserter::Slot earlier = inserter.Claim();
      const Position earlier_end = earlier.Reserve(0);
      commit.emplace(txn->Commit());
      while (Waits(*commit) && inserter.tail() == earlier_end) std::this_thread::yield();
      ExpectOtherReadable();
      EXPECT_TRUE(Waits(*commit));
      earlier.Write({});
    }

    inserter.BlockUntilVisible(inserter.tail());
    ExpectOtherReadable();
    EXPECT_EQ(db->Get("k0000000"), std::nullopt);
    EXPECT_TRUE(Waits(*commit));
    db->disk().ResumeSyncs();
    EXPECT_OK(db->Wait(std::move(overwrite)));
    EXPECT_OK(db->Wait(*std::move(commit)));
  }

  void ExpectOtherReadable() const {
    EXPECT_EQ(db->Get("other"), "readable");
    EXPECT_EQ(Get(db->Begin({.read_only = true}), "other"), "readable");
    EXPECT_EQ(Get(db->Begin(), "other"), "readable");
  }

  void ExpectAllAfterPowerCut(std::uint64_t keys) const {
    ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
    EXPECT_EQ(db->Figure("keys"), keys + 1);
    const std::uint64_t last_bytes = (limits_.transaction_bytes + keys - 1) / keys - 8;
    EXPECT_TRUE(db->Get(fmt::format("k{:07}", keys - 1)) == std::string(last_bytes, 'v'));
  }

  Limits limits_;
};

TEST_F(AtTheLimits, LargestValuesCommitThroughATinyRing) {
  const std::uint64_t keys = limits_.transaction_bytes / limits_.value_bytes;
  EXPECT_ERROR(Write(Filled(keys), Operation::Put("k", "")), Code::kTooLarge);
  CommitWhileReading(Filled(keys));
  ExpectAllAfterPowerCut(keys);
}

TEST_F(AtTheLimits, MostKeysCommitThroughATinyRingAndStopNoReader) {
  CommitWhileReading(Filled(limits_.transaction_keys));
  ExpectAllAfterPowerCut(limits_.transaction_keys);
}

// Nothing paces the writer but the engine, so the bounds hold however slowly checkpoints run.
TEST(EndlessWrites, KeepDiskUseAndReplayBounded) {
  DatabaseOptions options = TestDatabase::DefaultOptions();
  options.background_maintenance = true;
  options.checkpoint_bytes = 512 * kKiB;
  options.log.spare_bytes_max = kMiB;
  options.log.slowdown_bytes = kMiB;
  options.history_bytes = 2 * kMiB;
  TestDatabase db(options);

  Random random(TestSeed());
  std::string value(32 * kKiB, '\0');
  std::ranges::generate(value, [&random] { return static_cast<char>(random()); });
  std::uint64_t used_max = 0;
  std::uint64_t replay_max = 0;
  // The keys change too, so a tier that kept what was deleted would grow.
  for (int i = 0; i < TestRounds(3000); ++i) {
    ASSERT_OK(db.Apply({.operations = {Operation::Put(std::to_string(i + 16), value),
                                       Operation::Delete(std::to_string(i))}}));
    if (i % 16 != 0) continue;
    used_max = std::max(used_max, db.disk().used_bytes());
    const Position applied = db.Figure("tier_position");
    replay_max = std::max(replay_max, db.Figure("durable_position") - applied);
  }
  fmt::print("at most {} KiB on disk, and {} KiB to replay\n", used_max / kKiB, replay_max / kKiB);
  EXPECT_LT(used_max, 20 * kMiB);
  EXPECT_LT(replay_max, 12 * kMiB);
  ASSERT_OK(db.RestartOn(db.disk().AfterPowerCut()));
  EXPECT_EQ(db.Figure("keys"), 16U);
}

}  // namespace
}  // namespace baton::faults
