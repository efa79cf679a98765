#pragma once

// From frames back to flushes, and from flushes to records.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "baton/status.h"
#include "wal/format.h"

namespace baton::wal {

// Receives a record's payload and its end. A failure stops the reading.
using RecordVisitor = std::function<Status(std::string_view payload, Position end)>;

// A spot in the log's files.
struct Place {
  std::uint64_t segment = 0;
  std::uint64_t offset = 0;

  bool operator==(const Place&) const = default;
};

// Visits those of the records in `bytes`, which begin at `start`, that end after `after`. It leaves
// out those of commits that failed.
Status VisitRecords(std::string_view bytes, Position start, Position after,
                    const RecordVisitor& visit);

// A piece of the stream, all whole records.
struct LogChunk {
  Position start = 0;
  std::string bytes;

  Position end() const { return start + bytes.size(); }

  Status Visit(Position after, const RecordVisitor& visit) const {
    return VisitRecords(bytes, start, after, visit);
  }
};

struct Flush : LogChunk {
  Position follows = 0;  // Where the flush before it ended. Below `start` if it begins a run.
  Place place;           // Of its first frame.
};

// Joins frames, given in the order of the files. Those of a flush that is not all there are
// dropped.
//
// Threads: one at a time.
class FlushAssembler {
 public:
  // The flush that this frame completes, if any. Valid until the next call.
  const Flush* Add(const Frame& frame);

  bool in_flush() const { return open_; }

 private:
  Flush flush_;
  bool open_ = false;
};

}  // namespace baton::wal
