#include "txn/lifetime/clock_steps.h"

#include <fmt/format.h>

#include "base/units.h"

namespace baton {
namespace {

// The kernel slews both clocks alike, so they differ only by steps. Smaller ones add up to this.
constexpr std::chrono::milliseconds kStepMin{100};

}  // namespace

void ClockSteps::Check() {
  const UnixMillis steady = clock_.SteadyTime();
  const std::chrono::milliseconds ahead(clock_.WallTime() - steady);
  // This thread may have lost its core between the two.
  if (clock_.SteadyTime() - steady > 1) return;

  const std::chrono::milliseconds step = ahead - seen_;
  if (std::chrono::abs(step) < kStepMin) {
    if (clock_.skew() != seen_ && clock_.Now() - seen_since_ >= kSettleTime) clock_.set_skew(seen_);
    return;
  }
  seen_ = std::chrono::abs(ahead - clock_.skew()) < kStepMin ? clock_.skew() : ahead;
  seen_since_ = clock_.Now();
  ++count_;
  if (!warn_) return;
  warn_(
      fmt::format("the wall clock was set {} by {}; lifetimes and ids keep the time they had left",
                  step.count() > 0 ? "forward" : "back", FormatDuration(std::chrono::abs(step))));
}

}  // namespace baton
