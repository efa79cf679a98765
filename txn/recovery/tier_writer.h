#pragma once

// The two ways of filling a tier. Each holds one sorted run at a time, however much there is.

#include <cstdint>
#include <functional>

#include "storage/tier/tier.h"
#include "txn/engine.h"

namespace baton {

// What a run may take of the memory. One commit may take it beyond that.
std::uint64_t RunBytesMax(const Engine& engine);

// Moves the tier on through the log's records after `from`, up to `to`, which is in the files. Each
// run leaves it at an exact state, and is followed by `go_on`, which may end the job there.
Status CopyLogToTier(const Engine& engine, Tier& tier, Position from, Position to,
                     const std::function<bool()>& go_on);

// Fills an empty tier with all that memory holds, while commits go on. It pins no snapshot, which
// would keep old versions meanwhile. Instead it copies each key as it finds it, and then the log
// from before it began.
Status CopyMemoryToTier(Engine& engine, Tier& tier);

}  // namespace baton
