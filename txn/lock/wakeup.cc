#include "txn/lock/wakeup.h"

#include <utility>

namespace baton {
namespace {

// Then the rest of the chain goes home, so that other threads cannot keep this one from its own
// work.
constexpr int kHandoffsPerRun = 256;

struct Handoffs {
  Continuation* first = nullptr;
  Continuation* last = nullptr;
  int accepted = 0;
  bool running = false;
};

thread_local Handoffs handoffs;

}  // namespace

void Wakeup::HandOff() {
  if (handoffs.accepted >= kHandoffsPerRun) return Fire();
  if (state_.exchange(State::kFired) != State::kSuspended) return;
  ++handoffs.accepted;
  (handoffs.first == nullptr ? handoffs.first : handoffs.last->next) = &continuation_;
  handoffs.last = &continuation_;
}

void RunHandoffs() {
  if (handoffs.running) return;
  handoffs.running = true;
  while (handoffs.first != nullptr) {
    std::exchange(handoffs.first, handoffs.first->next)->handle.resume();
  }
  handoffs = {};
}

Executor::Hop ReturnTo(Executor& executor) {
  return handoffs.running ? executor.Yield() : executor.Enter();
}

}  // namespace baton
