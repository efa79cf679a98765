#pragma once

#include <coroutine>
#include <vector>

namespace baton::server {

class Worker;

// A condition variable for the coroutines of one worker.
class Signal {
 public:
  struct Awaiter : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { signal->waiters_.push_back(handle); }

    Signal* signal;
  };

  explicit Signal(Worker& worker) : worker_(worker) {}

  Awaiter Wait() { return {{}, this}; }

  // They go on once the worker has dealt with its present event.
  void Notify() {
    if (!waiters_.empty()) DeferWaiters();
  }

 private:
  void DeferWaiters();

  Worker& worker_;
  std::vector<std::coroutine_handle<>> waiters_;
};

}  // namespace baton::server
