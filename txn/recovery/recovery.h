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
  wal::LogState log;            // For wal::Log::Open.
  std::uint64_t mutations = 0;  // In the log that the tier lacks.
};

// Gives the loader the tier, and then the log that follows that. Either all that was ever
// acknowledged is there afterwards, or this fails and says what is damaged.
Result<Recovered> Recover(DataDirectory& directory, Loader&& loader, const Clock& clock);

// For a new directory: an empty tier, and a log whose positions lie beyond `start`.
Result<Recovered> StartEmpty(DataDirectory& directory, Position start);

}  // namespace baton
