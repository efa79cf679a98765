#include "client/src/loop.h"

#include <grpc/support/time.h>
#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <pthread.h>

#include <algorithm>
#include <utility>

#include "proto/await_event.h"

namespace baton::client {
namespace {

constexpr std::chrono::microseconds kTurn{20};
constexpr std::chrono::microseconds kBusyPollMax{1000};

thread_local Loop* current_loop = nullptr;

// Owned by the queue until it has run.
struct PostedTask final : Event {
  PostedTask(Activity& activity, std::function<void()> work)
      : hold(activity), task(std::move(work)) {}

  void Complete(bool /*ok*/) override {
    const std::unique_ptr<PostedTask> self(this);
    task();
  }

  Activity::Hold hold;
  std::function<void()> task;
  grpc::Alarm alarm;
};

}  // namespace

Loop::Loop(Activity& activity, std::chrono::microseconds busy_poll)
    : activity_(activity),
      queue_(std::make_unique<grpc::CompletionQueue>()),
      polling_(std::clamp(busy_poll, {}, kBusyPollMax), wire::PollPolicy::When::kUnderLoad),
      thread_(&Loop::Run, this) {}

Loop::~Loop() {
  queue_->Shutdown();
  thread_.join();
}

bool Loop::OnAnyIoThread() { return current_loop != nullptr; }

Loop* Loop::CurrentSibling() const {
  return current_loop != nullptr && &current_loop->activity_ == &activity_ ? current_loop : nullptr;
}

void Loop::Post(std::function<void()> task, std::chrono::milliseconds delay) {
  // An alarm for "now" waits for the timer thread's next tick; one long past fires at once.
  const gpr_timespec when = delay.count() == 0 ? gpr_time_0(GPR_CLOCK_MONOTONIC)
                                               : gpr_time_from_millis(delay.count(), GPR_TIMESPAN);
  auto* posted = new PostedTask(activity_, std::move(task));
  posted->alarm.Set(queue_.get(), when, static_cast<Event*>(posted));
}

void Loop::Run() {
  pthread_setname_np(pthread_self(), "baton-client");
  current_loop = this;
  const gpr_timespec at_once = gpr_time_0(GPR_CLOCK_MONOTONIC);
  void* tag = nullptr;
  bool ok = false;
  std::vector<std::function<void()>> due;
  while (wire::AwaitEvent(*queue_, polling_, &tag, &ok)) {
    // Requests leave once a turn. With a turn for each event, a small message would be answered by
    // a small one for ever, at a system call for each request. Within a turn they merge, and so
    // grow until one is a turn's work. Merging beyond that would only leave the server idle.
    const auto turn_ends = std::chrono::steady_clock::now() + kTurn;
    do {
      static_cast<Event*>(tag)->Complete(ok);
    } while (std::chrono::steady_clock::now() < turn_ends &&
             queue_->AsyncNext(&tag, &ok, at_once) == grpc::CompletionQueue::GOT_EVENT);
    while (!deferred_.empty()) {
      due.swap(deferred_);
      for (const auto& task : due) task();
      due.clear();
    }
    ++turn_;
  }
}

}  // namespace baton::client
