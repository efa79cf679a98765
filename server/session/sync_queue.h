#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "base/clock.h"
#include "base/recycler.h"
#include "base/task.h"
#include "server/session/handlers.h"
#include "server/session/pending_request.h"
#include "server/session/request_tracker.h"

namespace baton::server {

// Holds the answers to one stream's fast-path writes until those are durable.
//
// One coroutine waits for the oldest, and then answers all that the same sync has covered. With a
// coroutine for each write, the flusher would pull every waiter into its own core's cache, and the
// worker would pull it back.
//
// Threads:   its worker's.
// Lifetime:  that of its Session.
// Invariant: versions ascend, and AnswerAll is under way exactly while the queue is not empty.
class SyncQueue {
 public:
  SyncQueue(Worker& worker, RequestTracker& tracker) : worker_(worker), tracker_(tracker) {}

  void Add(const PendingRequest& pending, const UnsyncedWrite& write);
  std::size_t size() const { return held_.size(); }

 private:
  struct Held {
    PendingRequest pending;
    UnsyncedWrite write;
    std::optional<Instant> waiting_since;  // None if it was durable at once.
  };

  Detached AnswerAll();

  Worker& worker_;
  RequestTracker& tracker_;
  std::deque<Held, RecyclingAllocator<Held>> held_;
};

}  // namespace baton::server
