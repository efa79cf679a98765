// The workload against the engine, on real threads.

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <random>
#include <stop_token>
#include <string_view>
#include <thread>

#include "base/pause_point.h"
#include "tests/checker/engine_driver.h"
#include "tests/checker/workload.h"
#include "tests/support/assertions.h"
#include "tests/support/restless_heap.h"
#include "tests/support/seed.h"
#include "tests/support/test_database.h"

namespace baton::history {
namespace {

using std::chrono::microseconds;

// The windows between the protocol's steps are nanoseconds wide. Where it can, this makes the
// calling thread doze off in one now and then.
void Stumble() {
#ifdef BATON_PAUSE_POINTS
  const auto seed = std::hash<std::thread::id>()(std::this_thread::get_id());
  at_pause_point = [random = std::minstd_rand(seed)](std::string_view) mutable {
    if (random() % 24 == 0) std::this_thread::sleep_for(microseconds(random() % 200));
  };
#endif
}

class Threads : public testing::Test {
 protected:
  void ExpectSerializable(int rounds) {
    TestDatabase db(options_);
    const std::jthread janitor([&db](const std::stop_token& stop) {
      Stumble();
      for (int sweeps = 1; !stop.stop_requested(); ++sweeps) {
        db.maintenance().Sweep();
        if (sweeps % 256 == 0) {
          EXPECT_OK(db.maintenance().Checkpoint());
        }
        std::this_thread::sleep_for(microseconds(200));
      }
    });
    const Connect connect = [&db](const std::function<void(Driver&)>& work) {
      Stumble();
      RunLoop loop;
      EngineDriver driver(db.database(), loop);
      work(driver);
    };
    ExpectSerializableOnThreads(connect, mix_, TestRounds(rounds), threads_);
  }

  DatabaseOptions options_ = TestDatabase::DefaultOptions();
  Mix mix_;
  int threads_ = 5;
};

TEST_F(Threads, EveryPathIsSerializable) { ExpectSerializable(6); }

class ThreadCounts : public Threads, public testing::WithParamInterface<int> {};

TEST_P(ThreadCounts, EveryPathIsSerializable) {
  threads_ = GetParam();
  mix_.keys = std::max(mix_.keys, 2 * threads_);
  options_.background_maintenance = true;
  ExpectSerializable(4);
}

INSTANTIATE_TEST_SUITE_P(, ThreadCounts, testing::Values(2, 8, 32),
                         testing::PrintToStringParamName());

TEST_F(Threads, SerializableWhenAllWantTheSameFewKeys) {
  mix_.keys = 3;
  options_.grant_order = GrantOrder::kFifo;
  ExpectSerializable(3);
}

TEST_F(Threads, SerializableWhileTheIndexSplitsAndMerges) {
  mix_.keys = 160;
  ExpectSerializable(2);
}

TEST_F(Threads, SerializableWhileRecordsAndVersionsMoveInMemory) {
  RestlessHeap heap;
  options_.heap = &heap;
  mix_.keys = 20;
  // No worker waits for the thread that moves them.
  for (int run = 0; run < 20 && heap.moves() <= 100; ++run) ExpectSerializable(4);
  EXPECT_GT(heap.moves(), 100U);
}

TEST_F(Threads, SerializableWhenRangeStampsAreEvictedAtOnce) {
  options_.range_stamps = 1;
  ExpectSerializable(3);
}

TEST_F(Threads, SerializableWhenReadSetsAreCoarsened) {
  options_.limits.read_set_entries = 1;
  ExpectSerializable(3);
}

TEST_F(Threads, SerializableWhenEachItemIsAPage) {
  options_.limits.page_bytes = 1;
  ExpectSerializable(3);
}

TEST_F(Threads, SerializableWithOneLogSlot) {
  options_.log.slots = 1;
  ExpectSerializable(2);
}

TEST_F(Threads, SerializableWithTwoLogSlotsAndEverythingElseTiny) {
  options_.log.slots = 2;
  options_.range_stamps = 2;
  options_.limits.read_set_entries = 2;
  options_.background_maintenance = true;
  ExpectSerializable(3);
}

}  // namespace
}  // namespace baton::history
