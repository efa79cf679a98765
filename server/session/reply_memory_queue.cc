#include "server/session/reply_memory_queue.h"

#include <utility>

#include "server/session/scoped_count.h"
#include "server/session/worker.h"

namespace baton::server {

Task<> ReplyMemoryQueue::Await(std::function<bool()> may_go) {
  if (may_go()) co_return;
  const ScopedCount counted(worker_.server_state().awaiting_reply_room);
  Waiter waiter{std::move(may_go)};
  waiters_.push_back(&waiter);
  const Suspension suspension{{}, &waiter};
  co_await suspension;
}

// Serves the oldest and the newest waiter by turns. If it were oldest first, a new client would
// wait until many clients that never read had all been cut off, a few at a time.
Detached ReplyMemoryQueue::WakeWaitersLater() {
  wake_scheduled_ = true;
  co_await worker_.Later();
  wake_scheduled_ = false;
  std::vector<Waiter*> queue = std::exchange(waiters_, {});
  for (std::size_t oldest = 0, end = queue.size(); oldest < end;) {
    Waiter*& waiter = queue[newest_next_ ? --end : oldest++];
    if (!waiter->may_go()) continue;
    newest_next_ = !newest_next_;
    std::exchange(waiter, nullptr)->handle.resume();
  }
  std::erase(queue, nullptr);
  waiters_.insert(waiters_.begin(), queue.begin(), queue.end());
}

}  // namespace baton::server
