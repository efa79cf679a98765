#pragma once

#include <atomic>

#include "base/cache_line.h"
#include "base/task.h"
#include "base/wait_list.h"
#include "baton/status.h"

namespace baton {

// D: the position up to which commits are as safe as the server promises, which by default means
// synced. A commit is acknowledged once D reaches it, and read-only requests read at D.
//
// It knows nothing of what makes a commit durable. One owner decides that and advances it, which on
// a single server is the log. Everybody else holds it by const reference.
//
// Threads:   any method, from any thread.
// Invariant: it never falls.
class DurableHorizon {
 public:
  explicit DurableHorizon(WaitStats& stats) : stats_(stats) {}

  Position position() const { return position_.load(); }

  // co_await gives false if the horizon has been closed short of `target`. Needs no coroutine.
  WaitList::Waiter Until(Position target, Executor& executor) const {
    stats_.CountCall(WaitKind::kSync);
    return waiters_.Until(target, executor, WaitKind::kSync);
  }
  // Likewise, but fails with UNAVAILABLE.
  Task<Status> Await(Position target, Executor& executor) const;

  // Wakes those who are due. A position below the current one changes nothing.
  void AdvanceTo(Position position);
  // For a failure: ends every wait for a position that it has not reached, now and in future.
  void Close() { waiters_.Close(); }

 private:
  WaitStats& stats_;
  Padded<std::atomic<Position>> position_{0};
  mutable WaitList waiters_{position_, stats_};
};

}  // namespace baton
