#include "tests/txn/engine_test.h"

namespace baton {
namespace {

class Pruning : public EngineTest {
 protected:
  Txn ReaderOf(const std::string& key) const {
    Txn reader = db->Begin({.read_only = true});
    Get(reader, key);
    return reader;
  }

  int ChainAfterSweep(const std::string& key) const {
    db->maintenance().Sweep();
    const EpochGuard guard;
    const Record* const record = db->database().store().index().Find(key);
    if (record == nullptr) return 0;
    int length = 1;
    for (const Overwrite* old = record->overwrites(); old != nullptr; old = old->older) ++length;
    return length;
  }
};

TEST_F(Pruning, ChainFollowsTheNumberOfSnapshotsNotTheirAge) {
  std::vector<Txn> readers;
  for (int i = 0; i < 300; ++i) {
    db->Put("x", std::to_string(i));
    if (i % 100 == 0) readers.push_back(ReaderOf("x"));
  }
  EXPECT_EQ(ChainAfterSweep("x"), 4);
  readers[1].reset();
  EXPECT_EQ(ChainAfterSweep("x"), 3);
  EXPECT_EQ(Get(readers[0], "x"), "0");
  EXPECT_EQ(Get(readers[2], "x"), "200");
  readers.clear();
  EXPECT_EQ(ChainAfterSweep("x"), 1);
  EXPECT_EQ(db->Figure("old_version_bytes"), 0U);
}

TEST_F(Pruning, TombstonesAndPlaceholdersGoAway) {
  db->Put("deleted", "1");
  Txn reader = ReaderOf("deleted");
  db->Delete("deleted");
  Txn locker = Holding({"never written"});
  EXPECT_EQ(ChainAfterSweep("deleted"), 2);
  EXPECT_EQ(db->Figure("records"), 2U);
  reader.reset();
  locker.reset();
  EXPECT_EQ(ChainAfterSweep("deleted"), 0);
  EXPECT_EQ(db->Figure("records"), 0U);
}

TEST_F(Pruning, EvidenceOfWriteSkewSurvivesOverwritesADeleteAndSweeps) {
  db->Put("x", "0");
  db->Put("y", "0");
  const Txn slow = db->Begin();
  Get(slow, "x");
  const Txn fast = db->Begin();
  Get(fast, "y");
  Put(fast, "x", "1");
  ASSERT_OK(Commit(fast));
  for (int i = 0; i < 50; ++i) db->Put("x", "again");
  db->Delete("x");
  EXPECT_EQ(ChainAfterSweep("x"), 2);
  Put(slow, "y", "1");
  EXPECT_ERROR(Commit(slow), Code::kConflict);
}

TEST_F(Pruning, PastTheBudgetTheOldestSnapshotFailsAndWritersGoOn) {
  Reconfigure([](DatabaseOptions& options) { options.limits.old_version_bytes = 50 * kKiB; });
  const Txn oldest = ReaderOf("x");
  const Txn old_writer = db->Begin();
  Get(old_writer, "x");
  for (int i = 0; i < 700; ++i) {
    db->Put(std::to_string(i), "");
    db->Delete(std::to_string(i));
  }
  const Txn young = ReaderOf("x");
  db->Put("x", "1");
  db->maintenance().Sweep();
  EXPECT_GT(db->Figure("old_version_bytes"), 50 * kKiB);
  db->maintenance().Sweep();

  EXPECT_EQ(db->Figure("records"), 1U);
  EXPECT_EQ(Get(oldest, "x"), "SNAPSHOT_TOO_OLD");
  Put(old_writer, "y", "1");
  EXPECT_ERROR(Commit(old_writer), Code::kSnapshotTooOld);
  EXPECT_EQ(Get(young, "x"), "none");
}

}  // namespace
}  // namespace baton
