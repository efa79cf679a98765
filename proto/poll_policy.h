#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "base/clock.h"

namespace baton::wire {

inline constexpr std::chrono::microseconds kServerPollDefault{100};

// Decides whether an I/O thread with nothing to do polls for a moment before it sleeps. Waking a
// thread takes a third of a lone client's round trip. Polling is worth its CPU only while it finds
// something, and only while no other thread wants the core for long.
//
// Threads: that thread's.
class PollPolicy {
 public:
  using Duration = std::chrono::nanoseconds;

  // A client's processor is its application's. So it polls only when waking it would hold up many
  // requests: if it has lately spent a third of its time between waits, or has a long backlog.
  // Requests that wait for a sync or queue for a lock make little work, yet all feel a wake-up.
  enum class When : std::uint8_t { kAtAnyLoad, kUnderLoad };

  PollPolicy(Duration window, When when) : window_(window), when_(when) {}

  // For a wait that began at `began`.
  bool ShouldPoll(Instant began, Instant now) const {
    return waits_are_short_ && now - began < window_ && now >= backoff_until_ &&
           (when_ == When::kAtAnyLoad || began < backlog_until_ || now - began < credit_);
  }

  // How many requests were unanswered on the connection that has just had a response. That soon
  // lapses, or the messages of a watch could keep a thread polling for a backlog that has gone.
  void NoteBacklog(std::size_t requests) {
    backlog_until_ = requests >= kLongBacklog ? woke_ + kBacklogLasts : Instant();
  }

  // The time between two waits counts as work.
  void NoteWait(Instant began, Instant ended) {
    const Duration waited = ended - began;
    const Duration worked = std::min(began - woke_, kCreditMax);
    credit_ = std::clamp(credit_ + kWaitPerWork * worked - waited, -kCreditMax, kCreditMax);
    woke_ = ended;
    if (waited >= kNoWait) waits_are_short_ = waited < window_;
  }

  // After each poll and its yield. A long one means that another thread had the core. Polling then
  // stops for a while, since a sleeping thread would have been woken ahead of that one.
  void NotePoll(Instant began, Instant now) {
    const Duration took = now - began;
    if (took >= kCoreLost) backoff_until_ = now + std::min(kBackoffFactor * took, kBackoffMax);
  }

 private:
  static constexpr Duration kNoWait = std::chrono::microseconds(5);  // The event was there already.
  static constexpr Duration kCoreLost = std::chrono::milliseconds(1);
  static constexpr Duration kBackoffMax = std::chrono::milliseconds(250);
  static constexpr int kBackoffFactor = 32;
  static constexpr Duration kCreditMax = std::chrono::milliseconds(1);
  static constexpr int kWaitPerWork = 2;
  static constexpr std::size_t kLongBacklog = 16;
  static constexpr Duration kBacklogLasts = std::chrono::milliseconds(1);

  const Duration window_;
  const When when_;
  bool waits_are_short_ = false;  // The last one ended within the window.
  Instant backoff_until_;
  Instant woke_;
  Duration credit_{0};  // How much more waiting the recent work pays for.
  Instant backlog_until_;
};

}  // namespace baton::wire
