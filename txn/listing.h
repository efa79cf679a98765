#pragma once

#include <cstdint>
#include <vector>

#include "base/task.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/common/caller.h"
#include "txn/read/count_cache.h"

namespace baton {

class Database;

struct Listing {
  std::vector<Item> items;
  std::uint64_t total = 0;  // Of the whole range, whatever the limit.
  Position version = 0;     // What both were read at.
};

// A scan in one piece, with the number of keys in its range. It never fails for a conflict. Its
// items count against the caller's budget while it gathers them, and must fit `reply_bytes_max`.
//
// Threads: the caller's executor.
Task<Result<Listing>> List(Database& database, ScanOptions options, Caller caller,
                           CountCache& counts);

}  // namespace baton
