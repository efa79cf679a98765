#include "txn/ssi/garbage_collector.h"

#include <map>

namespace baton {

GarbageCollector::GarbageCollector(const Env& env) : env_(env), pruner_(env.store) {
  if (env.heap != nullptr) defragmenter_.emplace(env.store, pruner_.schedule(), *env.heap);
}

void GarbageCollector::Sweep() {
  const std::scoped_lock lock(mutex_);
  const Readers readers = env_.snapshots.List(env_.durable.position());
  pruner_.Sweep(readers);
  if (defragmenter_) defragmenter_->Step();
  oldest_snapshot_age_.store(snapshot_age_.Update(readers, env_.clock.Now()));

  const std::map<Position, std::uint64_t> parked = pruner_.ParkedBytes();
  std::uint64_t total = 0;
  for (const auto& [snapshot, bytes] : parked) total += bytes;
  old_version_bytes_.store(total);
  if (total <= env_.memory.old_version_budget_bytes()) return;

  // Snapshots nearly as old keep nearly the same versions. If each sweep revoked only one of a
  // crowd, the next would inherit those versions while they went on growing.
  const Position oldest = parked.begin()->first;
  env_.snapshots.Revoke(oldest, oldest + (readers.durable - oldest) / 16);
}

bool GarbageCollector::HelpDefragment(std::uint64_t limit_bytes) {
  if (!defragmenter_) return false;
  const Heap::Usage usage = env_.heap->usage();
  if (usage.allocated_bytes > limit_bytes - limit_bytes / 16) return false;
  if (const std::scoped_lock lock(mutex_); !defragmenter_->Hurry(usage)) return false;
  Sweep();
  return true;
}

Schedule::Slot GarbageCollector::VisitDue(Schedule::Slot after, UnixMillis now,
                                          const std::function<bool(Record&)>& visit) {
  const std::scoped_lock lock(mutex_);
  const EpochGuard guard;
  return pruner_.schedule().VisitDue(after, now, visit);
}

void GarbageCollector::TakeEndedDelays(const std::function<void(const Record&)>& visit) {
  const std::scoped_lock lock(mutex_);
  const EpochGuard guard;
  pruner_.schedule().TakeEndedDelays(env_.clock.SteadyTime(), visit);
}

}  // namespace baton
