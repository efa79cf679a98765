#include <gtest/gtest.h>

#include <chrono>
#include <optional>

#include "server/rpc/read_ahead_policy.h"
#include "server/rpc/read_delay_policy.h"

namespace baton::server {
namespace {

TEST(ReadingAhead, HoldsRepliesOnlyBrieflyAndSeldomLooksInVain) {
  using namespace std::chrono_literals;
  const Instant start;
  ReadAheadPolicy ahead;
  EXPECT_TRUE(ahead.ShouldReadAhead(start));
  ahead.NoteReadAhead(true);
  EXPECT_TRUE(ahead.ShouldReadAhead(start + 200us));
  ahead.NoteReadAhead(true);
  EXPECT_FALSE(ahead.ShouldReadAhead(start + 250us));

  int looks = 0;
  for (int batch = 0; batch < 6400; ++batch) {
    ahead.NoteWrite();
    if (!ahead.ShouldReadAhead(start)) continue;
    ahead.NoteReadAhead(false);
    ++looks;
  }
  EXPECT_NEAR(looks, 100, 10);
}

TEST(ReadDelay, IsOnlyForAClientThatHasBeenAwaitingQuickReplies) {
  using namespace std::chrono_literals;
  ReadDelayPolicy late;
  const auto waits_in = [&late](int requests, std::optional<std::chrono::nanoseconds> took) {
    int waits = 0;
    for (int i = 0; i < requests; ++i) {
      waits += late.ShouldWait() ? 1 : 0;
      late.NoteReply(took);
    }
    return waits;
  };
  EXPECT_EQ(waits_in(4, 100us), 0);
  EXPECT_EQ(waits_in(160, 100us), 150);
  EXPECT_EQ(waits_in(160, 3ms), 150);
  EXPECT_EQ(waits_in(100, std::nullopt), 1);
  EXPECT_EQ(waits_in(100, 5ms), 0);
}

}  // namespace
}  // namespace baton::server
