#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "baton/types.h"

namespace baton {

using Instant = std::chrono::steady_clock::time_point;

// The source of every time that decides something, so that tests can move it.
//
// The machine's wall clock may be set at any moment, and no lifetime must end early for that. So in
// memory all lifetimes are in *steady time*: the wall clock as it was when the process began, plus
// the time since. Only files and clients see wall time.
//
// Threads: any method, from any thread.
class Clock {
 public:
  static Clock& System();

  virtual ~Clock() = default;

  // Never goes back. For timeouts and ages.
  virtual Instant Now() const = 0;
  // Up to a few milliseconds behind Now, and far quicker to read.
  virtual Instant CoarseNow() const { return Now(); }
  virtual UnixMillis WallTime() const = 0;
  virtual UnixMillis SteadyTime() const = 0;

  // How far wall time is taken to be ahead of steady time. See ClockSteps.
  std::chrono::milliseconds skew() const { return std::chrono::milliseconds(skew_.load()); }
  void set_skew(std::chrono::milliseconds skew) { skew_.store(skew.count()); }

  // Both keep 0, which stands for never.
  UnixMillis ToWall(UnixMillis steady) const { return Shift(steady, skew_.load()); }
  UnixMillis ToSteady(UnixMillis wall) const { return Shift(wall, -skew_.load()); }

  // The wall time, but for a step that has not lasted yet.
  UnixMillis SettledTime() const { return ToWall(SteadyTime()); }

 private:
  static UnixMillis Shift(UnixMillis time, UnixMillis by) {
    if (time == 0 || by == 0) return time;
    return __builtin_add_overflow(time, by, &time) ? INT64_MAX : std::max<UnixMillis>(time, 1);
  }

  std::atomic<UnixMillis> skew_ = 0;
};

}  // namespace baton
