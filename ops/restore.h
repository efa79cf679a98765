#pragma once

#include <cstdint>
#include <optional>

#include "txn/options.h"

namespace baton {

struct RestoreOptions {
  Path backup;
  Path archive;  // Empty for none.
  // With an archive: stop after the last commit at or before this. By default, at its end.
  std::optional<Position> until_version;
  std::optional<UnixMillis> until_time;
};

struct Restored {
  // The data is that of the lost history at this version, and about this time.
  Position version = 0;
  UnixMillis time = 0;
  std::uint64_t archived_commits = 0;
  Status torn;  // Set if the archive ends in a block that is not whole.
};

// Makes `target.directory`, which must be missing or empty, from a backup and the commits that an
// archive holds beyond it. Until this has succeeded no server will start there.
Result<Restored> Restore(const RestoreOptions& source, const DatabaseOptions& target);

}  // namespace baton
