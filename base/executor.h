#pragma once

#include <atomic>
#include <coroutine>
#include <cstdint>

#include "base/cache_line.h"

namespace baton {

// A suspended coroutine on its way to a thread. It lives in that coroutine's own frame, so posting
// allocates nothing.
struct Continuation {
  std::coroutine_handle<> handle;
  Continuation* next = nullptr;
};

// One thread's inbox of coroutines to resume. Subclasses say how that thread is woken.
//
// Threads:   Post, Yield and Enter from any thread.
// Invariant: each Wake() is answered by exactly one RunPosted(). So a burst of posts costs one
//            wake-up, and a poster has let go of the executor by the time its coroutine runs.
class Executor {
 public:
  class Hop {
   public:
    enum When : std::uint8_t { kNow, kSoon, kLast };

    Hop(Executor& executor, When when) : executor_(executor), when_(when) {}

    bool await_ready() const { return when_ == kNow; }
    void await_suspend(std::coroutine_handle<> handle) {
      continuation_.handle = handle;
      when_ == kLast ? executor_.PostLast(continuation_) : executor_.Post(continuation_);
    }
    void await_resume() const {}

   private:
    Executor& executor_;
    When when_;
    Continuation continuation_;
  };

  virtual ~Executor() = default;

  bool IsCurrent() const { return current == this; }

  // co_await: goes on in this executor's thread, at once if already there.
  Hop Enter() { return {*this, IsCurrent() ? Hop::kNow : Hop::kSoon}; }

  // co_await: goes on in this executor's thread after its other work has had a turn.
  Hop Yield() { return {*this, Hop::kSoon}; }

  // co_await: likewise, between the parts of a long job. However many of those there are, the
  // executor may give them one turn together.
  Hop GiveWay() { return {*this, Hop::kLast}; }

  void Post(Continuation& one) { Post(one, one); }

  // Posts a chain that is linked from its newest member to its oldest. The oldest runs first.
  void Post(Continuation& newest, Continuation& oldest);

 protected:
  // Declares the calling thread to be the executor's for a scope.
  class Binding {
   public:
    explicit Binding(const Executor& executor) : outer_(current) { current = &executor; }
    ~Binding() { current = outer_; }
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;

   private:
    const Executor* outer_;
  };

  // Makes the executor's thread call RunPosted() soon. Called from any thread.
  virtual void Wake() = 0;

  virtual void PostLast(Continuation& one) { Post(one); }

  void RunPosted();

 private:
  static inline thread_local const Executor* current = nullptr;

  Padded<std::atomic<Continuation*>> inbox_{nullptr};  // Newest first.
};

}  // namespace baton
