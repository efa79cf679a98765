#include "tests/simulation/fiber.h"

#include <utility>

namespace baton::simulation {

Fiber::Fiber(std::function<void()> body)
    : thread_([this, body = std::move(body)] {
        const Binding binding(*this);
        Await(kFiber);
        body();
        has_ended_ = true;
        Give(kOwner);
      }) {}

void Fiber::Resume() {
  if (has_ended_ || !condition_()) return;
  Give(kFiber);
  Await(kOwner);
}

void Fiber::WaitUntil(std::function<bool()> condition) {
  if (condition()) return;
  condition_ = std::move(condition);
  Give(kOwner);
  Await(kFiber);
}

void Fiber::RunOnce() {
  WaitUntil([this] { return is_woken_.load(); });
  is_woken_ = false;
  RunPosted();
}

void Fiber::Give(Turn turn) {
  turn_ = turn;
  FutexWakeAll(&turn_);
}

void Fiber::Await(Turn turn) {
  const Turn other = turn == kOwner ? kFiber : kOwner;
  while (turn_ != turn) FutexWait(turn_, other);
}

}  // namespace baton::simulation
