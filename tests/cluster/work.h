#pragma once

// One workload process: history workers and tellers, which write down what they were told.
//
// The checker's cost grows faster than a history's length, so time is cut into rounds with keys of
// their own. All processes that are in the same round fight over the same keys.

#include <chrono>
#include <cstdint>
#include <filesystem>

#include "tests/cluster/link.h"

namespace baton::stress {

struct WorkOptions {
  LinkOptions link;
  std::filesystem::path journals;
  std::uint64_t seed = 1;
  std::chrono::seconds duration{60};
  int workers = 3;  // And as many tellers.
  int rate = 50;    // Requests a second, of each worker.
  Isolation isolation = Isolation::kSerializable;
};

Status Work(const WorkOptions& options);

}  // namespace baton::stress
