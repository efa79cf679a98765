#include "server/reply_line.h"

#include <utility>

#include "server/worker.h"

namespace baton::server {

Task<> ReplyLine::Await(std::function<bool()> may_go) {
  if (may_go()) co_return;
  const Worker::Count counted(worker_.commons().awaiting_reply_room);
  Waiter waiter{std::move(may_go)};
  waiters_.push_back(&waiter);
  const Suspension suspension{{}, &waiter};
  co_await suspension;
}

// From each end by turns. In order, a newcomer would wait until a whole crowd that never reads had
// been cut off, a few at a time.
Detached ReplyLine::AdvanceLater() {
  advancing_ = true;
  co_await worker_.Later();
  advancing_ = false;
  std::vector<Waiter*> line = std::exchange(waiters_, {});
  for (std::size_t oldest = 0, end = line.size(); oldest < end;) {
    Waiter*& waiter = line[newest_next_ ? --end : oldest++];
    if (!waiter->may_go()) continue;
    newest_next_ = !newest_next_;
    std::exchange(waiter, nullptr)->handle.resume();
  }
  std::erase(line, nullptr);
  waiters_.insert(waiters_.begin(), line.begin(), line.end());
}

}  // namespace baton::server
