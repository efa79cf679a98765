#include "txn/ssi/snapshots.h"

#include <algorithm>

#include "base/error.h"

namespace baton {

Readers SnapshotRegistry::List(Position durable) const {
  Readers readers{.durable = durable};
  for (Shard& shard : shards_.all()) {
    const std::scoped_lock lock(shard.mutex);
    for (const Pinned& pin : shard.pins) {
      if (!pin.revoked.load()) readers.snapshots.push_back(pin.position);
    }
  }
  std::ranges::sort(readers.snapshots);
  return readers;
}

void SnapshotRegistry::Revoke(Position first, Position last) {
  for (Shard& shard : shards_.all()) {
    const std::scoped_lock lock(shard.mutex);
    for (Pinned& pin : shard.pins) {
      if (pin.position >= first && pin.position <= last) pin.revoked.store(true);
    }
  }
}

void Snapshot::Unpin() {
  const std::scoped_lock lock(shard_->mutex);
  shard_->pins.erase(pin_);
}

Status Snapshot::TooOld() const {
  return Error(Code::kSnapshotTooOld,
               "the snapshot at version {} was the oldest when the budget for old versions ran out",
               position());
}

}  // namespace baton
