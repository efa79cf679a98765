#include "base/cores.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

#include "base/control_groups.h"

namespace baton {

int UsableCores(const std::filesystem::path& root) {
  std::array<cpu_set_t, 8> allowed{};  // Linux is built for at most 8,192 cores.
  sched_getaffinity(0, sizeof allowed, allowed.data());
  std::int64_t cores = CPU_COUNT_S(sizeof allowed, allowed.data());

  for (const std::filesystem::path& group : ControlGroups("cpu", root)) {
    // A group has the file of version 2 or those of version 1. No quota is "max", or -1.
    std::int64_t quota_us = 0;
    std::int64_t period_us = 0;
    std::ifstream(group / "cpu.max") >> quota_us >> period_us;
    std::ifstream(group / "cpu.cfs_quota_us") >> quota_us;
    std::ifstream(group / "cpu.cfs_period_us") >> period_us;
    if (quota_us > 0 && period_us > 0) cores = std::min(cores, (quota_us - 1) / period_us + 1);
  }
  return static_cast<int>(std::max<std::int64_t>(1, cores));
}

}  // namespace baton
