#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "txn/options.h"

namespace baton {

struct SalvageReport {
  struct Mark {
    Position version = 0;
    UnixMillis time = 0;  // 0 if it is not known.
  };

  static constexpr std::size_t kKeysMax = 20;

  std::vector<Status> damage;
  Mark last_kept;
  // Commits that are intact but follow lost ones, on which they may depend.
  std::uint64_t dropped_commits = 0;
  Mark first_dropped;
  Mark last_dropped;
  std::vector<std::string> dropped_keys;  // The first few that they write.
};

// Finds the longest unbroken prefix of the history in a directory that a server refuses. Unless
// `into` is empty, writes that as a new data directory. Never changes the damaged one.
Result<SalvageReport> Salvage(const DatabaseOptions& damaged, const Path& into);

}  // namespace baton
