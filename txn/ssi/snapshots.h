#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <utility>

#include "base/per_thread.h"
#include "base/recycler.h"
#include "base/spin_mutex.h"
#include "baton/status.h"
#include "storage/pruner.h"

namespace baton {

class Snapshot;

// Tracks open snapshots so that the pruner knows which versions are still needed.
//
// Threads:   any method, from any thread.
// Lifetime:  outlives every Snapshot that it returns.
// Invariant: a snapshot missing from List() is at or above the `durable` given to it. Pin reads its
//            position under the lock that List takes later, and the horizons only rise.
class SnapshotRegistry {
 public:
  // `horizon` gives the position, which must be at least D when it is called.
  template <typename Horizon>
  Snapshot Pin(Horizon horizon);

  // `durable` must have been read before the call.
  Readers List(Position durable) const;

  // Gives up the snapshots from `first` through `last`. Their owners find out from
  // Snapshot::Check.
  void Revoke(Position first, Position last);

 private:
  friend Snapshot;

  struct Pinned {
    explicit Pinned(Position at) : position(at) {}

    const Position position;
    std::atomic<bool> revoked = false;
  };

  using Pins = std::list<Pinned, RecyclingAllocator<Pinned>>;

  struct Shard {
    SpinMutex mutex;  // A leaf.
    Pins pins;
  };

  PerThread<Shard> shards_;
};

// Keeps the versions visible at one position from being pruned. Move-only.
class Snapshot {
 public:
  Snapshot() = default;
  Snapshot(Snapshot&& other) noexcept
      : shard_(std::exchange(other.shard_, nullptr)), pin_(other.pin_) {}
  Snapshot& operator=(Snapshot other) noexcept {
    std::swap(shard_, other.shard_);
    std::swap(pin_, other.pin_);
    return *this;
  }
  ~Snapshot() {
    if (shard_ != nullptr) Unpin();
  }

  explicit operator bool() const { return shard_ != nullptr; }
  Position position() const { return pin_->position; }

  // Call after reading. If this fails, what was read may have been pruned, and means nothing.
  Status Check() const { return pin_->revoked.load() ? TooOld() : Status(); }

 private:
  friend SnapshotRegistry;
  using Pin = SnapshotRegistry::Pins::iterator;

  Snapshot(SnapshotRegistry::Shard& shard, Pin pin) : shard_(&shard), pin_(pin) {}

  void Unpin();
  Status TooOld() const;

  SnapshotRegistry::Shard* shard_ = nullptr;
  Pin pin_;
};

template <typename Horizon>
Snapshot SnapshotRegistry::Pin(Horizon horizon) {
  Shard& shard = shards_.local();
  const std::scoped_lock lock(shard.mutex);
  return {shard, shard.pins.emplace(shard.pins.end(), horizon())};
}

}  // namespace baton
