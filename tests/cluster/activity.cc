#include "tests/cluster/activity.h"

#include <mutex>
#include <thread>

#include "bench/interrupts.h"

namespace baton::stress {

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

  constexpr std::chrono::milliseconds kGlance{200};  // A failure does not end the sleep.
  const Instant end = std::chrono::steady_clock::now() + duration;
  while (!stop.stop_requested() && std::chrono::steady_clock::now() < end) {
    if (!bench::SleepUnlessInterrupted(std::chrono::steady_clock::now() + kGlance)) break;
  }
  stop.request_stop();
  threads.clear();
  return first_failure;
}

void Dice::Pace(int rate) {
  std::this_thread::sleep_for(std::chrono::microseconds(Below(2'000'000) / rate));
}

}  // namespace baton::stress
