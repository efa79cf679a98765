#include "txn/lock/deadlock.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "txn/lock/lock_names.h"
#include "txn/lock/lock_word.h"

namespace baton {

void DeadlockDetector::BreakCycleThrough(Locker& start) {
  Cycle cycle = FindCycle(start);
  if (cycle.empty()) return;

  std::vector<WaitQueues::Shard*> shards;
  shards.reserve(cycle.size());
  for (const Edge& edge : cycle) shards.push_back(&queues_.ShardOf(edge.record));
  std::ranges::sort(shards);
  shards.erase(std::ranges::unique(shards).begin(), shards.end());
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(shards.size());
  for (WaitQueues::Shard* const shard : shards) locks.emplace_back(shard->mutex);
  if (!Stands(cycle)) return;

  // One-shots lock in one order, so they cannot be all that there is in a cycle.
  const auto youth = [](const Edge& edge) {
    return std::tuple(edge.waiter->id_ != kOneShotId, edge.waiter->born_, edge.waiter->id_);
  };
  std::ranges::rotate(cycle, std::ranges::max_element(cycle, {}, youth));

  LockWait& victim = *cycle.front().waiter->wait_;
  victim.outcome = Describe(cycle);
  queues_.Unlink(queues_.ShardOf(victim.record), victim);
  locks.clear();
  queues_.events().Add(LockEvent::kDeadlocks);
  victim.wakeup.Fire();
}

DeadlockDetector::Cycle DeadlockDetector::FindCycle(Locker& start) {
  Cycle cycle;
  for (Edge next{&start, start.awaited_.load()}; cycle.empty() || next.waiter != &start;) {
    // A path that runs into somebody else's cycle comes round to its own middle in time.
    if (next.record == nullptr ||
        (!cycle.empty() && cycle[cycle.size() / 2].waiter == next.waiter)) {
      return {};
    }
    cycle.push_back(next);
    const std::scoped_lock lock(queues_.ShardOf(next.record).mutex);
    const std::uintptr_t word = next.record->lock.load();
    if ((word & lock_word::kQueued) == 0) return {};
    next = {&lock_word::HolderIn(word), lock_word::HolderIn(word).awaited_.load()};
  }
  return cycle;
}

bool DeadlockDetector::Stands(const Cycle& cycle) {
  // In this order, each waiter is known to be alive before it is looked at.
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const auto [waiter, record] = cycle[i];
    const Locker* const holder = cycle[(i + 1) % cycle.size()].waiter;
    const std::uintptr_t expected = lock_word::HeldBy(*holder) | lock_word::kQueued;
    if (waiter->awaited_.load() != record || record->lock.load() != expected) return false;
  }
  return true;
}

Status DeadlockDetector::Describe(const Cycle& cycle) {
  constexpr std::size_t kEdgesShown = 6;
  std::string story = NameOf(*cycle.front().waiter);
  FailureDetails details;
  for (std::size_t i = 0; i < std::min(cycle.size(), kEdgesShown); ++i) {
    const Record& record = *cycle[i].record;
    story += fmt::format("{} waits for {}, held by {}", i == 0 ? "" : ", which", NameOf(record),
                         NameOf(lock_word::HolderIn(record.lock.load())));
    if (record.space() == KeySpace::kUser) details.keys.emplace_back(record.key());
  }
  if (cycle.size() > kEdgesShown) {
    story += fmt::format(", and so on round a cycle of {}", cycle.size());
  }
  return {Code::kDeadlock, std::move(story), std::move(details)};
}

}  // namespace baton
