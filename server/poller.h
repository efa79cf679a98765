#pragma once

// Includes gRPC.

#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/clock.h"

namespace baton::server {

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
    return busy_ && now - began < window_ && now >= resting_until_;
  }

  void NoteWait(Duration waited) {
    if (waited >= kNoWait) busy_ = waited < window_;
  }

  // Of one look and one yield. A sleeper would have been woken ahead of whoever kept the core.
  void NotePoll(Instant began, Instant now) {
    const Duration took = now - began;
    if (took >= kCoreLost) resting_until_ = now + std::min(kRestFactor * took, kRestMax);
  }

 private:
  static constexpr Duration kNoWait = std::chrono::microseconds(5);  // The event was there already.
  static constexpr Duration kCoreLost = std::chrono::milliseconds(1);
  static constexpr Duration kRestMax = std::chrono::milliseconds(250);
  static constexpr int kRestFactor = 32;

  const Duration window_;
  bool busy_ = false;  // The last wait ended within the window.
  Instant resting_until_;
};

// CompletionQueue::Next, after as much polling as the policy allows.
inline bool AwaitEvent(grpc::CompletionQueue& queue, PollPolicy& policy, void** tag, bool* ok) {
  using Queue = grpc::CompletionQueue;
  const Instant began = Instant::clock::now();
  Queue::NextStatus status = Queue::TIMEOUT;
  for (Instant now = began; policy.ShouldPoll(began, now);) {
    status = queue.AsyncNext(tag, ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
    if (status != Queue::TIMEOUT) break;
    std::this_thread::yield();
    const Instant before = std::exchange(now, Instant::clock::now());
    policy.NotePoll(before, now);
  }
  const bool got = status == Queue::TIMEOUT ? queue.Next(tag, ok) : status == Queue::GOT_EVENT;
  policy.NoteWait(Instant::clock::now() - began);
  return got;
}

}  // namespace baton::server
