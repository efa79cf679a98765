// Finds a deadlock at the moment that it forms.
//
// A locker waits for one key and a key has one holder, so the graph is a path: waiter, key, holder,
// the key that the holder awaits. The queues' order plays no part. A handoff cannot close a cycle,
// since the new holder has just stopped waiting. So only a locker that holds something and enqueues
// can, and it walks the path after it has enqueued: of two that race, at least one sees the other.
//
// The walk takes one shard's mutex at a time, and may piece together a cycle that never existed all
// at once. So a cycle is checked again with all its shards locked, before anyone is made to fail.

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "txn/lock/lock_table.h"

namespace baton {

void LockTable::BreakDeadlockThrough(Locker& start) {
  struct Edge {
    Locker* waiter;
    Record* record;  // Held by the next edge's waiter.
  };
  std::vector<Edge> cycle;

  for (Edge next{&start, start.awaited_.load()}; cycle.empty() || next.waiter != &start;) {
    // A path that runs into somebody else's cycle comes round to its own middle in time.
    if (next.record == nullptr ||
        (!cycle.empty() && cycle[cycle.size() / 2].waiter == next.waiter)) {
      return;
    }
    cycle.push_back(next);
    const std::scoped_lock lock(ShardOf(next.record).mutex);
    const std::uintptr_t word = next.record->lock.load();
    if ((word & kQueued) == 0) return;
    next = {&HolderIn(word), HolderIn(word).awaited_.load()};
  }

  std::vector<Shard*> shards;
  shards.reserve(cycle.size());
  for (const Edge& edge : cycle) shards.push_back(&ShardOf(edge.record));
  std::ranges::sort(shards);
  shards.erase(std::ranges::unique(shards).begin(), shards.end());
  std::vector<std::unique_lock<std::mutex>> locks;
  locks.reserve(shards.size());
  for (Shard* const shard : shards) locks.emplace_back(shard->mutex);

  // In this order, each waiter is known to be alive before it is looked at.
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const auto [waiter, record] = cycle[i];
    const Locker* const holder = cycle[(i + 1) % cycle.size()].waiter;
    const std::uintptr_t expected = WordOf(*holder) | kQueued;
    if (waiter->awaited_.load() != record || record->lock.load() != expected) return;
  }

  // One-shots lock in one order, so they cannot be all that there is in a cycle.
  const auto youth = [](const Edge& edge) {
    return std::tuple(edge.waiter->id_ != kOneShot, edge.waiter->born_, edge.waiter->id_);
  };
  std::ranges::rotate(cycle, std::ranges::max_element(cycle, {}, youth));

  constexpr std::size_t kEdgesShown = 6;
  std::string story = NameOf(*cycle.front().waiter);
  FailureDetails details;
  for (std::size_t i = 0; i < std::min(cycle.size(), kEdgesShown); ++i) {
    const Record& record = *cycle[i].record;
    story += fmt::format("{} waits for {}, held by {}", i == 0 ? "" : ", which", NameOf(record),
                         NameOf(HolderIn(record.lock.load())));
    if (record.space() == KeySpace::kUser) details.keys.emplace_back(record.key());
  }
  if (cycle.size() > kEdgesShown) {
    story += fmt::format(", and so on round a cycle of {}", cycle.size());
  }

  LockWait& victim = *cycle.front().waiter->wait_;
  victim.outcome = Status(Code::kDeadlock, std::move(story), std::move(details));
  Unlink(ShardOf(victim.record), victim);
  locks.clear();
  events_.Add(Event::kDeadlocks);
  victim.wakeup.Fire();
}

}  // namespace baton
