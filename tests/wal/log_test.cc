#include "wal/log.h"

#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <random>
#include <string>
#include <thread>

#include "base/error.h"
#include "base/run_loop.h"
#include "tests/support/assertions.h"
#include "tests/support/fake_disk.h"
#include "tests/support/seed.h"

namespace baton::wal {
namespace {

using Records = std::map<Position, std::string>;

class LogTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(disk_->CreateDirectory("/wal"));
    log_ = Must(Log::Open(location(), {}, Options(), durable_.emplace(stats_), stats_));
  }

  void TearDown() override { disk_->ResumeSyncs(); }

  LogOptions Options() {
    return {.ring_bytes = 16 * kKiB,
            .segment_bytes = kSegmentBytesMin,
            .seal_after = std::chrono::hours(1),
            .on_failure = [this](const Status&) { ++failures_; }};
  }

  Location location() const { return {disk_.get(), "/wal", 42}; }

  Result<Position> Append(std::string payload, bool unhurried = false) {
    BATON_TRY(loop_.Wait(log_->TakeCredit(payload.size(), Log::Priority::kOrdinary, loop_)));
    Position end = 0;
    {
      Inserter::Slot slot = log_->inserter().Claim();
      end = slot.Reserve(payload.size());
      slot.Write(std::move(payload));
    }
    unhurried ? log_->RequestFlushSoon() : log_->RequestFlush();
    return end;
  }

  Task<bool> Durable(Position end) { co_return co_await durable_->Until(end, loop_); }

  Position Commit(const std::string& payload) {
    const Position end = Must(Append(payload));
    EXPECT_TRUE(loop_.Wait(Durable(end)));
    return end;
  }

  void Stop() {
    disk_->ResumeSyncs();
    log_.reset();
  }

  void CutPower(const FakeDisk::Luck& luck) {
    std::unique_ptr<FakeDisk> after = disk_->AfterPowerCut(luck);
    Stop();
    disk_ = std::move(after);
  }

  Result<Records> Reopen(Position from = 0) {
    Stop();
    Records records;
    const auto state = Replay(location(), from, [&](std::string_view payload, Position end) {
      records[end] = payload;
      return Status();
    });
    BATON_TRY(state);
    auto log = Log::Open(location(), *state, Options(), durable_.emplace(stats_), stats_);
    BATON_TRY(log);
    log_ = *std::move(log);
    return records;
  }

  void FlipByte(std::uint64_t segment, std::size_t offset) {
    disk_->Damage(location().PathOf(segment), [offset](std::string& bytes) { bytes[offset] ^= 1; });
  }

  std::unique_ptr<FakeDisk> disk_ = std::make_unique<FakeDisk>();
  WaitStats stats_;
  std::optional<DurableHorizon> durable_;
  RunLoop loop_;
  std::atomic<int> failures_ = 0;
  std::unique_ptr<Log> log_;
};

TEST_F(LogTest, RecordsThatArriveDuringASyncShareTheNext) {
  disk_->StallSyncs();
  ASSERT_OK(Append("first"));
  disk_->AwaitStalledSync();
  Position last = 0;
  for (int i = 0; i < 100; ++i) last = Must(Append("more"));
  EXPECT_LT(durable_->position(), last);
  disk_->ResumeSyncs();
  ASSERT_TRUE(loop_.Wait(Durable(last)));
  EXPECT_EQ(log_->stats().syncs, 2U);
}

// The log seals only after an hour, so a request that got lost would hang this.
TEST_F(LogTest, UnhurriedRecordIsSyncedWheneverItComes) {
  for (int i = 0; i < 200; ++i) {
    ASSERT_OK(Append("before", i % 2 == 0));
    std::this_thread::sleep_for(std::chrono::microseconds(i * 7));
    ASSERT_TRUE(loop_.Wait(Durable(Must(Append("last", true)))));
  }
  EXPECT_EQ(Must(Reopen()).size(), 400U);
}

TEST_F(LogTest, SyncThatEndsDuringABurstDoesNotSplitIt) {
  disk_->StallSyncs();
  const Position first = Must(Append("first"));
  disk_->AwaitStalledSync();
  const Position second = Must(Append("second"));
  Position last = 0;
  {
    const Log::FlushBatchScope flush_batch(*log_);
    ASSERT_OK(Append("start of the burst"));
    disk_->ResumeSyncs();
    ASSERT_TRUE(loop_.Wait(Durable(first)) && loop_.Wait(Durable(second)));
    EXPECT_EQ(durable_->position(), second);
    last = Must(Append("end of the burst"));
  }
  ASSERT_TRUE(loop_.Wait(Durable(last)));
  EXPECT_EQ(log_->stats().syncs, 3U);
}

TEST_F(LogTest, RecordLargerThanRingAndSegmentsSurvives) {
  const std::string large(20 * kSegmentBytesMin, 'L');
  const Records expected = {{Commit("before"), "before"}, {Commit(large), large}};
  CutPower([] { return false; });
  EXPECT_TRUE(Must(Reopen()) == expected);
}

TEST_F(LogTest, TornFlushIsDroppedThoughItsSecondBlockPersisted) {
  const Position kept = Commit("kept");
  disk_->StallSyncs();
  const Position torn = Must(Append(std::string(6000, 't')));
  disk_->AwaitStalledSync();
  int block = 0;
  CutPower([&block] { return block++ > 0; });

  EXPECT_EQ(Must(Reopen()), (Records{{kept, "kept"}}));
  const Position next = Commit("next");
  EXPECT_GT(next, torn) << "a position that the last run reserved was used again";
  EXPECT_EQ(Must(Reopen()), (Records{{kept, "kept"}, {next, "next"}}));
}

TEST_F(LogTest, DamageToASyncedRecordIsRefusedByFileAndOffset) {
  for (const char* payload : {"one", "two", "three"}) Commit(payload);
  CutPower([] { return false; });
  FlipByte(1, 2 * kBlockBytes + sizeof(FrameHeader) + 5);
  EXPECT_ERROR(Reopen(), Code::kCorruption,
               "000000000001.wal\": synced records are damaged at byte 8192");
}

TEST_F(LogTest, SealExposesDamageToTheLastFlush) {
  Commit("last");
  Stop();
  FlipByte(1, kBlockBytes + sizeof(FrameHeader));
  EXPECT_ERROR(Reopen(), Code::kCorruption, "at byte 4096");
}

TEST_F(LogTest, ShortenedOrMissingSegmentsAreRefused) {
  for (int i = 0; i < 40; ++i) Commit("record");
  Stop();
  const std::unique_ptr<FakeDisk> intact = disk_->AfterPowerCut();

  disk_->Damage(location().PathOf(2), [](std::string& bytes) { bytes.resize(3 * kBlockBytes); });
  EXPECT_ERROR(Reopen(), Code::kCorruption, "02.wal\": the file is cut short at byte 12288");

  disk_ = intact->AfterPowerCut();
  ASSERT_OK(disk_->Remove(location().PathOf(2)));
  EXPECT_ERROR(Reopen(), Code::kCorruption, "02.wal\": the file is missing");

  disk_ = intact->AfterPowerCut();
  ASSERT_OK(disk_->Remove(location().PathOf(1)));
  EXPECT_ERROR(Reopen(), Code::kCorruption, "synced records are missing");

  disk_ = intact->AfterPowerCut();
  for (int newest = 3; newest < 10; ++newest) ASSERT_OK(disk_->Remove(location().PathOf(newest)));
  EXPECT_ERROR(Reopen(), Code::kCorruption, "03.wal\": the file is missing");
}

TEST_F(LogTest, CutSegmentsHaveMadeRoomForTheReserveOnceItIsAwaited) {
  for (int round = 0; round < 20; ++round) {
    Position end = 0;
    for (int i = 0; i < 30; ++i) end = Commit(std::string(kSegmentBytesMin, 'v'));
    disk_->SetCapacity(disk_->used_bytes());
    if (round % 4 == 0) {  // After a failure, the thread that deletes segments pauses.
      EXPECT_ERROR(loop_.Wait(log_->TakeCredit(100 * kMiB, Log::Priority::kOrdinary, loop_)),
                   Code::kUnavailable);
    }
    log_->SetReserve({{.bytes = 10 * kSegmentBytesMin}});
    log_->Cut(end);
    log_->AwaitReserve();
    // A spare that was being made before the reserve was set may have taken some.
    ASSERT_GE(disk_->free_bytes(), 9 * kSegmentBytesMin);
    log_->SetReserve(std::nullopt);
    disk_->SetCapacity(std::nullopt);
  }
}

TEST_F(LogTest, NothingIsAcknowledgedAfterAFailedSync) {
  const Position kept = Commit("kept");
  disk_->FailNextSync();
  EXPECT_FALSE(loop_.Wait(Durable(Must(Append("lost")))));
  EXPECT_EQ(failures_, 1);
  EXPECT_ERROR(Append("later"), Code::kUnavailable);
  EXPECT_EQ(durable_->position(), kept);
}

TEST_F(LogTest, FullDiskRefusesWritersUntilThereIsRoom) {
  disk_->SetFull(true);
  Records expected;
  Result<Position> end = Append("record");
  for (; end.ok(); end = Append("record")) {
    ASSERT_TRUE(loop_.Wait(Durable(*end)));
    expected[*end] = "record";
  }
  EXPECT_ERROR(end, Code::kUnavailable, "No space left");
  EXPECT_EQ(failures_, 0);

  disk_->SetFull(false);
  while (!(end = Append("again")).ok()) std::this_thread::yield();
  expected[*end] = "again";
  EXPECT_EQ(Must(Reopen()), expected);
  EXPECT_EQ(Must(Reopen()), expected);
}

// Segments roll, are cut and are recycled all the while, and each cut keeps a random half of what
// was not synced.
TEST_F(LogTest, EveryPowerCutLeavesAPrefixThatHoldsAllAcknowledgedRecords) {
  std::mt19937_64 random(TestSeed());
  Records appended;
  Position applied = 0;
  std::uint64_t segments_cut = 0;
  for (int round = 0; round < TestRounds(150); ++round) {
    for (std::uint64_t left = random() % 25; left > 0; --left) {
      const std::string payload(random() % (random() % 10 == 0 ? 100'000 : 3000),
                                static_cast<char>(random()));
      const Position end = Must(Append(payload));
      appended[end] = payload;
      ASSERT_TRUE(random() % 2 == 0 || loop_.Wait(Durable(end)));
      if (random() % 8 == 0) log_->Cut(applied = durable_->position());
    }
    const Position acknowledged = durable_->position();
    segments_cut += log_->stats().segments_cut;
    CutPower([&random] { return random() % 2 == 0; });

    const Records found = Must(Reopen(applied));
    appended.erase(appended.begin(), appended.upper_bound(applied));
    const Position reached = found.empty() ? 0 : found.rbegin()->first;
    appended.erase(appended.upper_bound(std::max(reached, acknowledged)), appended.end());
    ASSERT_TRUE(found == appended) << "round " << round;
  }
  EXPECT_GT(segments_cut, 0U);
}

}  // namespace
}  // namespace baton::wal
