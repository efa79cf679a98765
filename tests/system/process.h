#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/temp_dir.h"

namespace baton {

// Polls until `condition` holds. False if it still does not after a time that only a fault takes.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

struct ProcessOptions {
  std::vector<std::string> environment;  // NAME=VALUE. Inherited BATON_* variables are dropped.
  bool terminal = false;                 // Standard input is a terminal rather than a pipe.
  bool unprivileged = false;             // File permissions bind it, even if the test is root.
};

// A child process whose output is kept. The test fails if a sanitizer reports in it.
//
// Threads:  one at a time.
// Lifetime: the child is killed with this object, or with the thread that started it.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const ProcessOptions& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void Write(std::string_view input) const;
  void CloseInput();
  void Signal(int signal);

  // The exit code, or minus the signal that ended it.
  std::optional<int> Poll();
  int Wait();

  // All that it has written so far.
  std::string out() const;
  std::string err() const;
  pid_t pid() const { return pid_; }

 private:
  TempDir captures_;
  pid_t pid_ = -1;
  int input_ = -1;
  std::optional<int> exit_;
};

}  // namespace baton
