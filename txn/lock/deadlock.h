#pragma once

#include <vector>

#include "txn/lock/wait_queues.h"

namespace baton {

// Finds a deadlock at the moment that it forms.
//
// A locker waits for one key and a key has one holder, so the graph is a path: waiter, key, holder,
// the key that the holder awaits. The queues' order plays no part. A handoff cannot close a cycle,
// since the new holder has just stopped waiting. So only a locker that holds something and enqueues
// can, and it walks the path after it has enqueued: of two that race, at least one sees the other.
//
// The walk takes one shard's mutex at a time, and may piece together a cycle that never existed all
// at once. So a cycle is checked again with all its shards locked, before anyone is made to fail.
//
// Threads: any.
class DeadlockDetector {
 public:
  explicit DeadlockDetector(WaitQueues& queues) : queues_(queues) {}

  // For a locker that has just enqueued. If that has closed a cycle, fails the wait of its youngest
  // transaction with DEADLOCK.
  void BreakCycleThrough(Locker& start);

 private:
  struct Edge {
    Locker* waiter;
    Record* record;  // Held by the next edge's waiter.
  };
  using Cycle = std::vector<Edge>;

  // Empty if the path from `start` does not lead back to it.
  Cycle FindCycle(Locker& start);
  // These two with all the cycle's shards locked.
  static bool Stands(const Cycle& cycle);
  static Status Describe(const Cycle& cycle);

  WaitQueues& queues_;
};

}  // namespace baton
