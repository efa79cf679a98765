#pragma once

#include <vector>

#include "baton/watcher.h"
#include "bench/store.h"
#include "bench/workload.h"

namespace baton::bench {

// Watches, each on a key of its own that no workload writes.
//
// Threads:  the store's owner.
// Lifetime: ends before the store, which must be a server.
class IdleWatchers {
 public:
  Status Open(Store& store, std::uint32_t count);

  // Writes the keys, and counts the watches that hear of their own and of nothing else.
  Result<Check> Wake(Store& store);

 private:
  std::vector<client::Watcher> watchers_;
};

}  // namespace baton::bench
