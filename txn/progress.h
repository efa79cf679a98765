#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string_view>
#include <utility>

#include "base/clock.h"
#include "base/error.h"

namespace baton {

using Narrator = std::function<void(std::string_view line)>;

// Tells a narrator about once a second how a long job is going.
//
// Threads: any method, from any thread.
class Progress {
 public:
  Progress(const Clock& clock, Narrator narrator)
      : clock_(clock), narrator_(std::move(narrator)), due_(clock.Now() + kPause) {}

  template <typename... Args>
  void Report(fmt::format_string<Args...> format, Args&&... args) {
    const Instant now = clock_.Now();
    Instant due = due_.load();
    if (!narrator_ || now < due || !due_.compare_exchange_strong(due, now + kPause)) return;
    narrator_(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  static constexpr std::chrono::seconds kPause{1};

  const Clock& clock_;
  const Narrator narrator_;
  std::atomic<Instant> due_;
};

}  // namespace baton
