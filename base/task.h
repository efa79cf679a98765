#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/recycler.h"
#include "baton/check.h"

namespace baton {
namespace internal {

template <typename T>
struct TaskValue {
  template <typename U = T>
  void return_value(U&& result) {
    value.emplace(std::forward<U>(result));
  }
  T Take() { return std::move(*value); }

  std::optional<T> value;
};

template <>
struct TaskValue<void> {
  void return_void() {}
  void Take() {}
};

}  // namespace internal

// The result of a coroutine that starts at once, like a function, and returns to its caller early
// only if it has to wait.
//
// A coroutine costs some hundreds of instructions even if it never waits. So where most calls need
// not, a plain function returns their result as a Task, and leaves only the rest to a coroutine.
//
// Threads:  whoever ends the coroutine's last wait goes on to run the coroutine that awaits it.
// Lifetime: must be awaited, once. Reference arguments must outlive that.
//
// g++ 12 destroys a braced aggregate twice if it is built inside a co_await expression, even as a
// default argument. So name such arguments first, and give coroutines no `= {}` parameters.
template <typename T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct Finish : std::suspend_always {
    void await_suspend(Handle self) noexcept {
      // After the exchange, the awaiting side may destroy this frame at any moment.
      promise_type& promise = self.promise();
      if (void* waiter = promise.state.exchange(&promise, std::memory_order_acq_rel)) {
        std::coroutine_handle<>::from_address(waiter).resume();
      }
    }
  };

  struct promise_type : internal::TaskValue<T>, Recycled {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    Finish final_suspend() noexcept { return {}; }
    void unhandled_exception() noexcept { std::terminate(); }

    // Null while running, then the awaiting coroutine if any, and this promise once finished.
    std::atomic<void*> state = nullptr;
  };

  // One that is done already.
  template <typename U = T>
    requires(!std::is_same_v<std::remove_cvref_t<U>, Task> && std::is_convertible_v<U, T>)
  Task(U&& result) {  // NOLINT(bugprone-forwarding-reference-overload): constrained above.
    ready_.return_value(std::forward<U>(result));
  }

  Task(Task&& other) noexcept
      : handle_(std::exchange(other.handle_, {})), ready_(std::move(other.ready_)) {}
  Task& operator=(Task other) noexcept {
    std::swap(handle_, other.handle_);
    ready_ = std::move(other.ready_);
    return *this;
  }

  ~Task() {
    if (!handle_) return;
    BATON_CHECK(done());
    handle_.destroy();
  }

  bool done() const {
    return !handle_ ||
           handle_.promise().state.load(std::memory_order_acquire) == &handle_.promise();
  }

  // Once it is done: the result, which stays in the task.
  auto& result() { return *(handle_ ? handle_.promise() : ready_).value; }

  bool await_ready() const { return done(); }

  bool await_suspend(std::coroutine_handle<> waiter) {
    void* running = nullptr;
    return handle_.promise().state.compare_exchange_strong(running, waiter.address(),
                                                           std::memory_order_acq_rel);
  }

  T await_resume() { return (handle_ ? handle_.promise() : ready_).Take(); }

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
  internal::TaskValue<T> ready_;
};

namespace internal {

template <typename T, typename Next>
Task<std::invoke_result_t<Next, T>> ThenLater(Task<T> task, Next next) {
  co_return next(co_await task);
}

}  // namespace internal

// What `next` makes of the result of `task`. It takes a coroutine only if that has to wait.
template <typename T, typename Next>
Task<std::invoke_result_t<Next, T>> Then(Task<T> task, Next next) {
  if (task.done()) return next(task.await_resume());
  return internal::ThenLater(std::move(task), std::move(next));
}

// The result of a coroutine that nobody awaits. It starts at once and frees itself at its end.
struct Detached {
  struct promise_type : Recycled {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() noexcept { std::terminate(); }
  };
};

}  // namespace baton
