// Transactions against the ground moving under them: splits, pruning and the removal of records.

#include <fmt/core.h>

#include "tests/interleaving/stage.h"

namespace baton {
namespace {

using namespace scripts;

constexpr std::string_view kAtLeaf = "index: reached leaf";

class Splits : public Stage {
 protected:
  // Several leaves' worth of keys, right behind `key`.
  static Script Crowd(const std::string& key, const std::string& tag) {
    OneShot request;
    for (int i = 0; i < 200; ++i) {
      request.operations.push_back(Operation::Put(fmt::format("{}{:03}{}", key, i, tag), tag));
    }
    return Apply(request);
  }
};

TEST_F(Splits, LookupFindsAKeyThatMovedToAnotherLeaf) {
  EXPECT_OK(other_.Do(Put(y_, "1")));
  reader_.Start(InTransaction({Expect(y_, "1")}));
  ASSERT_TRUE(reader_.RunTo(kAtLeaf));
  EXPECT_OK(other_.Do(Crowd(x_, "a")));
  EXPECT_OK(reader_.Finish());
}

TEST_F(Splits, LockerFindsAKeyThatWasMadeInAnotherLeaf) {
  writer_.Start(Perform(Operation::Add(y_, 1)));
  ASSERT_TRUE(writer_.RunTo(kAtLeaf));
  EXPECT_OK(other_.Do(InTurn({Crowd(x_, "a"), Perform(Operation::Add(y_, 1))})));
  EXPECT_OK(writer_.Finish());
  EXPECT_OK(reader_.Do(Expect(y_, "2")));
}

TEST_F(Splits, ScanSeesItsSnapshotThoughLeavesSplitUnderIt) {
  for (const bool reverse : {false, true}) {
    EXPECT_OK(other_.Do(Crowd(y_, "a")));
    reader_.Start(InTransaction({[this, reverse](history::Recorder& client) {
      EXPECT_EQ(Must(client.Scan({.range = AroundY(), .reverse = reverse})).size(), 200);
      return Status();
    }}));
    for (const char* const tag : {"b", "c"}) {
      ASSERT_TRUE(reader_.RunTo(kAtLeaf));
      EXPECT_OK(other_.Do(Crowd(y_, tag)));
    }
    EXPECT_OK(reader_.Finish());
    EndScene();
  }
}

TEST_F(Splits, ValidationFindsAPhantomThoughItsLeafSplitsUnderIt) {
  EXPECT_OK(writer_.Do(InTurn({Begin(), Scan(AroundY()), Put(z_, "1")})));
  EXPECT_OK(reader_.Do(InTransaction({Get(z_), Put(y_, "phantom")})));
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo("commit: reserved"));
  ASSERT_TRUE(writer_.RunTo(kAtLeaf));
  other_.Start(Crowd(x_, "a"));
  ASSERT_TRUE(other_.RunTo(kSuspended));
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
}

// Leaves y with a record that the next sweep will remove.
class Removal : public Stage {
 protected:
  Removal() { EXPECT_OK(other_.Do(InTurn({Put(y_, "old"), Delete(y_)}))); }

  void RemoveY() {
    const std::uint64_t records = db_.Figure("records");
    EXPECT_OK(pruner_.Do(Sweep()));
    EXPECT_EQ(db_.Figure("records"), records - 1);
  }
};

TEST_F(Removal, LockerThatFoundARemovedRecordMakesANewOne) {
  writer_.Start(Put(y_, "new"));
  ASSERT_TRUE(writer_.RunTo("lock: found record"));
  RemoveY();
  EXPECT_OK(writer_.Finish());
  EXPECT_OK(reader_.Do(Expect(y_, "new")));
}

TEST_F(Removal, LockerWaitsForADyingRecordToLeave) {
  pruner_.Start(Sweep());
  ASSERT_TRUE(pruner_.RunTo("store: dying"));
  writer_.Start(Put(y_, "new"));
  for (int tries = 0; tries < 5; ++tries) ASSERT_TRUE(writer_.RunTo("lock: met a dying record"));
  EXPECT_OK(pruner_.Finish());
  EXPECT_OK(writer_.Finish());
  EXPECT_OK(reader_.Do(Expect(y_, "new")));
}

TEST_F(Removal, RecordWrittenAtTheLastMomentStays) {
  pruner_.Start(Sweep());
  ASSERT_TRUE(pruner_.RunTo("store: about to remove"));
  EXPECT_OK(writer_.Do(Put(y_, "new")));
  EXPECT_OK(pruner_.Finish());
  EXPECT_OK(reader_.Do(Expect(y_, "new")));
}

TEST_F(Removal, RecordLockedAtTheLastMomentStays) {
  pruner_.Start(Sweep());
  ASSERT_TRUE(pruner_.RunTo("store: about to remove"));
  EXPECT_OK(writer_.Do(Begin({.lock_keys = {y_}})));
  EXPECT_OK(pruner_.Finish());
  EXPECT_OK(writer_.Do(InTurn({Put(y_, "new"), TryCommit(), Expect(y_, "new")})));
}

TEST_F(Removal, StampOutlivesItsRecord) {
  BackdateWriter();
  EXPECT_OK(reader_.Do(Get(y_)));
  RemoveY();
  EXPECT_ERROR(writer_.Do(TryCommit()), Code::kConflict);
}

TEST_F(Removal, ReaderThatStampedARemovedRecordStampsAgain) {
  BackdateWriter();
  reader_.Start(Get(y_));
  ASSERT_TRUE(reader_.RunTo("read: about to stamp"));
  RemoveY();
  EXPECT_OK(reader_.Finish());
  EXPECT_ERROR(writer_.Do(TryCommit()), Code::kConflict);
}

TEST_F(Removal, CommitterThatStampedARemovedRecordStampsAgain) {
  BackdateWriter();
  reader_.Start(InTransaction({Get(y_), Put(z_, "1")}));
  ASSERT_TRUE(reader_.RunTo("commit: about to stamp"));
  RemoveY();
  EXPECT_OK(reader_.Finish());
  EXPECT_ERROR(writer_.Do(TryCommit()), Code::kConflict);
}

using Pruning = Stage;

TEST_F(Pruning, SnapshotKeepsWhatItSees) {
  EXPECT_OK(other_.Do(Put(y_, "seen")));
  EXPECT_OK(reader_.Do(InTurn({Begin({.read_only = true}), Get(x_)})));
  EXPECT_OK(other_.Do(InTurn({Put(y_, "unseen"), Delete(y_), Sweep()})));
  EXPECT_OK(reader_.Do(InTurn({Expect(y_, "seen"), TryCommit()})));
}

TEST_F(Pruning, VersionStaysUntilItsOverwriterIsDurable) {
  EXPECT_OK(other_.Do(Put(y_, "durable")));
  writer_.Start(Put(y_, "installed"));
  ASSERT_TRUE(writer_.RunTo("commit: installed"));
  EXPECT_OK(pruner_.Do(Sweep()));
  EXPECT_OK(reader_.Do(Expect(y_, "durable")));
}

TEST_F(Pruning, StandaloneGetStartsOverIfItsVersionIsPrunedUnderIt) {
  EXPECT_OK(other_.Do(Put(y_, "oldest")));
  EXPECT_OK(writer_.Do(InTurn({Begin(), Get(y_)})));
  EXPECT_OK(other_.Do(Put(y_, "pruned")));
  reader_.Start(Expect(y_, "newest"));
  ASSERT_TRUE(reader_.RunTo("read: about to stamp"));
  EXPECT_OK(other_.Do(InTurn({Put(y_, "newest"), Sweep()})));
  EXPECT_OK(reader_.Finish());
}

TEST_F(Pruning, AtNoStepOfACommitDoesItHideTheFirstOverwriter) {
  for (const char* const point :
       {"lock: found record", "commit: about to claim", "commit: intents set", "commit: reserved",
        "commit: about to load stamps"}) {
    SCOPED_TRACE(point);
    BackdateWriter();
    // x comes and goes. Ordered just before the delete, the writer would clear this read of y.
    EXPECT_OK(other_.Do(InTurn({Get(y_), Delete(x_)})));
    writer_.Start(TryCommit());
    ASSERT_TRUE(writer_.RunTo(point));
    EXPECT_OK(pruner_.Do(Sweep()));
    EXPECT_ERROR(writer_.Finish(), Code::kConflict);
    EndScene();
  }
}

}  // namespace
}  // namespace baton
