#pragma once

#include <algorithm>
#include <chrono>

#include "base/clock.h"

namespace baton::server {

inline constexpr std::chrono::microseconds kBusyPollDefault{100};

// Decides whether a worker with nothing to do polls for a moment before it sleeps. Waking a thread
// takes a third of a lone client's round trip. Polling is worth its CPU only while it finds
// something, and only while no other thread wants the core for long.
//
// Threads: its worker's.
class PollPolicy {
 public:
  using Duration = std::chrono::nanoseconds;

  explicit PollPolicy(Duration window) : window_(window) {}

  // For a wait that began at `began`.
  bool ShouldPoll(Instant began, Instant now) const {
    return busy_ && now - began < window_ && now >= backoff_until_;
  }

  void NoteWait(Duration waited) {
    if (waited >= kNoWait) busy_ = waited < window_;
  }

  // After each poll and its yield. A long one means that another thread had the core. Polling then
  // stops for a while, since a sleeping worker would have been woken ahead of that thread.
  void NotePoll(Instant began, Instant now) {
    const Duration took = now - began;
    if (took >= kCoreLost) backoff_until_ = now + std::min(kBackoffFactor * took, kBackoffMax);
  }

 private:
  static constexpr Duration kNoWait = std::chrono::microseconds(5);  // The event was there already.
  static constexpr Duration kCoreLost = std::chrono::milliseconds(1);
  static constexpr Duration kBackoffMax = std::chrono::milliseconds(250);
  static constexpr int kBackoffFactor = 32;

  const Duration window_;
  bool busy_ = false;  // The last wait ended within the window.
  Instant backoff_until_;
};

}  // namespace baton::server
