#pragma once

#include <memory>

#include "baton/status.h"
#include "storage/tier/tier.h"
#include "txn/engine.h"
#include "txn/recovery/data_directory.h"

namespace baton {

// Both open the engine's log for writing, and return the tier. The directory outlives the log.

// Fills the store from the tier, and replays the rest from the log. Either all that was ever
// acknowledged is there afterwards, or this fails and says what is damaged.
Result<std::unique_ptr<Tier>> Recover(Engine& engine, DataDirectory& directory);

// For a new directory: an empty tier, and a log whose positions lie beyond `start`.
Result<std::unique_ptr<Tier>> StartHistory(Engine& engine, DataDirectory& directory,
                                           Position start);

}  // namespace baton
