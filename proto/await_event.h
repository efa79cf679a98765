#pragma once

// Includes gRPC.

#include <grpcpp/completion_queue.h>

#include <thread>
#include <utility>

#include "base/clock.h"
#include "proto/poll_policy.h"

namespace baton::wire {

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
  policy.NoteWait(began, Instant::clock::now());
  return got;
}

}  // namespace baton::wire
