#pragma once

#include <coroutine>
#include <vector>

namespace baton::server {

class Worker;

// A condition variable for the coroutines of one worker: co_await Wait() in a loop that checks the
// condition. It needs no mutex, since they all run on one thread.
//
// Threads: its worker's.
class AsyncCondition {
 public:
  struct Awaiter : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { signal->waiters_.push_back(handle); }

    AsyncCondition* signal;
  };

  explicit AsyncCondition(Worker& worker) : worker_(worker) {}

  Awaiter Wait() { return {{}, this}; }

  // Resumes all waiters, once the worker has dealt with its present event.
  void Notify() {
    if (!waiters_.empty()) DeferWaiters();
  }

 private:
  void DeferWaiters();

  Worker& worker_;
  std::vector<std::coroutine_handle<>> waiters_;
};

}  // namespace baton::server
