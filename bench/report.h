#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/open_snapshot.h"
#include "bench/options.h"
#include "bench/score.h"
#include "bench/store.h"
#include "bench/workload.h"

namespace baton::bench {

struct RoleScore {
  Role role;
  Score score;
  std::uint64_t client_commits_min = 0;  // In the measured window.
};

// What a run found.
struct Report {
  Seconds measured{0};  // Less than was asked for if the run was cut short.
  bool interrupted = false;
  std::vector<RoleScore> roles;
  std::uint64_t keys_per_commit = 0;  // As Workload::KeysPerCommit.
  Figures growth;                     // Of some of the store's figures, over the whole run.
  Figures background;                 // Of the work beside the clients.
  std::optional<SnapshotVerdict> snapshot;
  Checks checks;
  Status aftermath;  // What kept the four above from being completed.

  Score Total() const;
  // A line for each reason to distrust the run.
  std::vector<std::string> Problems() const;
};

std::string FormatJson(const Options& options, const Report& report);
std::string FormatText(const Options& options, const Report& report);

}  // namespace baton::bench
