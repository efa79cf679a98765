// The two validators, without a log's files, a lock table or a Database. The positions are those of
// the worked example in docs/serializability.md.

#include "txn/ssi/validator.h"

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "base/run_loop.h"
#include "tests/support/assertions.h"
#include "tests/support/test_store.h"
#include "txn/ssi/read_only_validator.h"

namespace baton {
namespace {

class ValidatorAlone : public testing::Test, protected TestStore {
 protected:
  // The sale opens at 100, the buyer reads that, and the manager closes it at 140.
  void SetUp() override {
    ASSERT_EQ(Must(Write("open", nullptr)), 100U);
    snapshot_ = registry_.Pin([this] { return inserter_.Visible(); });
    read_set_.Add("open");
    ASSERT_EQ(Must(Write("open", nullptr)), 140U);
  }

  // Commits a record of 40 bytes, and gives its serial position.
  Result<Position> Write(std::string_view key, const ReadsToValidate* reads) {
    std::array<LockedKey, 1> writes = {LockedKey{&RecordOf(key), Version::Make("")}};
    wal::Inserter::Slot slot = inserter_.Claim();
    const Position commit = slot.Reserve(36);
    Result<Position> serial =
        reads == nullptr ? commit : validator_.Validate(*reads, writes, slot.start(), commit);
    slot.Skip();
    durable_.AdvanceTo(commit);
    if (!serial.ok()) return serial;
    writes[0].written->commit = commit;
    const EpochGuard guard;
    Record& record = *writes[0].record;
    Overwrite& intent = record.SetIntent();
    intent.SetPosition(commit);
    store.Install(record, intent, std::move(writes[0].written), *serial);
    return serial;
  }

  Result<Position> Buy(bool strict = false) {
    const ReadsToValidate reads{read_set_, snapshot_, strict};
    return Write("order/1", &reads);
  }

  Status Audit(Position snapshot) {
    const KeyRange orders = KeyRange::Prefix("order/");
    return loop_.Wait(read_only_.ValidateRange(orders, snapshot, loop_));
  }

  RunLoop loop_;
  wal::Inserter inserter_{60, 2, 4096, waits};
  DurableHorizon durable_{waits};
  SnapshotRegistry registry_;
  RangeStamps range_stamps_{8};
  WatchedKeys watched_;
  Conflicts conflicts_;
  Validator validator_{{store, range_stamps_, watched_, inserter_, conflicts_, waits}};
  ReadOnlyValidator read_only_{{store, range_stamps_, inserter_, durable_, conflicts_, waits}};
  Snapshot snapshot_;
  ReadSet read_set_{*limits};
};

TEST_F(ValidatorAlone, WriterWithAStaleReadIsOrderedAheadOfTheOverwriter) {
  EXPECT_EQ(Must(Buy()), 140U);
  EXPECT_EQ(RecordOf("order/1").newest().commit, 180U);
  EXPECT_EQ(RecordOf("open").read_stamp.load(), 140U);
  EXPECT_EQ(conflicts_.count(), 0U);
}

TEST_F(ValidatorAlone, ReaderThatCameFirstMakesTheWriterFail) {
  ASSERT_OK(Audit(140));
  EXPECT_ERROR(Buy(), Code::kConflict, "has been read or written since");
  EXPECT_EQ(conflicts_.count(), 1U);
  EXPECT_EQ(conflicts_.conservative_count(), 0U);
}

TEST_F(ValidatorAlone, WriterThatCameFirstMakesTheReaderFail) {
  ASSERT_OK(Buy());
  EXPECT_ERROR(Audit(140), Code::kConflict, "must be ordered before");
  EXPECT_OK(Audit(100));
  EXPECT_OK(Audit(180));
}

TEST_F(ValidatorAlone, ReaderBeforeTheOverwriterIsNoObstacle) {
  ASSERT_OK(Audit(100));
  EXPECT_EQ(Must(Buy()), 140U);
}

TEST_F(ValidatorAlone, ThoseWhoRelyOnTheOrderOfCommitsRefuseAnEarlierPlace) {
  EXPECT_ERROR(Buy(true), Code::kConflict, "strict");
  watched_.Add(KeyRange::Prefix("order/"));
  EXPECT_ERROR(Buy(), Code::kConflict, "is being watched");
}

}  // namespace
}  // namespace baton
