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
// It knows nothing of what makes a commit durable: one sync on a lone server, and a quorum of them
// in a cluster. The log advances it, and everybody else holds it by const reference.
//
// Threads:   any method, from any thread.
// Invariant: it never falls.
class DurableHorizon {
 public:
  enum class Cause : bool { kLogFailed, kDeposed };

  explicit DurableHorizon(WaitStats& stats) : stats_(stats) {}

  Position position() const { return position_.load(); }

  // co_await gives false if the horizon has been closed short of `target`. Needs no coroutine.
  WaitList::Waiter Until(Position target, Executor& executor) const {
    stats_.CountCall(WaitKind::kSync);
    return waiters_.Until(target, executor, WaitKind::kSync);
  }
  // Likewise, but fails with failure().
  Task<Status> Await(Position target, Executor& executor) const;
  // For one coroutine that waits on behalf of many commits, and counts each in stats() itself.
  WaitList::Waiter UntilUncounted(Position target, Executor& executor) const {
    return waiters_.Until(target, executor, std::nullopt);
  }
  WaitStats& stats() const { return stats_; }

  // Wakes those who are due. A position below the current one changes nothing.
  void AdvanceTo(Position position);
  // Ends every wait for a position that it has not reached, now and until Reopen.
  void Close(Cause cause);
  void Reopen() { waiters_.Reopen(); }
  bool closed() const { return waiters_.closed(); }
  Status failure() const;  // UNAVAILABLE, with the cause of the latest Close.

 private:
  WaitStats& stats_;
  std::atomic<Cause> cause_ = Cause::kLogFailed;
  Padded<std::atomic<Position>> position_{0};
  mutable WaitList waiters_{position_, stats_};
};

}  // namespace baton
