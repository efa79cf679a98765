#pragma once

#include <coroutine>
#include <functional>
#include <vector>

#include "base/task.h"

namespace baton::server {

class Worker;

// Where one worker's requests wait until there is memory for a large reply.
//
// Threads:  its worker's.
// Lifetime: that of its worker.
class ReplyMemoryQueue {
 public:
  explicit ReplyMemoryQueue(Worker& worker) : worker_(worker) {}

  // Ends once `may_go` holds. Its caller must take the room before it next suspends.
  Task<> Await(std::function<bool()> may_go);

  // Call when memory has been freed or a call has been stopped. The waiters are looked at once the
  // worker has dealt with its present event.
  void WakeWaiters() {
    if (!waiters_.empty() && !wake_scheduled_) WakeWaitersLater();
  }

 private:
  struct Waiter {
    std::function<bool()> may_go;
    std::coroutine_handle<> handle;
  };

  struct Suspension : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { waiter->handle = handle; }

    Waiter* waiter;
  };

  Detached WakeWaitersLater();

  Worker& worker_;
  std::vector<Waiter*> waiters_;  // Oldest first.
  bool wake_scheduled_ = false;
  bool newest_next_ = false;
};

}  // namespace baton::server
