#include "txn/lock/wakeup.h"

#include <utility>

namespace baton {
namespace {

// Then the rest of the chain goes to its own executors, so that other threads cannot keep this one
// from its own work.
constexpr int kInlineWakeupsPerRun = 256;

struct InlineWakeups {
  Continuation* first = nullptr;
  Continuation* last = nullptr;
  int accepted = 0;
  bool running = false;
};

thread_local InlineWakeups inline_wakeups;

}  // namespace

void Wakeup::FireInline() {
  if (inline_wakeups.accepted >= kInlineWakeupsPerRun) return Fire();
  if (state_.exchange(State::kFired) != State::kSuspended) return;
  ++inline_wakeups.accepted;
  (inline_wakeups.first == nullptr ? inline_wakeups.first : inline_wakeups.last->next) =
      &continuation_;
  inline_wakeups.last = &continuation_;
}

void RunInlineWakeups() {
  if (inline_wakeups.running) return;
  inline_wakeups.running = true;
  while (inline_wakeups.first != nullptr) {
    std::exchange(inline_wakeups.first, inline_wakeups.first->next)->handle.resume();
  }
  inline_wakeups = {};
}

Executor::Hop ReturnTo(Executor& executor) {
  return inline_wakeups.running ? executor.Yield() : executor.Enter();
}

}  // namespace baton
