#pragma once

#include <variant>

#include "bench/options.h"
#include "bench/workload.h"

namespace baton::bench {

struct Command {
  const WorkloadKind* kind = nullptr;
  Options options;  // With the workload's defaults filled in.
  bool json = false;
};

// The command, or else the code to exit with, after printing help or what was wrong.
std::variant<Command, int> ParseCommandLine(int argc, char** argv);

}  // namespace baton::bench
