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
class Transaction;

struct Listing {
  std::vector<Item> items;
  std::uint64_t total = 0;  // Of the whole range, whatever the limit.
  Position version = 0;     // What both were read at.
};

// A scan in one piece, with the number of keys in its range. It never fails for a conflict. Its
// items count against the caller's budget while it gathers them, and must fit `reply_bytes_max`.
//
// The total may be derived from an earlier one, without a look at the keys. Like a read of the
// past, it then follows the order of commits, and leaves no stamp.
//
// Threads: the caller's executor.
Task<Result<Listing>> List(Database& database, ScanOptions options, Caller caller,
                           CountCache& counts);

// The same within a read-only transaction, which may fail for a conflict.
Task<Result<Listing>> List(Database& database, Transaction& transaction, ScanOptions options,
                           const Caller& caller, CountCache& counts);

}  // namespace baton
