#pragma once

#include <termios.h>

#include <optional>
#include <string_view>

#include "client/shell/terminal/screen.h"

namespace baton::shell {

// Takes over standard output's terminal, and the keyboard if standard input is one. Destroying it
// puts both back as they were. Ctrl-C is then only a key, and Ctrl-Z does nothing, so that no key
// can end or stop the program with the terminal in this state.
//
// Threads: one at a time.
class FullScreen {
 public:
  static bool IsPossible();

  FullScreen();
  ~FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  ScreenSize size() const;

  // Replaces what is shown with `lines`, or as much of them as fits.
  void Draw(std::string_view lines) const;

  // Whether q, Ctrl-C or Ctrl-D has been typed, or the terminal is gone. It does not wait, and
  // leaves the keys after that one unread.
  bool AskedToLeave() const;

 private:
  std::optional<termios> keyboard_;  // As it was found.
};

}  // namespace baton::shell
