#pragma once

// The threads of a load, and their pace.

#include <chrono>
#include <cstdint>
#include <functional>
#include <random>
#include <stop_token>
#include <vector>

#include "baton/status.h"

namespace baton::stress {

// Goes on until it is stopped, or has seen the server break a promise.
using Activity = std::function<Status(const std::stop_token&)>;

// Gives each a thread, and stops them all after `duration`, a failure, or a signal that
// bench::HoldInterrupts has kept. Returns the first failure.
Status RunTogether(const std::vector<Activity>& activities, std::chrono::seconds duration);

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::uint64_t Next() { return random_(); }
  int Below(int bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int chances) { return Below(chances) == 0; }

  // Sleeps for a time that averages one second in `rate`.
  void Pace(int rate);

 private:
  std::mt19937_64 random_;
};

}  // namespace baton::stress
