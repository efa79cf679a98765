#pragma once

// Every blocking call is its asynchronous form, and a wait.

#include <condition_variable>
#include <mutex>
#include <optional>
#include <utility>

#include "baton/status.h"
#include "client/src/loop.h"

namespace baton::client {

// Passes one value at a time to a thread that waits for it.
template <typename T>
class Mailbox {
 public:
  void Put(T value) {
    const std::scoped_lock lock(mutex_);
    value_.emplace(std::move(value));
    filled_.notify_one();  // Under the lock, as the taker may destroy the mailbox.
  }

  T Take() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return value_.has_value(); });
    return *std::exchange(value_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::optional<T> value_;
};

// An I/O thread that blocked would wait for an answer that only it can read.
inline Status CheckMayBlock() {
  if (!Loop::OnAnyIoThread()) return {};
  return {Code::kInvalidArgument, "a callback cannot make a blocking call; use its Async form"};
}

// Calls `start` with a callback, and returns the Status or Result that the callback gets.
template <typename Outcome, typename Start>
Outcome Await(Start start) {
  if (Status refusal = CheckMayBlock(); !refusal.ok()) return refusal;
  Mailbox<Outcome> mailbox;
  start([&mailbox](Outcome outcome) { mailbox.Put(std::move(outcome)); });
  return mailbox.Take();
}

}  // namespace baton::client
