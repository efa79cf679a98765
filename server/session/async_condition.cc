#include "server/session/async_condition.h"

#include "server/session/worker.h"

namespace baton::server {

void AsyncCondition::DeferWaiters() {
  for (const std::coroutine_handle<> waiter : waiters_) worker_.Defer(waiter);
  waiters_.clear();
}

}  // namespace baton::server
