#pragma once

#include "base/durable_horizon.h"
#include "base/task.h"
#include "txn/commit/pipeline.h"
#include "txn/ssi/range_stamps.h"
#include "txn/ssi/snapshots.h"
#include "wal/inserter.h"

namespace baton {

// Gives out the three kinds of snapshot.
//
// Threads: any method, from any thread.
class SnapshotSource {
 public:
  struct Env {
    SnapshotRegistry& registry;
    RangeStamps& range_stamps;
    wal::Inserter& inserter;
    const DurableHorizon& durable;
    CommitPipeline& pipeline;
    WaitStats& waits;
  };

  explicit SnapshotSource(const Env& env) : env_(env) {}

  // At V, for a transaction that may write. It may see commits that a crash could still erase, but
  // its own commit lies later in the log, and would be erased with them.
  Snapshot PinVisible() const;
  // At D, for one that may not.
  Snapshot PinDurable() const;
  // A snapshot of `range` whose reads need no validation. It commits a *fence*: an empty record
  // whose stamp keeps every later writer of the range from being ordered before it. It then waits
  // until that is durable.
  Task<Result<Snapshot>> PinFenced(const KeyRange& range, Executor& executor) const;

  Position visible() const { return env_.inserter.Visible(); }
  // Waits until PinVisible would see the commit at `position`.
  Task<> AwaitVisible(Position position, Executor& executor) const;
  // Likewise for every commit that has a position by now.
  Task<> AwaitAllVisible(Executor& executor) const {
    return AwaitVisible(env_.inserter.tail(), executor);
  }

 private:
  const Env env_;
};

}  // namespace baton
