#include "storage/pruner.h"

#include <algorithm>
#include <utility>

namespace baton {

void Pruner::Sweep(const Readers& readers) {
  ReleaseEnded(readers);
  const std::vector<Record*> records = store_.TakeQueued();
  {
    // Records are scattered, so this loop is bound by cache misses unless it looks ahead.
    const EpochGuard guard;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (i + 16 < records.size()) __builtin_prefetch(records[i + 16]);
      if (i + 8 < records.size()) __builtin_prefetch(&records[i + 8]->newest());
      if (i + 4 < records.size()) __builtin_prefetch(records[i + 4]->newest().older.load());
      Visit(*records[i], readers);
    }
  }
  store_.reclaimer().Collect();
}

void Pruner::ReleaseEnded(const Readers& readers) {
  std::erase_if(retained_, [&](const auto& snapshot_and_versions) {
    const auto& [snapshot, retained] = snapshot_and_versions;
    if (std::ranges::binary_search(readers.snapshots, snapshot)) return false;
    for (const auto& [record, version] : retained.parked) {
      version->parked = false;
      store_.Enqueue(*record);
    }
    return true;
  });
}

void Pruner::Visit(Record& record, const Readers& readers) {
  record.queued.store(false);
  Version& newest = record.newest();
  schedule_.Update(record, newest);
  bool settled = PruneChain(record, newest, readers);
  // Any snapshot from before a tombstone would have kept an older version.
  if (settled && !newest.present() && newest.older.load() == nullptr) {
    settled = store_.TryRemove(record, newest);
  }
  if (!settled) store_.Enqueue(record);
}

bool Pruner::PruneChain(Record& record, Version& newest, const Readers& readers) {
  bool settled = true;
  Version* kept = &newest;
  while (Version* const version = kept->older.load()) {
    const Position overwritten = version->overwriter_commit.load();
    const auto reader = std::ranges::lower_bound(readers.snapshots, version->commit);
    if (overwritten > readers.durable) {
      settled = false;
    } else if (reader == readers.snapshots.end() || *reader >= overwritten) {
      // Its own link stays, for readers that are passing through it.
      kept->older.store(version->older.load(), std::memory_order_release);
      store_.reclaimer().Retire(version);
      continue;
    } else if (!std::exchange(version->parked, true)) {
      RetainedVersions& retained = retained_[*reader];
      retained.parked.emplace_back(&record, version);
      // The record counts too, since this may be all that keeps a deleted key in the index.
      retained.bytes += version->footprint_bytes() + record.footprint_bytes();
    }
    kept = version;
  }
  return settled;
}

std::map<Position, std::uint64_t> Pruner::ParkedBytes() const {
  std::map<Position, std::uint64_t> bytes;
  for (const auto& [snapshot, retained] : retained_) bytes.emplace(snapshot, retained.bytes);
  return bytes;
}

}  // namespace baton
