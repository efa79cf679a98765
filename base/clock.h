#pragma once

#include <chrono>

#include "base/types.h"

namespace baton {

using Instant = std::chrono::steady_clock::time_point;

// The source of every time that decides something, so that tests can move it.
//
// Threads: any method, from any thread.
class Clock {
 public:
  static Clock& System();

  virtual ~Clock() = default;

  // Never goes back. For timeouts and ages.
  virtual Instant Now() const = 0;
  virtual UnixMillis WallTime() const = 0;
};

}  // namespace baton
