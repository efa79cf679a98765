#include "storage/pruner.h"

#include <algorithm>
#include <utility>

namespace baton {
namespace {

// The oldest snapshot that sees the version which a commit has replaced, or null.
const Position* FirstReaderOf(const Overwrite& overwrite, const Readers& readers) {
  const std::vector<Position>& snapshots = readers.snapshots;
  // As a rule this decides, and spares a cache miss on the version.
  if (snapshots.empty() || snapshots.front() >= overwrite.commit()) return nullptr;
  const auto first = std::ranges::lower_bound(snapshots, overwrite.replaced().commit);
  return first != snapshots.end() && *first < overwrite.commit() ? &*first : nullptr;
}

}  // namespace

void Pruner::Sweep(const Readers& readers) {
  ReleaseEnded(readers);
  const std::vector<Record*> records = store_.TakeQueued();
  {
    // Records are scattered, so this loop is bound by cache misses unless it looks ahead.
    const EpochGuard guard;
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (i + 16 < records.size()) __builtin_prefetch(records[i + 16]);
      if (i + 8 < records.size()) {
        __builtin_prefetch(&records[i + 8]->newest());
        __builtin_prefetch(records[i + 8]->overwrites());
      }
      Visit(*records[i], readers);
    }
  }
  store_.reclaimer().Collect();
}

void Pruner::ReleaseEnded(const Readers& readers) {
  std::erase_if(retained_, [&](const auto& snapshot_and_versions) {
    const auto& [snapshot, retained] = snapshot_and_versions;
    if (std::ranges::binary_search(readers.snapshots, snapshot)) return false;
    for (const auto& [record, overwrite] : retained.parked) {
      overwrite->parked = false;
      store_.Enqueue(*record);
    }
    return true;
  });
}

void Pruner::Visit(Record& record, const Readers& readers) {
  record.ClearQueued();
  const Version& newest = record.newest();
  schedule_.Update(record, newest);
  bool settled = PruneOverwrites(record, readers);
  // Any snapshot from before a tombstone would have kept an older version.
  if (settled && !newest.present() && record.overwrites() == nullptr) {
    settled = store_.TryRemove(record, newest);
  }
  if (!settled) store_.Enqueue(record);
}

bool Pruner::PruneOverwrites(Record& record, const Readers& readers) {
  bool settled = true;
  Overwrite* kept = nullptr;
  for (Overwrite* next = record.overwrites(); next != nullptr; next = next->older.load()) {
    const bool abandoned = next->state() == Overwrite::State::kAbandoned;
    const bool decided = abandoned || next->commit() <= readers.durable;
    const Position* const reader = decided && !abandoned ? FirstReaderOf(*next, readers) : nullptr;
    if (reader != nullptr) {
      Park(record, *next, *reader);
    } else if (decided && record.TryUnlink(kept, *next)) {
      store_.reclaimer().Retire(next);
      continue;
    } else {
      settled = false;
    }
    kept = next;
  }
  return settled;
}

void Pruner::Park(Record& record, Overwrite& overwrite, Position snapshot) {
  if (std::exchange(overwrite.parked, true)) return;
  RetainedVersions& retained = retained_[snapshot];
  retained.parked.emplace_back(&record, &overwrite);
  // The record counts too, since this may be all that keeps a deleted key in the index.
  retained.bytes +=
      sizeof overwrite + overwrite.replaced().footprint_bytes() + record.footprint_bytes();
}

std::map<Position, std::uint64_t> Pruner::ParkedBytes() const {
  std::map<Position, std::uint64_t> bytes;
  for (const auto& [snapshot, retained] : retained_) bytes.emplace(snapshot, retained.bytes);
  return bytes;
}

}  // namespace baton
