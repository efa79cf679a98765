#pragma once

#include <functional>

#include "wal/flush_assembler.h"
#include "wal/writer.h"

namespace baton::wal {

// Reads the whole flushes of a log that is being written, in the order of its files. It passes over
// whatever is no valid frame, so the caller must see for itself that nothing is missing.
//
// Threads: one at a time. ReadSome blocks on the disk.
class FlushReader {
 public:
  using Visitor = std::function<Status(const Flush& flush)>;

  FlushReader(const Writer& writer, Place place) : writer_(&writer), place_(place) {}

  // Visits the flushes that begin in the next megabyte or two.
  Status ReadSome(const Visitor& visit);

  Place place() const { return place_; }  // Between calls, never inside a flush.
  // If the last call read all that was synced: the position that it should have reached.
  std::optional<Position> reached() const { return reached_; }

 private:
  Status ReadChunk(FlushAssembler& assembler, const Visitor& visit);

  const Writer* writer_;
  Place place_;
  std::optional<Position> reached_;
};

}  // namespace baton::wal
