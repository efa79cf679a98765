#include "base/clock.h"

#include <ctime>

namespace baton {
namespace {

std::chrono::nanoseconds ReadClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

class SystemClock final : public Clock {
 public:
  Instant Now() const override { return std::chrono::steady_clock::now(); }
  Instant CoarseNow() const override { return Instant(ReadClock(CLOCK_MONOTONIC_COARSE)); }

  UnixMillis WallTime() const override { return ReadClock(CLOCK_REALTIME) / kMillisecond; }

  // Unlike Now, this counts the time for which the machine was suspended.
  UnixMillis SteadyTime() const override {
    return (booted_ + ReadClock(CLOCK_BOOTTIME)) / kMillisecond;
  }

 private:
  static constexpr std::chrono::milliseconds kMillisecond{1};

  const std::chrono::nanoseconds booted_ = ReadClock(CLOCK_REALTIME) - ReadClock(CLOCK_BOOTTIME);
};

}  // namespace

Clock& Clock::System() {
  // Never destroyed, since a database's threads may still run while the process exits.
  static SystemClock& clock = *new SystemClock;
  return clock;
}

}  // namespace baton
