#pragma once

#include <atomic>
#include <chrono>

#include "base/clock.h"

namespace baton {

// Stands still until it is told to move.
//
// Threads: any method, from any thread.
class FakeClock final : public Clock {
 public:
  Instant Now() const override { return Instant(std::chrono::milliseconds(elapsed_ms_.load())); }
  UnixMillis WallTime() const override { return SteadyTime() + stepped_ms_.load(); }
  UnixMillis SteadyTime() const override { return kStart + elapsed_ms_.load(); }

  void Advance(std::chrono::milliseconds time) { elapsed_ms_ += time.count(); }
  // Sets the wall clock alone.
  void Step(std::chrono::milliseconds by) { stepped_ms_ += by.count(); }

 private:
  static constexpr UnixMillis kStart = 1'700'000'000'000;

  std::atomic<std::int64_t> elapsed_ms_ = 1;
  std::atomic<std::int64_t> stepped_ms_ = 0;
};

}  // namespace baton
