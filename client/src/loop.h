#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "proto/poll_policy.h"

namespace grpc {
class CompletionQueue;
}

namespace baton::client {

// The tag of an operation on a Loop's queue.
class Event {
 public:
  virtual ~Event() = default;
  virtual void Complete(bool ok) = 0;
};

// Counts what can still put events on the loops of one client. gRPC aborts on an operation started
// after its queue shut down, and one loop's callback may start one on another, so they stop as one.
//
// Threads: any method, from any thread.
class Activity {
 public:
  class Hold {
   public:
    explicit Hold(Activity& activity) : activity_(activity) { ++activity_.holds_; }
    ~Hold() {
      if (--activity_.holds_ == 0) activity_.holds_.notify_all();
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

   private:
    Activity& activity_;
  };

  void AwaitIdle() const {
    for (int holds = holds_; holds != 0; holds = holds_) holds_.wait(holds);
  }

 private:
  std::atomic<int> holds_ = 0;
};

// An I/O thread and its completion queue.
//
// Threads:  any method, from any thread, except those that say otherwise.
// Lifetime: destroyed only once its Activity is idle.
class Loop {
 public:
  Loop(Activity& activity, std::chrono::microseconds busy_poll);
  ~Loop();

  static bool OnAnyIoThread();
  // The calling thread's loop, if it belongs to the same client as this one.
  Loop* CurrentSibling() const;

  // Runs `task` on this loop's thread.
  void Post(std::function<void()> task, std::chrono::milliseconds delay = {});

  // Runs `task` once the present event is handled. From this loop's thread only.
  void Defer(std::function<void()> task) { deferred_.push_back(std::move(task)); }
  // Rises each time that the deferred tasks have run. From this loop's thread only.
  std::uint64_t turn() const { return turn_; }
  // From this loop's thread only.
  wire::PollPolicy& polling() { return polling_; }

  grpc::CompletionQueue& queue() { return *queue_; }
  Activity& activity() { return activity_; }

 private:
  void Run();

  Activity& activity_;
  const std::unique_ptr<grpc::CompletionQueue> queue_;
  std::vector<std::function<void()>> deferred_;
  std::uint64_t turn_ = 0;
  wire::PollPolicy polling_;
  std::thread thread_;
};

}  // namespace baton::client
