#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/system/process.h"

namespace baton {

// A program in a session of its own, on a pseudo-terminal of 80 columns: all three streams, job
// control and the kernel's handling of Ctrl-C are as a person would have them.
//
// Threads: as Process.
class Terminal {
 public:
  Terminal(const std::vector<std::string>& command, std::vector<std::string> environment);
  ~Terminal();

  void Type(std::string_view keys) const;

  // Waits for `text` to be shown, after all that earlier calls found. Carriage returns are dropped.
  testing::AssertionResult Shows(std::string_view text);
  bool HasShown(std::string_view text);  // Likewise, without waiting.

  void Resize(int columns, int rows) const;
  std::string Unsearched();  // What has been shown since the latest find.

  int Wait();  // As Process::Wait.
  Process& process() { return *process_; }
  bool echoes() const;  // Whether the terminal is in the mode in which programs find it.

 private:
  void Collect();

  int ours_ = -1;
  int theirs_ = -1;
  std::optional<Process> process_;
  std::string shown_;
  std::size_t found_ = 0;
};

}  // namespace baton
