#include "proto/poll_policy.h"

#include <gtest/gtest.h>

#include <chrono>

namespace baton::wire {
namespace {

using namespace std::chrono_literals;

TEST(Polling, GoesOnOnlyWhileEventsComeWithinItsWindowAndTheCoreIsFree) {
  const Instant start = Instant() + 1s;
  PollPolicy policy(100us, PollPolicy::When::kAtAnyLoad);
  policy.NoteWait(start - 51us, start - 50us);  // Such as for the end of a write.
  EXPECT_FALSE(policy.ShouldPoll(start, start));
  policy.NoteWait(start - 50us, start);
  EXPECT_TRUE(policy.ShouldPoll(start, start + 99us));
  EXPECT_FALSE(policy.ShouldPoll(start, start + 100us));

  policy.NotePoll(start, start + 2ms);
  EXPECT_FALSE(policy.ShouldPoll(start + 60ms, start + 60ms));
  EXPECT_TRUE(policy.ShouldPoll(start + 70ms, start + 70ms));
  policy.NoteWait(start + 70ms, start + 70ms + 100us);
  EXPECT_FALSE(policy.ShouldPoll(start + 71ms, start + 71ms));

  PollPolicy off(0us, PollPolicy::When::kAtAnyLoad);
  off.NoteWait(start - 5us, start);
  EXPECT_FALSE(off.ShouldPoll(start, start));
}

TEST(Polling, OfAClientGoesOnOnlyWhileItWorksForAThirdOfTheTime) {
  for (const auto when : {PollPolicy::When::kUnderLoad, PollPolicy::When::kAtAnyLoad}) {
    PollPolicy policy(50us, when);
    Instant now = Instant() + 1s;
    const auto polls_after_turns_of = [&](PollPolicy::Duration work) {
      for (int turn = 0; turn < 1000; ++turn) {
        policy.NoteWait(now + work, now + work + 30us);
        now += work + 30us;
      }
      return policy.ShouldPoll(now + work, now + work);
    };
    const bool at_any_load = when == PollPolicy::When::kAtAnyLoad;
    EXPECT_EQ(polls_after_turns_of(14us), at_any_load);
    EXPECT_TRUE(polls_after_turns_of(16us));
    EXPECT_EQ(polls_after_turns_of(14us), at_any_load);
  }
}

TEST(Polling, OfAnIdleClientGoesOnOnlyWhileManyRequestsAwaitQuickAnswers) {
  PollPolicy policy(400us, PollPolicy::When::kUnderLoad);
  Instant now = Instant() + 1s;
  const auto polls_after = [&](PollPolicy::Duration wait, std::size_t backlog) {
    for (int turn = 0; turn < 1000; ++turn, now += wait) policy.NoteWait(now, now + wait);
    policy.NoteBacklog(backlog);
    return policy.ShouldPoll(now, now);
  };
  EXPECT_FALSE(polls_after(200us, 15));
  EXPECT_TRUE(polls_after(200us, 16));
  EXPECT_FALSE(policy.ShouldPoll(now, now + 400us));
  EXPECT_FALSE(polls_after(200us, 1));
  EXPECT_FALSE(polls_after(400us, 10'000));  // Such as workers that wait for jobs.

  EXPECT_TRUE(polls_after(200us, 10'000));
  for (int event = 0; event < 5; ++event, now += 200us) policy.NoteWait(now, now + 200us);
  EXPECT_FALSE(policy.ShouldPoll(now, now));  // None of those was a response.
}

}  // namespace
}  // namespace baton::wire
