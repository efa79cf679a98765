// Readers against a writer that must be ordered in the past.

#include <map>
#include <string>

#include "tests/interleaving/stage.h"

namespace baton {
namespace {

using namespace scripts;

const TransactionOptions kReadOnly{.read_only = true};
const TransactionOptions kDeferrable{.read_only = true, .deferrable = true};

// The parameter says whether y exists to begin with. If not, the writer's is a phantom.
class Readers : public Stage, public testing::WithParamInterface<bool> {
 protected:
  void Prepare() {
    if (GetParam()) {
      EXPECT_OK(other_.Do(Put(y_, "old")));
    }
    BackdateWriter();
  }

  std::optional<std::string> Old() const {
    return GetParam() ? std::optional<std::string>("old") : std::nullopt;
  }

  // By name, since the keys change from scene to scene.
  std::map<std::string, Script> WaysToReadY() const {
    return {
        {"standalone get", Get(y_)},
        {"standalone scan", Scan(AroundY())},
        {"read-only get", InTransaction({Get(y_)}, kReadOnly)},
        {"read-only count", InTransaction({Count(AroundY())}, kReadOnly)},
        {"deferrable", InTransaction({Get(y_)}, kDeferrable)},
        {"get, and no write", InTransaction({Get(y_)})},
        {"scan, and no write", InTransaction({Scan(AroundY())})},
        {"get, and a write", InTransaction({Get(y_), Put(z_, "1")})},
        {"scan, and a write", InTransaction({Scan(AroundY()), Put(z_, "1")})},
        {"locking get", InTransaction({Get(y_, Locking::kWait), Put(z_, "1")})},
        {"locking scan", InTransaction({Scan(AroundY(), Locking::kWait), Put(z_, "1")})},
        {"one-shot get", Apply({.operations = {Operation::Get(y_)}})},
        {"one-shot condition, and a write",
         Apply({{Condition::Exists(y_)}, {Operation::Put(z_, "1")}, {Operation::Put(z_, "2")}})},
    };
  }
};

INSTANTIATE_TEST_SUITE_P(, Readers, testing::Bool(), [](const auto& exists) {
  return std::string(exists.param ? "Present" : "Absent");
});

TEST_P(Readers, BackdatedWriterCommitsIfNobodyHasReadItsKeys) {
  Prepare();
  EXPECT_OK(reader_.Do(InTurn({Get(z_), Scan(KeyRange::Prefix(z_))})));
  EXPECT_OK(writer_.Do(TryCommit()));
}

TEST_P(Readers, EveryKindOfReadKeepsAWriterFromBeingOrderedBeforeIt) {
  for (const auto& [way, unused] : WaysToReadY()) {
    SCOPED_TRACE(way);
    Prepare();
    EXPECT_OK(reader_.Do(WaysToReadY().at(way)));
    EXPECT_ERROR(writer_.Do(TryCommit()), Code::kConflict);
    EndScene();
  }
}

TEST_P(Readers, ReaderAndWriterNeverMissEachOtherInAnyOrderOfSteps) {
  for (const auto& entry : WaysToReadY()) {
    const std::string& way = entry.first;
    SCOPED_TRACE(way);
    const auto prepare = [&] {
      Prepare();
      writer_.Start(TryCommit());
      reader_.Start(WaysToReadY().at(way));
    };
    InEveryOrder(4, 2, prepare, [](const Status& writer, const Status& reader) {
      EXPECT_TRUE(writer.ok() || reader.ok()) << "both were refused";
    });
  }
}

TEST_P(Readers, StampCountsIfPostedWhileTheMarkIsPending) {
  Prepare();
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo("commit: intents set"));
  reader_.Start(Expect(y_, Old()));
  // Whether it waits for the writer makes no difference.
  reader_.RunToAny({kSuspended});
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
  EXPECT_OK(reader_.Finish());
}

TEST_P(Readers, StandaloneGetThatStampedTooLateWaitsAndSeesTheWrite) {
  Prepare();
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo("commit: validated"));
  reader_.Start(Expect(y_, "new"));
  ASSERT_TRUE(reader_.RunTo(kSuspended));
  EXPECT_OK(writer_.Finish());
  EXPECT_OK(reader_.Finish());
}

TEST_P(Readers, ScanThatStampedTooLateWaitsAndFails) {
  Prepare();
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo("commit: validated"));
  reader_.Start(InTransaction({Scan(AroundY())}, kReadOnly));
  ASSERT_TRUE(reader_.RunTo(kSuspended));
  EXPECT_OK(writer_.Finish());
  EXPECT_ERROR(reader_.Finish(), Code::kConflict);
}

TEST_P(Readers, ReaderIsNotRefusedForAWriterThatComesAfterIt) {
  if (GetParam()) {
    EXPECT_OK(other_.Do(Put(y_, "old")));
  }
  writer_.Start(Put(y_, "new"));
  ASSERT_TRUE(writer_.RunTo("commit: reserved"));
  reader_.Start(InTransaction({Expect(y_, Old())}, kReadOnly));
  ASSERT_TRUE(reader_.RunTo(kSuspended));
  EXPECT_OK(writer_.Finish());
  EXPECT_OK(reader_.Finish());
}

TEST_P(Readers, CommitBetweenLookupAndStampIsNoticed) {
  Prepare();
  reader_.Start(InTransaction({Get(y_)}, kReadOnly));
  ASSERT_TRUE(reader_.RunTo("read: about to stamp"));
  EXPECT_OK(writer_.Do(TryCommit()));
  EXPECT_ERROR(reader_.Finish(), Code::kConflict);
}

TEST_P(Readers, CommitBetweenAScanAndItsStampIsNoticed) {
  Prepare();
  reader_.Start(InTransaction({Scan(AroundY())}, kReadOnly));
  ASSERT_TRUE(reader_.RunTo("read: about to stamp"));
  EXPECT_OK(writer_.Do(TryCommit()));
  EXPECT_ERROR(reader_.Finish(), Code::kConflict);
}

TEST_P(Readers, StandaloneScanThatMeetsAConflictAnswersFromBehindAFence) {
  Prepare();
  reader_.Start(Scan(AroundY()));
  ASSERT_TRUE(reader_.RunTo("read: about to stamp"));
  EXPECT_OK(writer_.Do(TryCommit()));
  EXPECT_TRUE(reader_.RunTo("fence: reserved"));
  EXPECT_OK(reader_.Finish());
}

TEST_P(Readers, FailedConditionStampsWhatItShowed) {
  Prepare();
  Operation conditional = Operation::Put(y_, "mine");
  conditional.if_version = 1;
  EXPECT_ERROR(reader_.Do(Perform(conditional)), Code::kConditionFailed);
  EXPECT_ERROR(writer_.Do(TryCommit()), Code::kConflict);
}

TEST_P(Readers, SkipLockedReadsOnlyTheKeysThatItReturns) {
  Prepare();
  EXPECT_OK(reader_.Do(InTransaction({Scan(AroundY(), Locking::kSkipLocked), Put(z_, "1")})));
  EXPECT_ERROR(writer_.Do(TryCommit()), GetParam() ? Code::kConflict : Code::kOk);
}

TEST_P(Readers, WriterBehindAFenceWaitsForItsStamp) {
  Prepare();
  reader_.Start(InTransaction({Expect(y_, Old())}, kDeferrable));
  ASSERT_TRUE(reader_.RunTo("fence: reserved"));
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo(kWaitingForEarlier));
  reader_.Release();
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
  EXPECT_OK(reader_.Finish());
}

TEST_P(Readers, FenceBehindAWriterWaitsAndSeesIt) {
  Prepare();
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo("commit: validated"));
  reader_.Start(InTransaction({Expect(y_, "new")}, kDeferrable));
  ASSERT_TRUE(reader_.RunTo(kSuspended));
  EXPECT_OK(writer_.Finish());
  EXPECT_OK(reader_.Finish());
}

TEST_P(Readers, FenceIsPinnedBeforeWhatItSeesCanBePruned) {
  Prepare();
  reader_.Start(InTransaction({Expect(z_, "before")}, kDeferrable));
  EXPECT_OK(other_.Do(Put(z_, "before")));
  ASSERT_TRUE(reader_.RunTo("fence: reserved"));
  other_.Start(Put(z_, "after"));
  ASSERT_TRUE(other_.RunTo(kSuspended));
  EXPECT_OK(pruner_.Do(Sweep()));
  // Holds the reader once its slot is free, at the latest as it looks z up.
  ASSERT_TRUE(reader_.RunToAny({kSuspended, "index: reached leaf"}));
  EXPECT_OK(other_.Finish());
  EXPECT_OK(pruner_.Do(Sweep()));
  EXPECT_OK(reader_.Finish());
}

class TinyRing : public Stage {
 protected:
  TinyRing() : Stage(Options()) {}

  static DatabaseOptions Options() {
    DatabaseOptions options = TestDatabase::DefaultOptions();
    options.range_stamps = 2;
    return options;
  }

  Script ScanElsewhereTwice() const {
    return InTurn({Scan(KeyRange::Prefix(x_)), Scan(KeyRange::Prefix(z_))});
  }
};

TEST_F(TinyRing, StampEvictedWhileTheWriterValidatesStillRefusesIt) {
  BackdateWriter();
  EXPECT_OK(reader_.Do(Scan(AroundY())));
  writer_.Start(TryCommit());
  ASSERT_TRUE(writer_.RunTo("commit: about to load stamps"));
  EXPECT_OK(reader_.Do(ScanElsewhereTwice()));
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
  EXPECT_EQ(db_.Figure("conservative_conflicts"), 1);
}

TEST_F(TinyRing, EvictedStampFromBeforeTheWritersPlaceDoesNotRefuseIt) {
  EXPECT_OK(reader_.Do(Scan(AroundY())));
  BackdateWriter();
  EXPECT_OK(reader_.Do(ScanElsewhereTwice()));
  EXPECT_OK(writer_.Do(TryCommit()));
}

}  // namespace
}  // namespace baton
