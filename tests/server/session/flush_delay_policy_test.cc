#include "server/session/flush_delay_policy.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <utility>

namespace baton::server {
namespace {

using namespace std::chrono_literals;

const Instant kStart = Instant() + 1s;

// The microseconds that a spell lasts if an event comes every 10, and commits at these intervals.
std::int64_t SpellWithCommitsEvery(std::int64_t microseconds) {
  FlushDelayPolicy policy(true);
  policy.BeginSpell(kStart, 0);
  std::int64_t passed = 0;
  for (; passed < 5000; passed += 10) {
    policy.NotePoll(true);
    if (policy.EndsSpell(kStart + passed * 1us, 1 + passed / microseconds)) break;
  }
  EXPECT_TRUE(policy.IsBusy(kStart + passed * 1us));
  return passed;
}

TEST(FlushDelay, IsOnlyForAWorkerThatHasNotWaitedLately) {
  FlushDelayPolicy policy(true);
  policy.NoteWait(kStart - 100us, kStart);
  EXPECT_FALSE(policy.IsBusy(kStart + 99us));
  policy.NoteWait(kStart + 10us, kStart + 100us);  // Too short to show that it was idle.
  EXPECT_TRUE(policy.IsBusy(kStart + 100us));
}

TEST(FlushDelay, EndsSoonAfterTheLastCommitAndWithinAMillisecond) {
  EXPECT_EQ(SpellWithCommitsEvery(1'000'000), 150);
  EXPECT_EQ(SpellWithCommitsEvery(200), 150);
  EXPECT_EQ(SpellWithCommitsEvery(100), 1000);
}

TEST(FlushDelay, EndsWhenEnoughPollsInARowFindNothing) {
  for (const auto& [may_busy_poll, polls] : {std::pair(true, 16), std::pair(false, 3)}) {
    FlushDelayPolicy policy(may_busy_poll);
    policy.BeginSpell(kStart, 0);
    for (int poll = 1; poll < 2 * polls; ++poll) {
      policy.NotePoll(poll == polls);
      EXPECT_FALSE(policy.EndsSpell(kStart, 1));
    }
    policy.NotePoll(false);
    EXPECT_TRUE(policy.EndsSpell(kStart, 1));
    EXPECT_FALSE(policy.IsBusy(kStart));

    policy.BeginSpell(kStart + 1s, 1);
    EXPECT_FALSE(policy.EndsSpell(kStart + 1s, 1));
  }
}

TEST(FlushDelay, FindsAWorkerIdleEvenIfEachPollOutlastsASpell) {
  FlushDelayPolicy policy(true);
  int polls = 0;
  for (Instant now = kStart; policy.IsBusy(now) && polls < 100; ++polls) {
    policy.BeginSpell(now, 0);
    policy.NotePoll(false);
    EXPECT_TRUE(policy.EndsSpell(now += 2ms, 0));
  }
  EXPECT_EQ(polls, 16);
}

}  // namespace
}  // namespace baton::server
