#include "tests/cluster/activity.h"

#include <csignal>
#include <mutex>
#include <thread>

namespace baton::stress {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

void HoldStopSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Status RunTogether(const std::vector<Activity>& activities, std::chrono::seconds duration) {
  std::stop_source stop;
  std::once_flag failed;
  Status first_failure;
  std::vector<std::jthread> threads;
  threads.reserve(activities.size());
  for (const Activity& activity : activities) {
    threads.emplace_back([&] {
      const Status status = activity(stop.get_token());
      if (status.ok()) return;
      std::call_once(failed, [&] { first_failure = status; });
      stop.request_stop();
    });
  }

  const sigset_t signals = StopSignals();
  const timespec glance{.tv_nsec = 200'000'000};
  const auto end = std::chrono::steady_clock::now() + duration;
  while (!stop.stop_requested() && std::chrono::steady_clock::now() < end) {
    if (sigtimedwait(&signals, nullptr, &glance) > 0) break;
  }
  stop.request_stop();
  threads.clear();
  return first_failure;
}

void Dice::Pace(int rate) {
  std::this_thread::sleep_for(std::chrono::microseconds(Below(2'000'000) / rate));
}

}  // namespace baton::stress
