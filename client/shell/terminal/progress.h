#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace baton::shell {

// A progress bar on standard error, if that is a terminal. It is erased when destroyed.
//
// Threads: one at a time.
class Progress {
 public:
  explicit Progress(std::string_view activity, bool wanted = true);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  bool visible() const { return visible_; }

  // `done` of `total` fills the bar; with a `total` of 0 there is only the count. Cheap to call.
  void Show(std::uint64_t done, std::uint64_t total, std::uint64_t count, std::string_view noun);

 private:
  using Clock = std::chrono::steady_clock;

  const std::string_view activity_;
  const bool visible_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_;
  std::size_t drawn_columns_ = 0;
};

}  // namespace baton::shell
