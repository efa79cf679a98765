#include "wal/inserter.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/coding.h"
#include "base/run_loop.h"
#include "tests/support/seed.h"

namespace baton::wal {
namespace {

TEST(Inserter, VisibleHorizonStopsAtTheOldestUnfinishedRecord) {
  WaitStats stats;
  Inserter inserter(100, 4, 4096, stats);
  RunLoop loop;
  std::optional<Task<>> waiting;
  {
    Inserter::Slot first = inserter.Claim();
    EXPECT_EQ(first.Reserve(6), 110U);
    {
      Inserter::Slot second = inserter.Claim();
      EXPECT_EQ(second.Reserve(6), 120U);
      second.Write("second");
    }
    EXPECT_EQ(inserter.Visible(), 100U);
    waiting.emplace(inserter.UntilVisible(120, loop, WaitKind::kVisibility));
    EXPECT_FALSE(waiting->done());
    first.Skip();
  }
  loop.Wait(*std::move(waiting));
  EXPECT_EQ(inserter.Visible(), 120U);
}

// More threads than slots, and a ring so small that many records travel by reference.
TEST(Inserter, ConcurrentRecordsComeOutWholeAtTheirPositions) {
  constexpr int kThreads = 6;
  const int each = TestRounds(2000);
  const std::uint64_t seed = TestSeed();
  WaitStats stats;
  Inserter inserter(0, 2, 4096, stats);

  std::vector<std::map<Position, std::string>> written(kThreads);
  std::atomic<int> running = kThreads;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      std::mt19937_64 random(seed + t);
      for (int i = 0; i < each; ++i) {
        std::string payload(random() % (i % 100 == 0 ? 9000 : 90), static_cast<char>(random()));
        Inserter::Slot slot = inserter.Claim();
        written[t][slot.Reserve(payload.size())] = payload;
        slot.Write(std::move(payload));
      }
      --running;
    });
  }

  std::string stream;
  for (bool last = false; !last; std::this_thread::yield()) {
    last = running == 0;
    const Position visible = inserter.Visible();
    while (stream.size() < visible) {
      const std::size_t from = stream.size();
      stream.resize(std::min<std::size_t>(visible, from + 1001));
      inserter.CopyOut(from, stream.size() - from, &stream[from]);
    }
    inserter.Discard(visible);
  }
  threads.clear();

  std::map<Position, std::string> expected;
  for (auto& part : written) expected.merge(part);
  std::map<Position, std::string> found;
  for (Decoder decoder(stream); !decoder.done();) {
    const std::string_view payload = decoder.Bytes(decoder.Fixed<RecordHeader>());
    found[stream.size() - decoder.rest().size()] = payload;
  }
  EXPECT_EQ(std::ssize(found), kThreads * each);
  EXPECT_TRUE(found == expected);
}

}  // namespace
}  // namespace baton::wal
