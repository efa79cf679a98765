#include "txn/lock/retry_gate.h"

#include <algorithm>
#include <stop_token>
#include <utility>
#include <vector>

namespace baton {

void RetryGate::Shard::Admit(Pass& pass) {
  pass.admitted_ = now;
  admitted.push_back(pass);
}

void RetryGate::Shard::AdmitWaiters() {
  while (admitted.size() < kPlaces && !waiters.empty()) {
    Admit(waiters.front().pass);
    Wake(waiters.front());
  }
}

void RetryGate::Shard::EvictSlow() {
  std::vector<const Record*> awaited;
  admitted.remove_if([&](const Pass& pass) {
    if (now - pass.admitted_ < kKeptMin) return false;
    const Record* const lock = pass.locker_.awaited();
    if (now - pass.admitted_ >= kKeptMax || lock == nullptr) return true;
    if (std::ranges::count(awaited, lock) != 0) return true;
    awaited.push_back(lock);
    return false;
  });
}

void RetryGate::Shard::Wake(Waiter& waiter) {
  waiters.erase(waiters.iterator_to(waiter));
  deadlines.Remove(waiter);
  --waiting;
  waiter.wakeup.Fire();
}

void RetryGate::Pass::Leave() {
  Shard* const shard = std::exchange(shard_, nullptr);
  if (shard == nullptr) return;
  const std::scoped_lock lock(shard->mutex);
  if (!is_linked()) return;
  shard->admitted.erase(shard->admitted.iterator_to(*this));
  shard->AdmitWaiters();
}

Task<> RetryGate::Enter(Pass& pass, std::chrono::milliseconds timeout, const Caller& caller) {
  stats_.CountCall(WaitKind::kRetry);
  Shard& shard = shards_.local();
  pass.shard_ = &shard;
  Waiter waiter(pass, *caller.executor);
  {
    const std::scoped_lock lock(shard.mutex);
    shard.now = clock_.Now();
    if (shard.admitted.size() < kPlaces) co_return shard.Admit(pass);
    waiter.deadline =
        shard.now + std::min<Instant::duration>(timeout, caller.deadline - shard.now) / 2;
    shard.waiters.push_back(waiter);
    shard.deadlines.Add(waiter);
    ++shard.waiting;
  }
  if (caller.flow_control != nullptr) caller.flow_control->OnWait();
  const WaitStats::Timer timer(stats_, WaitKind::kRetry);
  const std::stop_callback on_stop(caller.stop, [&shard, &waiter] {
    const std::scoped_lock lock(shard.mutex);
    if (waiter.is_pending()) shard.Wake(waiter);
  });
  co_await waiter.wakeup.Wait();
}

void RetryGate::Tick() {
  for (Shard& shard : shards_.all()) {
    const std::scoped_lock lock(shard.mutex);
    shard.now = clock_.Now();
    shard.EvictSlow();
    shard.AdmitWaiters();
    while (Waiter* const overdue = shard.deadlines.FirstDue(shard.now)) shard.Wake(*overdue);
  }
}

}  // namespace baton
