#pragma once

// What the keys of a range take, by prefix.

#include <cstdint>

#include "base/task.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/common/caller.h"

namespace baton {

class Database;

// Each key counts under its start through `depth` slashes, or through its last if it has fewer. 0
// stands for one more than the range fixes. It reads one snapshot, and disturbs no writer.
//
// Threads: the caller's executor.
Task<Result<Usage>> MeasureUsage(const Database& database, KeyRange range, std::uint32_t depth,
                                 Caller caller);

}  // namespace baton
