#pragma once

#include <coroutine>
#include <functional>
#include <vector>

#include "base/task.h"

namespace baton::server {

class Worker;

// Where one worker's requests wait until there is room for a large reply.
//
// Threads: its worker's.
class ReplyLine {
 public:
  explicit ReplyLine(Worker& worker) : worker_(worker) {}

  // Ends once `may_go` holds. Its caller must take the room before it next suspends.
  Task<> Await(std::function<bool()> may_go);

  // Call when someone may be able to go. They do once the present event has been dealt with.
  void Advance() {
    if (!waiters_.empty() && !advancing_) AdvanceLater();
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

  Detached AdvanceLater();

  Worker& worker_;
  std::vector<Waiter*> waiters_;  // Oldest first.
  bool advancing_ = false;
  bool newest_next_ = false;
};

}  // namespace baton::server
