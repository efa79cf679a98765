#pragma once

#include <cstdint>
#include <functional>

#include "storage/store.h"
#include "storage/tier/tier.h"
#include "txn/commit/system_table.h"
#include "txn/common/limits.h"
#include "txn/recovery/history_keeper.h"
#include "wal/log.h"

namespace baton {

// The two ways of filling a tier. Each holds one sorted run at a time, however much there is.
//
// Threads: any that may block.
class TierWriter {
 public:
  struct Env {
    const Store& store;
    const SystemTables& system_tables;
    wal::Log& log;
    const CurrentLimits& limits;
    const Clock& clock;
  };

  explicit TierWriter(const Env& env) : env_(env) {}

  // Moves the tier on through the log's records after `from`, up to `to`, which is in the files.
  // Each run leaves it at an exact state, and is followed by `go_on`, which may end the job there.
  // With `history`, whose tier it is, each run also makes a file of that.
  Status CopyLog(Tier& tier, Position from, Position to, const std::function<bool()>& go_on,
                 HistoryKeeper* history = nullptr) const;

  // Fills an empty tier with all that memory holds, while commits go on. It pins no snapshot, which
  // would keep old versions meanwhile. Instead it copies each key as it finds it, and then the log
  // from before it began.
  Status CopyMemory(Tier& tier) const;

  // What a run may take of the memory. One commit may take it beyond that.
  std::uint64_t run_bytes_max() const { return env_.limits->run_bytes(); }
  // The rows that a tier would have now.
  std::uint64_t row_count() const;

 private:
  const Env env_;
};

}  // namespace baton
