#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "wal/entry_replay.h"
#include "wal/flush_assembler.h"

namespace baton::wal {

// Where a log is, and whose it is.
struct Location {
  FileSystem* files;
  Path directory;
  LogId id;

  Path PathOf(std::uint64_t segment) const { return directory / SegmentName(segment); }
  // CORRUPTION that names the file and the offset.
  Status Damage(Place place, std::string_view cause) const;
};

struct Segment {
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;
  std::uint64_t used_bytes = 0;  // Through its last valid frame.
  Position needed_until = 0;     // Replay from here or later does not need it.
};

// What a run needs to know to go on writing a log. The default describes a new one.
struct LogState {
  Position earliest = 0;  // The files hold every record after this.
  Position end = 0;
  std::vector<Segment> segments;   // Consecutive. Those after the last used one are spare.
  std::map<RunId, Position> runs;  // Where each run that has frames in them ended.
  // Only of a member of a cluster. `end` is then where the entries that have committed end.
  std::optional<StoredEntries> entries;
};

// Visits, in order, every record that ends after `from`, which is 0 or a synced record's end.
//
// Blocks of a flush reach the disk in any order, so a flush that was never synced may be partly
// there. That is a torn tail, and is ignored. Damage looks the same, but is told apart by a later
// frame which says that the missing stretch had been synced: then the result is CORRUPTION, naming
// the file and offset. Writes nothing.
//
// Of a member's log, it visits only the entries that the files know to have committed.
Result<LogState> Replay(const Location& log, Position from, const RecordVisitor& visit);

// `loses_records` says that the records visited from now on do not follow on from those before.
using DamageVisitor = std::function<void(const Status& damage, bool loses_records)>;

// Like Replay, but reports damage and goes on behind it. Without `from`, it starts wherever the
// files do. For people to look at: a server never starts from this.
Result<LogState> Survey(const Location& log, std::optional<Position> from,
                        const RecordVisitor& visit, const DamageVisitor& tolerate);

}  // namespace baton::wal
