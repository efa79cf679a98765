#pragma once

// The shell's three ways to run, on the standard streams. Each returns the exit code.

#include <string>
#include <vector>

#include "baton/client.h"

namespace baton::shell {

struct ConsoleOptions {
  client::ClientOptions client;
  bool json = false;
  bool timing = false;
  bool keep_going = false;
};

int RunCommand(const ConsoleOptions& options, const std::vector<std::string>& words);
int RunScript(const ConsoleOptions& options);
int RunPrompt(const ConsoleOptions& options);

}  // namespace baton::shell
