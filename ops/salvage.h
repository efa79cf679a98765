#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "txn/options.h"
#include "wal/entry.h"

namespace baton {

struct SalvageReport {
  struct Mark {
    Position version = 0;
    UnixMillis time = 0;  // 0 if it is not known.
  };

  static constexpr std::size_t kKeysMax = 20;

  std::vector<Status> damage;
  Mark last_kept;
  wal::EntryId last_entry;  // Of a member of a cluster.
  // Commits that are intact but follow lost ones, on which they may depend.
  std::uint64_t dropped_commits = 0;
  Mark first_dropped;
  Mark last_dropped;
  std::vector<std::string> dropped_keys;  // The first few that they write.
};

// Finds the longest unbroken prefix of the history in a directory that a server refuses. Unless
// `into` is empty, writes that as a new data directory. Never changes the damaged one.
Result<SalvageReport> Salvage(const DatabaseOptions& damaged, const Path& into);

// How much a member has of its cluster's data. The one with the greatest `last` has the most.
struct Survivor {
  wal::EntryId last;
  SalvageReport::Mark newest;
};

// For when a cluster has lost its majority for good. Unless `into` is empty, writes all that the
// member has as the data directory of a server on its own. Never changes the member's.
Result<Survivor> Detach(const DatabaseOptions& member, const Path& into);

}  // namespace baton
