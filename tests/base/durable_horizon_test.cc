#include "base/durable_horizon.h"

#include <gtest/gtest.h>

#include "base/run_loop.h"
#include "tests/support/assertions.h"

namespace baton {
namespace {

class DurableHorizonAlone : public testing::Test {
 protected:
  WaitStats stats_;
  DurableHorizon durable_{stats_};
  RunLoop loop_;
};

TEST_F(DurableHorizonAlone, WakesOnlyThoseThatItHasReachedAndNeverFalls) {
  Task<Status> near = durable_.Await(10, loop_);
  Task<Status> far = durable_.Await(20, loop_);
  durable_.AdvanceTo(19);
  EXPECT_OK(loop_.Wait(std::move(near)));
  EXPECT_FALSE(far.done());
  durable_.AdvanceTo(5);
  EXPECT_EQ(durable_.position(), 19U);
  durable_.AdvanceTo(20);
  EXPECT_OK(loop_.Wait(std::move(far)));
}

TEST_F(DurableHorizonAlone, ClosingFailsThoseBeyondIt) {
  durable_.AdvanceTo(10);
  Task<Status> waiting = durable_.Await(11, loop_);
  durable_.Close(DurableHorizon::Cause::kLogFailed);
  EXPECT_ERROR(loop_.Wait(std::move(waiting)), Code::kUnavailable);
  EXPECT_ERROR(loop_.Wait(durable_.Await(12, loop_)), Code::kUnavailable);
  EXPECT_OK(loop_.Wait(durable_.Await(10, loop_)));
}

}  // namespace
}  // namespace baton
