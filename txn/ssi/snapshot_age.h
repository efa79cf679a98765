#pragma once

#include <chrono>
#include <deque>

#include "base/clock.h"
#include "storage/pruner.h"

namespace baton {

// How long the oldest snapshot has been out of date. Worked out from where D was at what time, so
// that taking a snapshot need not read the clock.
//
// Threads: one at a time.
class SnapshotAge {
 public:
  // Call often. The answer may be short by up to a second.
  std::chrono::milliseconds Update(const Readers& readers, Instant now) {
    const Position oldest = readers.snapshots.empty() ? readers.durable : readers.snapshots.front();
    while (!samples_.empty() && samples_.front().durable <= oldest) samples_.pop_front();
    if (oldest >= readers.durable) return {};
    if (samples_.empty() ||
        (now - samples_.back().time >= kPause && readers.durable > samples_.back().durable)) {
      samples_.push_back({readers.durable, now});
    }
    return std::chrono::floor<std::chrono::milliseconds>(now - samples_.front().time);
  }

 private:
  static constexpr std::chrono::seconds kPause{1};

  struct Sample {
    Position durable;
    Instant time;
  };

  std::deque<Sample> samples_;  // All beyond the oldest snapshot.
};

}  // namespace baton
