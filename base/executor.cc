#include "base/executor.h"

#include <utility>

namespace baton {

void Executor::Post(Continuation& newest, Continuation& oldest) {
  Continuation* earlier = inbox_.load(std::memory_order_relaxed);
  do {
    oldest.next = earlier;
  } while (!inbox_.compare_exchange_weak(earlier, &newest, std::memory_order_acq_rel));
  if (earlier == nullptr) Wake();
}

void Executor::RunPosted() {
  Continuation* newest = inbox_.exchange(nullptr, std::memory_order_acq_rel);
  Continuation* oldest = nullptr;
  while (newest != nullptr) {
    Continuation* moved = std::exchange(newest, newest->next);
    moved->next = std::exchange(oldest, moved);
  }
  // Resuming a coroutine destroys its continuation, so step past it first.
  while (oldest != nullptr) std::exchange(oldest, oldest->next)->handle.resume();
}

}  // namespace baton
