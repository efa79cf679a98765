// A put that appends the version has its position a moment before it has its key. These tests let
// others in between.

#include <utility>

#include "base/atomics.h"
#include "base/key_suffix.h"
#include "base/pause_point.h"
#include "tests/interleaving/stage.h"

namespace baton {
namespace {

using namespace scripts;

class LateKeys : public Stage {
 protected:
  // On the test's own thread, since the history checker knows nothing of such keys.
  OperationResult AppendAround(std::function<void()> meanwhile) {
    at_pause_point = [&meanwhile](std::string_view point) {
      if (point == "commit: reserved" && meanwhile) std::exchange(meanwhile, nullptr)();
    };
    const Result<OneShotResult> result = db_.Apply({.operations = {Operation::Append("q/", "v")}});
    at_pause_point = nullptr;
    return Must(result).results.at(0);
  }

  Position Tail() { return db_.database().log().inserter().tail(); }
};

TEST_F(LateKeys, LaterWriterThatHasReadTheRangeWaitsAndLoses) {
  EXPECT_OK(
      writer_.Do(InTurn({Begin({.strict = true}), Count(KeyRange::Prefix("q/")), Put(y_, "1")})));
  AppendAround([this] {
    writer_.Start(TryCommit());
    EXPECT_TRUE(writer_.RunTo(kWaitingForEarlier));
  });
  EXPECT_ERROR(writer_.Finish(), Code::kConflict);
}

TEST_F(LateKeys, GoAfterAOneShotThatHasMissedThem) {
  Position counted_at = 0;
  const OperationResult appended = AppendAround([&] {
    other_.Start(
        Apply({.operations = {Operation::Count(KeyRange::Prefix("q/")), Operation::Put(z_, "1")}}));
    EXPECT_TRUE(other_.RunTo(kSuspended));
    counted_at = Tail();
  });
  EXPECT_OK(other_.Finish());
  EXPECT_GT(appended.version, counted_at);
  EXPECT_EQ(appended.key, VersionedKey("q/", appended.version));
}

TEST_F(LateKeys, KeepTheirPlaceBeforeAFence) {
  Position reserved = 0;
  const OperationResult appended = AppendAround([&] {
    reserved = Tail();
    reader_.Start(InTransaction({Get(x_)}, {.read_only = true, .deferrable = true}));
    EXPECT_TRUE(reader_.RunTo(kSuspended));
  });
  EXPECT_OK(reader_.Finish());
  EXPECT_EQ(appended.version, reserved);
}

TEST_F(LateKeys, GiveUpAfterTheLockTimeout) {
  // As if a later one-shot had missed the key each time.
  at_pause_point = [&](std::string_view point) {
    if (point != "commit: reserved") return;
    db_.clock().Advance(std::chrono::seconds(6));
    auto& store = const_cast<Store&>(db_.database().store());
    RaiseTo(store.AbsentStamp(VersionedKey("q/", Tail())), Tail());
  };
  EXPECT_ERROR(db_.Apply({.operations = {Operation::Append("q/", "v")}}), Code::kLockTimeout,
               "q/0");
  const auto transaction = db_.Begin();
  EXPECT_OK(db_.Wait(transaction->Write(Operation::Append("q/", "v"))));
  EXPECT_ERROR(db_.Wait(transaction->Commit()), Code::kLockTimeout, "q/0");
  at_pause_point = nullptr;
}

TEST_F(LateKeys, GoAfterALaterWriteOfTheVeryKey) {
  std::string taken;
  const OperationResult appended = AppendAround([&] {
    taken = VersionedKey("q/", Tail());
    other_.Start(Delete(taken));
    EXPECT_TRUE(other_.RunTo(kSuspended));
  });
  EXPECT_OK(other_.Finish());
  EXPECT_GT(appended.key, taken);
  EXPECT_EQ(db_.Get(appended.key), "v");
}

}  // namespace
}  // namespace baton
