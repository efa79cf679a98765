#include "client/src/timer.h"

#include <grpc/support/time.h>
#include <grpcpp/alarm.h>

#include <memory>
#include <optional>
#include <utility>

namespace baton::client {
namespace {

struct TimedTask final : Event {
  TimedTask(Activity& activity, std::function<void()> work)
      : hold(activity), task(std::move(work)) {}

  void Complete(bool /*ok*/) override {
    const std::shared_ptr<TimedTask> last = std::move(self);
    task();
  }

  Activity::Hold hold;
  std::function<void()> task;
  grpc::Alarm alarm;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  std::shared_ptr<TimedTask> self;  // The queue's share. It may fire before `on_stop` is set.
};

}  // namespace

void RunAt(Loop& loop, Deadline when, const std::stop_token& sooner, std::function<void()> task) {
  const auto timed = std::make_shared<TimedTask>(loop.activity(), std::move(task));
  timed->self = timed;
  timed->alarm.Set(&loop.queue(), gpr_time_from_millis(TimeLeft(when).count(), GPR_TIMESPAN),
                   static_cast<Event*>(timed.get()));
  timed->on_stop.emplace(sooner, [&alarm = timed->alarm] { alarm.Cancel(); });
}

}  // namespace baton::client
