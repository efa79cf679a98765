#pragma once

// What the engine is told of the client behind a request. The server implements the interfaces.

#include <cstdint>
#include <functional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/executor.h"
#include "base/task.h"
#include "baton/status.h"
#include "txn/common/reply_memory.h"

namespace baton {

// Lets the server account for a request, or hold it back, while it cannot go on.
//
// Threads: whichever runs the request at the moment.
class FlowControl {
 public:
  // Called before each wait that only another client's request may end, such as one for a lock.
  virtual void OnWait() = 0;
  // Ends, on any thread, when ReplyMemory has room again. Fails if the request is stopped first.
  virtual Task<Status> AwaitReplyRoom() = 0;

 protected:
  ~FlowControl() = default;
};

// Decides how much memory one client's open transactions may hold.
//
// Threads: the executor of those transactions.
class MemoryBudget {
 public:
  virtual Status Grow(std::uint64_t bytes) = 0;
  virtual void Shrink(std::uint64_t bytes) = 0;

 protected:
  ~MemoryBudget() = default;
};

using LeaseKeys = std::set<std::string, std::less<>>;

// Decides which leases a client may renew, revoke, see, or give a key to.
//
// Threads: any, under a mutex of the LeaseTable.
class LeaseRights {
 public:
  // `owner` is the principal that was granted it.
  virtual bool MayUse(std::string_view owner, const LeaseKeys& keys) const = 0;

 protected:
  ~LeaseRights() = default;
};

// On whose behalf a request runs. It starts and ends on `executor`, wherever it goes in between.
struct Caller {
  Executor* executor;
  // Either ends a wait for a lock or for work. Neither stops a commit that has all its locks.
  std::stop_token stop;
  Instant deadline = Instant::max();
  ReplyMemory* replies = nullptr;
  MemoryBudget* budget = nullptr;
  std::string_view principal;           // Each has idempotency ids of its own.
  FlowControl* flow_control = nullptr;  // Without it, a reply with no room fails with OVERLOADED.
  std::string_view writer;              // What the history calls it.
  const LeaseRights* lease_rights = nullptr;  // Without it, any lease may be used.
  std::uint64_t reply_bytes_max = 0;          // 0 gives a one-shot what the limits say.
};

}  // namespace baton
