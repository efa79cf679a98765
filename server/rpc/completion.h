#pragma once

#include <coroutine>
#include <utility>

#include "server/session/completion_tag.h"

namespace baton::server {

// Lets a coroutine await a gRPC operation: pass tag() to the call that starts the operation, then
// co_await Wait(), which gives gRPC's `ok`. It can be used again, for one operation at a time.
//
// Threads:  the one that polls the operation's queue, which is a Worker or the PeerLoop.
// Lifetime: outlives the operation.
class Completion : public CompletionTag {
 public:
  struct Awaiter {
    bool await_ready() const { return completion->complete_; }
    void await_suspend(std::coroutine_handle<> handle) const { completion->waiter_ = handle; }
    bool await_resume() const { return completion->ok_; }

    Completion* completion;
  };

  virtual ~Completion() = default;

  CompletionTag* tag() {
    complete_ = false;
    return this;
  }

  Awaiter Wait() { return {this}; }

 protected:
  void Complete(bool ok) override {
    complete_ = true;
    ok_ = ok;
    if (waiter_) std::exchange(waiter_, {}).resume();
  }

 private:
  std::coroutine_handle<> waiter_;
  bool complete_ = false;
  bool ok_ = false;
};

}  // namespace baton::server
