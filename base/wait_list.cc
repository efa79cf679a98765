#include "base/wait_list.h"

#include <algorithm>
#include <utility>

namespace baton {

bool WaitList::Waiter::await_suspend(std::coroutine_handle<> handle) {
  continuation_.handle = handle;
  since_ = WaitStats::Stopwatch::now();
  Shard& shard = list_.shards_.local();
  const std::scoped_lock lock(shard.mutex);
  if (shard.waiters.empty()) shard.occupied.store(true);
  if (reached() || list_.closed_.load()) return false;
  shard.waiters.push_back(this);
  return true;
}

void WaitList::Wake() {
  struct Chain {
    Executor* executor;
    Continuation* newest;
    Continuation* oldest;
  };
  std::vector<Chain> chains;

  const bool closed = closed_.load();
  const Position horizon = horizon_.load();
  for (Shard& shard : shards_.all()) {
    if (!shard.occupied.load()) continue;
    const std::scoped_lock lock(shard.mutex);
    const auto now = WaitStats::Stopwatch::now();
    std::erase_if(shard.waiters, [&](Waiter* waiter) {
      if (waiter->target_ > horizon && !closed) return false;
      if (waiter->kind_) stats_.CountWait(*waiter->kind_, now - waiter->since_);
      Continuation* const due = &waiter->continuation_;
      if (auto chain = std::ranges::find(chains, &waiter->executor_, &Chain::executor);
          chain != chains.end()) {
        due->next = std::exchange(chain->newest, due);
      } else {
        chains.push_back({&waiter->executor_, due, due});
      }
      return true;
    });
    if (shard.waiters.empty()) shard.occupied.store(false);
  }
  for (const Chain& chain : chains) chain.executor->Post(*chain.newest, *chain.oldest);
}

void WaitList::Close() {
  closed_.store(true);
  Wake();
}

}  // namespace baton
