#pragma once

#include "base/executor.h"
#include "base/futex.h"
#include "base/task.h"

namespace baton {

// Makes the constructing thread an executor, for programs that embed the engine and for tests.
//
// Threads: only the constructing thread may run the loop. It has one loop at a time.
class RunLoop final : public Executor {
 public:
  // Runs posted coroutines until `task` has finished, and returns its result.
  template <typename T>
  T Wait(Task<T> task) {
    if (!task.done()) {
      bool finished = false;
      NoteEnd(task, finished);
      while (!finished) RunOnce();  // NOLINT(bugprone-infinite-loop): NoteEnd sets it.
    }
    return task.await_resume();
  }

  // Sleeps until something is posted, and runs it.
  void RunOnce() {
    while (signal_.exchange(kAsleep) != kWoken) FutexWait(signal_, kAsleep);
    signal_.store(kAwake);
    RunPosted();
  }

  // Runs what is posted, if anything, and returns whether there was.
  bool Poll() {
    if (signal_.load() != kWoken) return false;
    RunOnce();
    return true;
  }

 private:
  enum Signal : std::uint32_t { kAwake, kAsleep, kWoken };

  // Awaits a task, but leaves its result in it.
  template <typename T>
  struct EndOf {
    bool await_ready() const { return task->done(); }
    bool await_suspend(std::coroutine_handle<> waiter) { return task->await_suspend(waiter); }
    void await_resume() const {}

    Task<T>* task;
  };

  template <typename T>
  Detached NoteEnd(Task<T>& task, bool& finished) {
    co_await EndOf<T>{&task};
    co_await Enter();
    finished = true;
  }

  void Wake() override {
    FutexWord* const signal = &signal_;
    if (signal->exchange(kWoken) == kAsleep) FutexWakeAll(signal);
  }

  FutexWord signal_ = kAwake;
  Binding binding_{*this};
};

}  // namespace baton
