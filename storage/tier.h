#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/file_system.h"
#include "storage/key_batch.h"
#include "storage/record.h"

namespace baton {

// A copy of all data as of one position, in RocksDB. It is what lets the log be cut, and is read
// only at start-up.
//
// A checkpoint is one sorted file that holds the changed keys and the new position, and RocksDB
// ingests it atomically. So after any crash the tier is exactly the state at its position.
//
// Threads: one at a time, except for position() and Load.
class Tier {
 public:
  using Visitor = std::function<void(SpacedKey key, std::unique_ptr<Version> version)>;
  // The version of a key to store, or null if it has none. Called under an EpochGuard.
  using Lookup = std::function<const Version*(SpacedKey key)>;

  // `owner` identifies the data directory, so that another's tier is refused. Open writes nothing.
  static Result<std::unique_ptr<Tier>> Create(FileSystem& files, const Path& directory,
                                              std::uint64_t owner);
  static Result<std::unique_ptr<Tier>> Open(FileSystem& files, const Path& directory,
                                            std::uint64_t owner);
  ~Tier();

  Position position() const { return position_.load(); }

  // Cuts the SpacedKeys into ranges that each hold about this fraction of the data, or less.
  std::vector<KeyRange> Partition(int parts) const;

  // Visits one such range in order, verifying checksums. Only before any checkpoint.
  Status Load(const KeyRange& part, const Visitor& visit) const;

  // Deletes what an unfinished checkpoint has left.
  Status RemoveScratch() const;

  // Durably moves the tier to `position`. `changed` is sorted. May be tried again after a failure.
  Status Checkpoint(Position position, std::span<const SpacedKey> changed, const Lookup& lookup);

 private:
  struct Rocks;  // Keeps RocksDB out of this header.

  Tier(FileSystem& files, Path directory, std::uint64_t owner);

  enum class Mode : std::uint8_t { kCreate, kRead, kWrite };

  Status OpenRocks(Mode mode);
  Status WriteScratch(Position position, std::span<const SpacedKey> changed,
                      const Lookup& lookup) const;

  const Path directory_;
  const Path scratch_;  // The checkpoint being written.
  const std::uint64_t owner_;
  std::unique_ptr<Rocks> rocks_;
  std::atomic<Position> position_ = 0;
};

}  // namespace baton
