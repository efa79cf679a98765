#pragma once

#include <atomic>
#include <coroutine>
#include <optional>
#include <utility>

namespace baton::bench {

// A value that one thread sets and a coroutine awaits: the bridge from callbacks to coroutines.
//
// Threads:  Set from any thread, which goes on to run the coroutine if that is already waiting.
// Lifetime: set once and awaited once.
template <typename T>
class Answer {
 public:
  void Set(T&& value) {
    value_.emplace(std::move(value));
    // Pairs with the two reads below. After it, the awaiting side may destroy this at any moment.
    if (void* const waiter = state_.exchange(this, std::memory_order_acq_rel)) {
      std::coroutine_handle<>::from_address(waiter).resume();
    }
  }

  // Small enough for std::function to hold without allocating.
  auto Setter() {
    return [this](T value) { Set(std::move(value)); };
  }

  bool await_ready() const { return state_.load(std::memory_order_acquire) == this; }

  bool await_suspend(std::coroutine_handle<> waiter) {
    void* unset = nullptr;
    return state_.compare_exchange_strong(unset, waiter.address(), std::memory_order_acq_rel);
  }

  T await_resume() { return std::move(*value_); }

 private:
  std::optional<T> value_;
  // Null, then the awaiting coroutine if any, and this object once set.
  std::atomic<void*> state_ = nullptr;
};

}  // namespace baton::bench
