#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "baton/key_range.h"
#include "storage/tier/sorted_run.h"

namespace baton {

// For what a restart must read: a file that cannot be read is as bad as a damaged one.
inline Status AsDamage(const Status& outcome) {
  return outcome.code() == Code::kIoError ? Status(Code::kCorruption, outcome.message()) : outcome;
}

// A copy of all data as of one position, in RocksDB. It is what lets the log be cut, and is read
// only at start-up.
//
// It moves on by one sorted file at a time, which holds the changed keys and the new position, and
// which RocksDB ingests atomically. So after any crash the tier is exactly the state at its
// position.
//
// Threads: one at a time, except for position() and Load.
class Tier {
 public:
  using Visitor = std::function<void(const Row& row)>;

  // `owner` identifies the data directory, so that another's tier is refused. Open writes nothing.
  static Result<std::unique_ptr<Tier>> Create(FileSystem& files, const Path& directory,
                                              std::uint64_t owner);
  static Result<std::unique_ptr<Tier>> Open(FileSystem& files, const Path& directory,
                                            std::uint64_t owner);
  ~Tier();

  Position position() const { return position_.load(); }

  // Cuts the stored keys into ranges that each hold about this fraction of the data, or less.
  std::vector<KeyRange> Partition(int parts) const;

  // Visits one such range in order, verifying checksums. Only before any checkpoint.
  Status Load(const KeyRange& part, const Visitor& visit) const;

  // Deletes what an unfinished checkpoint has left.
  Status RemoveScratch() const;

  // Comes before each stretch of Ingest calls. It may move the position, if an Ingest that failed
  // turns out to have taken effect.
  Status PrepareToWrite();

  // Durably adds the newest version of each key in `run`, and moves the tier to `position`. Without
  // that, it is no exact state until a later call has one.
  Status Ingest(const SortedRun& run, std::optional<Position> position);

  std::uint64_t bytes_on_disk() const;

  // Between them, these two read from the disk all that a restart would. Both fail with CORRUPTION
  // for damage, and else only if they could not look. A table that has gone out of use is sound.
  Status VerifyManifest() const;
  Status VerifyTable(const std::string& name) const;
  std::vector<std::string> ListTables() const;

 private:
  struct Rocks;  // Keeps RocksDB out of this header.

  Tier(FileSystem& files, Path directory, std::uint64_t owner);

  enum class Mode : std::uint8_t { kCreate, kRead, kVerify, kWrite };

  Status OpenRocks(Mode mode);
  Status ReadPosition();
  Status WriteScratch(const SortedRun& run, std::optional<Position> position) const;

  const Path directory_;
  const Path scratch_;  // The checkpoint being written.
  const std::uint64_t owner_;
  std::unique_ptr<Rocks> rocks_;
  std::atomic<Position> position_ = 0;
};

}  // namespace baton
