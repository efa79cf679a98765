#include <gtest/gtest.h>

#include <chrono>

#include "server/session/poll_policy.h"

namespace baton::server {
namespace {

TEST(Polling, GoesOnOnlyWhileEventsComeWithinItsWindowAndTheCoreIsFree) {
  using namespace std::chrono_literals;
  const Instant start = Instant() + 1s;
  PollPolicy policy(100us);
  policy.NoteWait(1us);  // Such as the end of a write, which says nothing of the clients.
  EXPECT_FALSE(policy.ShouldPoll(start, start));
  policy.NoteWait(50us);
  EXPECT_TRUE(policy.ShouldPoll(start, start + 99us));
  EXPECT_FALSE(policy.ShouldPoll(start, start + 100us));

  policy.NotePoll(start, start + 2ms);
  EXPECT_FALSE(policy.ShouldPoll(start + 60ms, start + 60ms));
  EXPECT_TRUE(policy.ShouldPoll(start + 70ms, start + 70ms));
  policy.NoteWait(100us);
  EXPECT_FALSE(policy.ShouldPoll(start + 70ms, start + 70ms));

  PollPolicy off(0us);
  off.NoteWait(5us);
  EXPECT_FALSE(off.ShouldPoll(start, start));
}

}  // namespace
}  // namespace baton::server
