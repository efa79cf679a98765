#include "storage/versions/record.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace baton {
namespace {

class OneRecord : public testing::Test {
 protected:
  Overwrite& Write(std::string_view value, Position commit, Position serial) {
    Overwrite& intent = record_->SetIntent();
    intent.SetPosition(commit);
    std::unique_ptr<Version> version = Version::Make(value);
    version->commit = commit;
    record_->Install(intent, std::move(version), serial);
    return intent;
  }

  const std::unique_ptr<Record> record_ = Record::Make(KeySpace::kUser, "k");
};

TEST_F(OneRecord, EachSnapshotSeesItsVersionAndTheDirectOverwriter) {
  Write("first", 10, 10);
  Write("second", 20, 15);
  EXPECT_FALSE(record_->VisibleAt(9).present());
  EXPECT_EQ(record_->SeenAt(9).overwriter_commit(), 10U);
  for (const Position snapshot : {10, 19}) {
    const Record::Seen seen = record_->SeenAt(snapshot);
    EXPECT_EQ(seen.version->value(), "first");
    EXPECT_EQ(seen.overwriter_commit(), 20U);
    EXPECT_EQ(seen.overwriter_serial(), 15U);
  }
  EXPECT_EQ(record_->VisibleAt(20).value(), "second");
  EXPECT_EQ(record_->SeenAt(20).overwrite, nullptr);
}

TEST_F(OneRecord, IntentShowsUntilItIsAbandoned) {
  Write("first", 10, 10);
  Overwrite& intent = record_->SetIntent();
  EXPECT_EQ(record_->SeenAt(10).overwrite, &intent);
  EXPECT_EQ(record_->SeenAt(10).overwriter_commit(), kNever);
  intent.SetPosition(20);
  EXPECT_EQ(record_->VisibleAt(25).value(), "first");

  intent.Abandon();
  EXPECT_EQ(record_->SeenAt(10).overwrite, nullptr);
  Write("second", 30, 30);
  EXPECT_EQ(record_->SeenAt(25).overwriter_commit(), 30U);
}

TEST_F(OneRecord, OverwriterIsKnownAfterItsVersionIsPruned) {
  const Overwrite& insert = Write("first", 10, 10);
  const Overwrite& middle = Write("second", 20, 12);
  Overwrite& last = Write("third", 30, 30);
  EXPECT_FALSE(record_->TryUnlink(nullptr, middle));
  ASSERT_TRUE(record_->TryUnlink(nullptr, last));
  const std::unique_ptr<Overwrite> pruned(&last);

  EXPECT_EQ(record_->VisibleAt(10).value(), "first");
  EXPECT_EQ(record_->SeenAt(10).overwriter_serial(), 12U);
  EXPECT_EQ(record_->VisibleAt(20).value(), "third") << "never an older one than it should be";
  EXPECT_EQ(record_->SeenAt(0).overwrite, &insert);
}

TEST(Record, FieldsThatShareAWordLeaveEachOtherAlone) {
  const std::string key(Record::kKeyBytesMax, 'k');
  const auto space = static_cast<KeySpace>(kSpaceCount - 1);
  const std::unique_ptr<Record> record = Record::Make(space, key);
  EXPECT_TRUE(record->TryMarkQueued());
  const Overwrite& intent = record->SetIntent();
  EXPECT_FALSE(record->TryMarkQueued());
  record->ClearQueued();
  EXPECT_FALSE(record->queued());
  EXPECT_EQ(record->overwrites(), &intent);
  EXPECT_EQ(record->space(), space);
  EXPECT_EQ(record->key(), key);
}

TEST(Version, WrongGuessAtOverwritingLeavesNoTrace) {
  const std::unique_ptr<Version> old = Version::Make("old");
  old->commit = 5;
  for (const std::size_t bytes : {0, 100, 2048, 2049}) {
    const std::string value(bytes, 'v');
    for (const bool overwrites : {false, true}) {
      std::unique_ptr<Version> version = Version::Make(value, 77, {.lease = 9}, !overwrites);
      Version::Succeed(overwrites ? *old : Version::Unwritten(), version);
      version->commit = 8;
      EXPECT_EQ(version->value(), value);
      EXPECT_EQ(version->expires_at(), 77);
      EXPECT_EQ(version->metadata(), (overwrites ? Metadata{5, 2, 9} : Metadata{8, 1, 9}));
      EXPECT_EQ(version->footprint_bytes(),
                Version::Make(value, 77, {.lease = 9}, overwrites)->footprint_bytes());
    }
  }
}

TEST(Version, OnlyOneWithALifetimePaysForIt) {
  for (std::size_t bytes = 0; bytes < 20; ++bytes) {
    const std::string value(bytes, '\xff');
    const std::unique_ptr<Version> mortal = Version::Make(value, 1234);
    mortal->set_scheduled(Version::Timer::kExpiry, true);
    const auto copy = mortal->CopyTo(::operator new(mortal->footprint_bytes()));
    EXPECT_EQ(copy->value(), value);
    EXPECT_EQ(copy->expires_at(), 1234);
    EXPECT_TRUE(copy->scheduled(Version::Timer::kExpiry));
    EXPECT_FALSE(copy->scheduled(Version::Timer::kDelay));
    EXPECT_EQ(Version::Make(value)->expires_at(), 0);
  }
  EXPECT_EQ(Version::Make(std::string(100, 'v'))->footprint_bytes(), 112U);
}

}  // namespace
}  // namespace baton
