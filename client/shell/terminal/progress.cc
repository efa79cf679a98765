#include "client/shell/terminal/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>

#include "client/shell/terminal/screen.h"

namespace baton::shell {

Progress::Progress(std::string_view activity, bool wanted)
    : activity_(activity), visible_(wanted && isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (drawn_columns_ != 0) std::cerr << '\r' + std::string(drawn_columns_, ' ') + '\r';
}

void Progress::Show(std::uint64_t done, std::uint64_t total, std::uint64_t count,
                    std::string_view noun) {
  constexpr std::size_t kBarColumns = 20;
  const Clock::time_point now = Clock::now();
  if (!visible_ || now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);

  // A total may be an estimate.
  const double share =
      total == 0 ? 0 : std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
  std::string line(activity_);
  if (total != 0) {
    line += fmt::format(" [{:.<{}}] {:3}%",
                        std::string(static_cast<std::size_t>(share * kBarColumns), '#'),
                        kBarColumns, static_cast<int>(share * 100));
  }
  line += fmt::format("  {} {}", count, noun);
  if (const double seconds = std::chrono::duration<double>(now - start_).count(); seconds >= 1) {
    line += fmt::format("  {:.0f}/s", static_cast<double>(count) / seconds);
    if (share > 0) line += fmt::format("  {:.0f}s left", seconds * (1 - share) / share);
  }
  // Padded to cover the last one, and cut so that it cannot wrap.
  drawn_columns_ = std::min(std::max(drawn_columns_, line.size()), ScreenColumns() - 1);
  line.resize(drawn_columns_, ' ');
  std::cerr << '\r' + line;
}

}  // namespace baton::shell
