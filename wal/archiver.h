#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "base/block_file.h"
#include "wal/archive.h"
#include "wal/cursor.h"
#include "wal/log.h"

namespace baton::wal {

// Copies a log's synced records to its archive, and keeps the log from being cut ahead of that. An
// archive that fails therefore loses nothing, and lets the log grow.
//
// Threads:  any method, from any thread.
// Lifetime: made before the log is first cut. The log outlives it.
class Archiver {
 public:
  // Goes on from where the archive ends, or if the log no longer has that, from the log's start.
  static Result<std::unique_ptr<Archiver>> Open(Log& log, const Archive& archive);

  // Archives all that was synced before the call. Blocks. May be tried again after a failure.
  Status CatchUp();

  Position position() const { return position_.load(); }

  // Set if Open had to leave a gap: where the archive had ended.
  std::optional<Position> gap_after() const { return gap_after_; }

 private:
  Archiver(Log& log, Archive archive) : log_(log), archive_(std::move(archive)) {}

  Status FindStart();
  Result<bool> IsOfOurHistory(const std::vector<Position>& starts, ArchiveFileEnd newest) const;
  Status CopyUntil(Position target);
  Status StartFile();
  Status Append(std::string_view payload);

  Log& log_;
  const Archive archive_;
  std::unique_ptr<FileLock> lock_;
  std::optional<Position> gap_after_;
  std::atomic<Position> position_ = 0;

  std::mutex mutex_;  // Taken before the log's locks.
  std::optional<Cursor> cursor_;
  std::unique_ptr<File> file_;
  BlockEncoder encoder_;
};

}  // namespace baton::wal
