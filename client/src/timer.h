#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <stop_token>

#include "base/units.h"
#include "client/src/loop.h"

namespace baton::client {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

// A timeout of 0 is none, and costs no look at the clock.
inline Deadline DeadlineAfter(std::chrono::milliseconds timeout) {
  if (timeout.count() == 0) return kNoDeadline;
  return Deadline::clock::now() + std::clamp(timeout, {}, kDurationMax);
}

// The inverse. A deadline that has passed leaves the least timeout there is.
inline std::chrono::milliseconds TimeLeft(Deadline deadline) {
  using std::chrono::milliseconds;
  if (deadline == kNoDeadline) return {};
  return std::max(std::chrono::ceil<milliseconds>(deadline - Deadline::clock::now()),
                  milliseconds(1));
}

// Until when a request that leaves now may be repeated, if its idempotency id lasts for `ttl`. A
// later repeat might find the id gone, and run again. The other half is for the way to the server.
inline Deadline RepeatableUntil(std::chrono::milliseconds ttl) {
  return DeadlineAfter(ttl - ttl / 2);
}

// Runs `task` on the loop's thread at `when`, or as soon as a stop is requested on `sooner`.
void RunAt(Loop& loop, Deadline when, const std::stop_token& sooner, std::function<void()> task);

}  // namespace baton::client
