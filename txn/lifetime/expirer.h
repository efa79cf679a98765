#pragma once

#include <vector>

#include "base/durable_horizon.h"
#include "base/run_loop.h"
#include "baton/status.h"
#include "txn/commit/idempotency_table.h"
#include "txn/commit/pipeline.h"
#include "txn/lock/lock_table.h"
#include "txn/ssi/garbage_collector.h"

namespace baton {

// Deletes the keys and idempotency ids whose lifetime has run out, in the background. Nothing rests
// on its being on time, since a request that locks an overdue key deletes that itself. See
// CommitPipeline::CommitExpiry.
//
// Threads: any that may block.
class Expirer {
 public:
  struct Env {
    GarbageCollector& collector;  // Its sweeps list the keys that have a lifetime.
    IdempotencyTable& ids;
    LockTable& locks;
    CommitPipeline& pipeline;
    const DurableHorizon& durable;
    const Leadership& leadership;
    const wal::Log& log;
    const Clock& clock;
  };

  explicit Expirer(const Env& env) : env_(env) {}

  // Passes over what is locked, and does nothing on a node that does not lead.
  Status Expire() const;

 private:
  Status ExpireKeys(RunLoop& loop) const;
  Status ExpireIds(RunLoop& loop) const;
  // Commits the expiries of those records, unlocks all, and waits for the sync.
  Status CommitAndWait(Locker& locker, std::vector<Record*> overdue, RunLoop& loop) const;

  const Env env_;
};

}  // namespace baton
