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
    while (!passings_.empty() && passings_.front().durable <= oldest) passings_.pop_front();
    if (oldest >= readers.durable) return {};
    if (passings_.empty() ||
        (now - passings_.back().time >= kPause && readers.durable > passings_.back().durable)) {
      passings_.push_back({readers.durable, now});
    }
    return std::chrono::floor<std::chrono::milliseconds>(now - passings_.front().time);
  }

 private:
  static constexpr std::chrono::seconds kPause{1};

  struct Passing {
    Position durable;
    Instant time;
  };

  std::deque<Passing> passings_;  // All beyond the oldest snapshot.
};

}  // namespace baton
