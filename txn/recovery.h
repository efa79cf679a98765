#pragma once

#include <memory>

#include "base/status.h"
#include "storage/tier.h"
#include "txn/data_directory.h"
#include "txn/engine.h"

namespace baton {

// Fills the engine's store from the tier, replays the rest from the log, and opens the log for
// writing. In a new directory it creates both. Returns the tier.
//
// Either all that was ever acknowledged is there afterwards, or this fails and says what is
// damaged.
Result<std::unique_ptr<Tier>> Recover(Engine& engine, DataDirectory& directory);

}  // namespace baton
