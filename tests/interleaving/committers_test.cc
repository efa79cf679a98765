// Transactions that read and write, against each other.

#include "tests/interleaving/stage.h"

namespace baton {
namespace {

using namespace scripts;

class Committers : public Stage {
 protected:
  // Each reads what the other writes.
  void ExpectOneWinnerInEveryOrder(const std::function<Script(const std::string& key)>& read) {
    const auto prepare = [&] {
      EXPECT_OK(writer_.Do(InTurn({Begin(), read(x_), Put(y_, "1")})));
      EXPECT_OK(reader_.Do(InTurn({Begin(), read(y_), Put(x_, "2")})));
      writer_.Start(TryCommit());
      reader_.Start(TryCommit());
    };
    InEveryOrder(5, 5, prepare, [](const Status& one, const Status& another) {
      EXPECT_NE(one.ok(), another.ok());
      EXPECT_ERROR(one.ok() ? another : one, Code::kConflict);
    });
  }
};

TEST_F(Committers, WriteSkewHasOneWinnerInEveryOrderOfSteps) {
  ExpectOneWinnerInEveryOrder([](const std::string& key) { return Get(key); });
}

TEST_F(Committers, InsertsIntoEachOthersRangesHaveOneWinnerInEveryOrderOfSteps) {
  ExpectOneWinnerInEveryOrder([](const std::string& key) { return Scan(KeyRange::Prefix(key)); });
}

TEST_F(Committers, WaitsForAPendingMarkButNotForALaterCommit) {
  EXPECT_OK(writer_.Do(InTurn({Begin(), Get(x_), Put(y_, "1")})));
  other_.Start(Put(x_, "2"));
  ASSERT_TRUE(other_.RunTo("commit: intents set"));
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo(kWaitingForIntent));
  ASSERT_TRUE(other_.RunTo("commit: reserved"));
  EXPECT_TRUE(writer_.RunTo("commit: installed"));
}

TEST_F(Committers, BackdatedWriterWaitsForTheStampsOfEarlierCommits) {
  BackdateWriter();
  reader_.Start(InTransaction({Get(y_), Put(z_, "1")}));
  ASSERT_TRUE(reader_.RunTo("commit: validated"));
  writer_.Start(TryCommit());
  EXPECT_TRUE(writer_.RunToAny({kWaitingForEarlier, "commit: validated"}));
  reader_.Release();
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
  EXPECT_OK(reader_.Finish());
}

TEST_F(Committers, WriterWithFreshReadsWaitsForNoEarlierCommit) {
  other_.Start(Put(z_, "1"));
  ASSERT_TRUE(other_.RunTo("commit: reserved"));
  writer_.Start(InTransaction({Get(x_), Put(y_, "1")}));
  EXPECT_TRUE(writer_.RunTo("commit: installed"));
}

TEST_F(Committers, WriterIsNotOrderedBeforeItsOwnSnapshot) {
  BackdateWriter();
  EXPECT_OK(reader_.Do(InTurn({Begin(), Expect(x_, "changed"), Get(y_), Put(z_, "1")})));
  EXPECT_OK(writer_.Do(TryCommit()));
  EXPECT_ERROR(reader_.Do(TryCommit()), Code::kConflict);
}

TEST_F(Committers, WriterIsNotOrderedBeforeAVersionThatItOverwrites) {
  BackdateWriter();
  EXPECT_OK(other_.Do(Put(y_, "later")));
  EXPECT_ERROR(writer_.Do(TryCommit()), Code::kConflict);
}

TEST_F(Committers, BackdatingCarriesOverToThoseWhoMissedTheWrite) {
  EXPECT_OK(reader_.Do(InTurn({Begin(), Get(y_), Put(z_, "1")})));
  BackdateWriter();
  // This lies between where the writer is ordered and where it commits.
  EXPECT_OK(other_.Do(Get(z_)));
  EXPECT_OK(writer_.Do(TryCommit()));
  EXPECT_ERROR(reader_.Do(TryCommit()), Code::kConflict);
}

TEST_F(Committers, LockingReadMovesTheSnapshotIfEarlierReadsStillHold) {
  EXPECT_OK(writer_.Do(InTurn({Begin(), Get(x_)})));
  other_.Start(Put(y_, "1"));
  ASSERT_TRUE(other_.RunTo("commit: reserved"));
  writer_.Start(InTurn({Get(y_, Locking::kWait), Expect(y_, "1"), Put(y_, "2"), TryCommit()}));
  ASSERT_TRUE(writer_.RunTo(kSuspended));
  EXPECT_OK(other_.Finish());
  EXPECT_OK(writer_.Finish());
}

TEST_F(Committers, LockingReadFailsIfMovingTheSnapshotWouldChangeAnEarlierRead) {
  for (const bool by_scan : {false, true}) {
    EXPECT_OK(writer_.Do(InTurn({Begin(), by_scan ? Scan(KeyRange::Prefix(x_)) : Get(x_)})));
    EXPECT_OK(other_.Do(InTurn({Put(x_, "1"), Put(y_, "1")})));
    EXPECT_ERROR(writer_.Do(InTurn({Get(y_, Locking::kWait), TryCommit()})), Code::kConflict);
    EndScene();
  }
}

TEST_F(Committers, LockingReadWaitsUntilWhatItLockedIsVisible) {
  EXPECT_OK(writer_.Do(InTurn({Begin(), Get(x_)})));
  other_.Start(Put(z_, "holds back V"));
  ASSERT_TRUE(other_.RunTo("commit: reserved"));
  reader_.Start(Put(y_, "1"));
  ASSERT_TRUE(reader_.RunTo(kSuspended));
  writer_.Start(InTurn({Get(y_, Locking::kWait), Expect(y_, "1"), Put(y_, "2"), TryCommit()}));
  ASSERT_TRUE(writer_.RunTo(kSuspended));
  EXPECT_OK(other_.Finish());
  EXPECT_OK(writer_.Finish());
}

TEST_F(Committers, LockingReadThatWillNotWaitNeverTimesOut) {
  EXPECT_OK(other_.Do(InTurn({Begin(), Get(y_, Locking::kWait)})));
  writer_.Start(InTransaction({Get(y_, Locking::kNoWait)}));
  ASSERT_TRUE(writer_.RunTo("lock: enqueued"));
  db_.database().maintenance().Tick();
  EXPECT_ERROR(writer_.Finish(), Code::kLockBusy);
  EXPECT_OK(other_.Do(TryCommit()));
}

TEST_F(Committers, BeginLockWaitsUntilWhatItLockedIsVisible) {
  other_.Start(Put(z_, "holds back V"));
  ASSERT_TRUE(other_.RunTo("commit: reserved"));
  reader_.Start(Put(y_, "1"));
  ASSERT_TRUE(reader_.RunTo(kSuspended));
  writer_.Start(InTransaction({Expect(y_, "1"), Put(y_, "2")}, {.lock_keys = {y_}}));
  ASSERT_TRUE(writer_.RunTo(kSuspended));
  EXPECT_OK(other_.Finish());
  EXPECT_OK(writer_.Finish());
}

// A coarsened read set counts as large, so it is walked before the commit and watched from then on.
class LargeReadSet : public Stage {
 protected:
  LargeReadSet() : Stage(Options()) { writer_.AdoptLargeCommits(); }

  void SetUp() override {
    EXPECT_OK(writer_.Do(InTurn({Begin(), Get(x_), Get(x_ + "2"), Put(y_, "new")})));
    writer_.Start(TryCommit());
  }

  static DatabaseOptions Options() {
    DatabaseOptions options = TestDatabase::DefaultOptions();
    options.limits.read_set_entries = 1;
    return options;
  }
};

TEST_F(LargeReadSet, WalkFindsAnOverwriteFromBeforeTheWatch) {
  EXPECT_OK(other_.Do(InTurn({Put(x_, "changed"), Get(y_)})));
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
}

TEST_F(LargeReadSet, OverwriteAfterTheWalkIsReported) {
  ASSERT_TRUE(writer_.RunTo("commit: about to claim"));
  EXPECT_OK(other_.Do(InTurn({Put(x_, "changed"), Get(y_)})));
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
}

class LargeReadSetWithALeasedKey : public LargeReadSet {
 protected:
  void SetUp() override {
    Operation put = Operation::Put(x_, "held");
    put.lease =
        Must(db_.Wait(db_.database().lessor().Grant(std::chrono::hours(1), {&db_.loop()}))).id;
    EXPECT_OK(other_.Do(Perform(put)));
    LargeReadSet::SetUp();
  }
};

// Nobody has read y, so without the lease the writer could be ordered before the delete.
TEST_F(LargeReadSetWithALeasedKey, ItsEndAfterTheWalkFencesTheWriter) {
  ASSERT_TRUE(writer_.RunTo("commit: about to claim"));
  EXPECT_OK(other_.Do(Delete(x_)));
  EXPECT_ERROR(writer_.Finish(), Code::kConflict, "must hold until the commit");
}

TEST_F(LargeReadSet, WriteOutsideItIsNotReported) {
  ASSERT_TRUE(writer_.RunTo("commit: about to claim"));
  EXPECT_OK(other_.Do(InTurn({Put(z_, "changed"), Get(y_)})));
  EXPECT_OK(writer_.Finish());
}

TEST_F(LargeReadSet, WalkWaitsForACommitThatWasPastReporting) {
  other_.Start(InTransaction({Get(y_), Put(x_, "changed")}));
  ASSERT_TRUE(other_.RunTo("commit: about to install"));
  EXPECT_TRUE(writer_.RunTo(kWaitingForEarlier));
  EXPECT_OK(other_.Finish());
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
}

TEST_F(LargeReadSet, WatchLastsUntilEveryEarlierCommitHasReported) {
  other_.Start(InTransaction({Get(y_), Put(x_, "changed")}));
  ASSERT_TRUE(other_.RunTo("commit: about to claim"));
  ASSERT_TRUE(writer_.RunTo("commit: about to claim"));
  ASSERT_TRUE(other_.RunTo("commit: reserved"));
  EXPECT_TRUE(writer_.RunToAny({kWaitingForEarlier, "commit: validated"}));
  EXPECT_OK(other_.Finish());
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
}

}  // namespace
}  // namespace baton
