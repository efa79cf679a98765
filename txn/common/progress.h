#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/error.h"

namespace baton {

using ProgressCallback = std::function<void(std::string_view line)>;

// Reports about once a second how a long job is going.
//
// Threads: any method, from any thread.
class Progress {
 public:
  Progress(const Clock& clock, ProgressCallback on_progress)
      : clock_(clock), on_progress_(std::move(on_progress)), due_(clock.Now() + kPause) {}

  template <typename... Args>
  void Report(fmt::format_string<Args...> format, Args&&... args) {
    const Instant now = clock_.Now();
    Instant due = due_.load();
    if (!on_progress_ || now < due || !due_.compare_exchange_strong(due, now + kPause)) return;
    on_progress_(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  static constexpr std::chrono::seconds kPause{1};

  const Clock& clock_;
  const ProgressCallback on_progress_;
  std::atomic<Instant> due_;
};

}  // namespace baton
