#pragma once

#include <optional>

#include "wal/flush_reader.h"
#include "wal/log.h"

namespace baton::wal {

// Reads the synced records of a log that is being written, from its files. It holds nothing back,
// so the log may be cut from under it, and keeps no buffer between calls.
//
// Threads: one at a time. Advance blocks on the disk.
class Cursor {
 public:
  Cursor(const Log& log, Position after) : log_(log), position_(after) {}

  // Every record up to here has been visited.
  Position position() const { return position_; }

  // Visits the records of the next few megabytes of the files, if there are any. Fails with
  // HISTORY_GONE if they have been cut, or if the position is one that a crash erased. In a
  // cluster, it stops only where an entry ends.
  Status Advance(const RecordVisitor& visit);

 private:
  Status ReadFlushes(const RecordVisitor& visit);
  Status Accept(const Flush& flush, const RecordVisitor& visit);

  const Log& log_;
  Position position_;
  std::optional<FlushReader> flushes_;
};

}  // namespace baton::wal
