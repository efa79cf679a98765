#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

#include "base/executor.h"
#include "base/futex.h"

namespace baton::simulation {

// Blocking code in a simulation: a thread that runs only while its owner waits in Resume. It is the
// executor of the requests that it makes.
//
// Lifetime: it has ended when it is destroyed.
class Fiber final : public Executor {
 public:
  explicit Fiber(std::function<void()> body);

  // For the owner. If what the fiber waits for has come, runs it until it waits again.
  void Resume();
  bool has_ended() const { return has_ended_; }

  // For the fiber. The owner evaluates the condition.
  void WaitUntil(std::function<bool()> condition);
  // Waits until something has been posted, and runs that.
  void RunOnce();

 private:
  enum Turn : std::uint32_t { kOwner, kFiber };

  void Wake() override { is_woken_ = true; }
  void Give(Turn turn);
  void Await(Turn turn);

  FutexWord turn_ = kOwner;
  std::atomic<bool> is_woken_ = false;
  std::function<bool()> condition_ = [] { return true; };
  bool has_ended_ = false;
  std::jthread thread_;
};

}  // namespace baton::simulation
