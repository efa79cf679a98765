#pragma once

// The two ways in which a data directory gets ready to be served.

#include <cstdint>
#include <memory>

#include "baton/status.h"
#include "storage/tier/tier.h"
#include "txn/recovery/data_directory.h"
#include "txn/recovery/loader.h"
#include "wal/reader.h"

namespace baton {

struct Recovered {
  std::unique_ptr<Tier> tier;
  wal::LogState log;             // For wal::Log::Open.
  std::uint64_t mutations = 0;   // In the log that the tier lacks.
  wal::EntrySummary checkpoint;  // Of a member of a cluster.
  UnixMillis newest_stamp = 0;   // Of the commits in that log, or 0.
};

// Gives the loader the tier, and then the log that follows that. Either all that was ever
// acknowledged is there afterwards, or this fails and says what is damaged. A member of a cluster
// leaves out the entries that it does not know to have committed.
Result<Recovered> Recover(DataDirectory& directory, Loader&& loader, const Clock& clock);

// For a new directory: an empty tier, and a log whose positions lie beyond `start`.
Result<Recovered> StartEmpty(DataDirectory& directory, Position start);

}  // namespace baton
