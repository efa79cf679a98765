#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "wal/format.h"

namespace baton::wal {

// Where a log is, and whose it is.
struct Location {
  FileSystem* files;
  Path directory;
  LogId id;

  Path PathOf(std::uint64_t segment) const { return directory / SegmentName(segment); }
};

struct Segment {
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;
  std::uint64_t used_bytes = 0;  // Through its last valid frame.
  Position needed_until = 0;     // Replay from here or later does not need it.
};

// What a run needs to know to go on writing a log. The default describes a new one.
struct LogState {
  Position end = 0;
  std::vector<Segment> segments;  // Consecutive. Those after the last used one are spare.
};

// Receives a record's payload and its end. A failure stops the replay.
using RecordVisitor = std::function<Status(std::string_view payload, Position end)>;

// Visits, in order, every record that ends after `from`, which is 0 or an earlier durable horizon.
//
// Blocks of a flush reach the disk in any order, so a flush that was never synced may be partly
// there. That is a torn tail, and is ignored. Damage looks the same, but is told apart by a later
// frame which says that the missing stretch had been synced: then the result is CORRUPTION, naming
// the file and offset. Writes nothing.
Result<LogState> Replay(const Location& log, Position from, const RecordVisitor& visit);

}  // namespace baton::wal
