#include "client/shell/terminal/full_screen.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>

namespace baton::shell {
namespace {

constexpr std::string_view kTakeScreen = "\x1b[?1049h\x1b[?25l";  // The second one, and no cursor.
constexpr std::string_view kReturnScreen = "\x1b[?25h\x1b[?1049l";
constexpr std::string_view kCursorHome = "\x1b[H";
constexpr std::string_view kEraseLine = "\x1b[K";
constexpr std::string_view kEraseBelow = "\x1b[J";

}  // namespace

bool FullScreen::IsPossible() {
  const char* const kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return isatty(STDOUT_FILENO) != 0 && kind != nullptr && std::string_view(kind) != "dumb";
}

FullScreen::FullScreen() {
  if (termios mode{}; tcgetattr(STDIN_FILENO, &mode) == 0) {
    keyboard_ = mode;
    mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG);
    mode.c_cc[VMIN] = 1;
    mode.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
  }
  std::cout << kTakeScreen << std::flush;
}

FullScreen::~FullScreen() {
  if (keyboard_) tcsetattr(STDIN_FILENO, TCSANOW, &*keyboard_);
  std::cout << kReturnScreen << std::flush;
}

ScreenSize FullScreen::size() const { return SizeOfScreen(STDOUT_FILENO); }

// Writing over the last picture, and not clearing it first, keeps it from flickering. The last
// column stays empty and the last line unended, or the terminal would wrap or scroll.
void FullScreen::Draw(std::string_view lines) const {
  const ScreenSize room = size();
  std::string picture(kCursorHome);
  for (std::size_t row = 0; row < room.rows && !lines.empty(); ++row) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    picture.append(row == 0 ? "" : "\n").append(Clipped(line, room.columns - 1)).append(kEraseLine);
  }
  std::cout << picture << kEraseBelow << std::flush;
}

bool FullScreen::AskedToLeave() const {
  pollfd typed{.fd = STDIN_FILENO, .events = POLLIN};
  while (keyboard_ && poll(&typed, 1, 0) > 0) {
    char key = 0;
    if (read(STDIN_FILENO, &key, 1) != 1) return true;
    if (key == 'q' || key == 'Q' || key == '\x03' || key == '\x04') return true;
  }
  return !std::cout.good();
}

}  // namespace baton::shell
