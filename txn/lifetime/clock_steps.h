#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/clock.h"
#include "txn/common/progress.h"

namespace baton {

// Notices when the wall clock is set. A step that lasts becomes the clock's skew, so that what is
// stored and reported agrees with the wall clock again. One that is soon taken back leaves no
// trace.
//
// Threads: Check from one at a time, and count from any.
class ClockSteps {
 public:
  static constexpr std::chrono::seconds kSettleTime{5};

  ClockSteps(Clock& clock, const ProgressCallback& warn)
      : clock_(clock), warn_(warn), seen_(clock.skew()), seen_since_(clock.Now()) {}

  void Check();
  std::uint64_t count() const { return count_.load(); }

 private:
  Clock& clock_;
  const ProgressCallback& warn_;
  std::chrono::milliseconds seen_;  // How far wall time has been ahead since the last step.
  Instant seen_since_;
  std::atomic<std::uint64_t> count_ = 0;
};

}  // namespace baton
