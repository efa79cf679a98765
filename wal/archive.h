#pragma once

// A copy of the log that is never cut, without its padding. docs/storage.md has the byte layout.
//
// Each log has a folder of its own in the archive, named by its id. A file there is named by the
// position that it starts after, and grows by one synced block at a time. A writer that starts, or
// fails, goes on in a new file. So files may overlap, and only a file's last block can be torn.

#include <string>
#include <string_view>
#include <vector>

#include "base/file_system.h"
#include "wal/flush_assembler.h"

namespace baton::wal {

struct Archive {
  FileSystem* files;
  Path root;
  LogId id;

  Path directory() const;
  Path PathOf(Position start) const;

  // Where its files start, in order.
  Result<std::vector<Position>> List() const;

  // The payloads of a file's first block, and of one that holds the records up to `end`.
  std::string EncodeHeader(Position start) const;
  static std::string EncodeRecords(std::string_view batch, Position end);
};

struct ArchiveEnd {
  Position position = 0;  // Every record up to here has been visited.
  // Why the newest file goes no further, if it ends in a block that a crash may have torn.
  Status torn;
};

// Visits, in order, the records that end after `from`, at least until `enough` holds. Fails if any
// of those may be damaged or missing.
Result<ArchiveEnd> ReadArchive(const Archive& archive, Position from, const RecordVisitor& visit,
                               const std::function<bool(Position)>& enough = {});

struct ArchiveFileEnd {
  Position position = 0;     // How far it is valid.
  Position last_record = 0;  // 0 if it has none.
  std::uint64_t last_checksum = 0;
};

Result<ArchiveFileEnd> FindEndOfArchiveFile(const Archive& archive, Position start);

}  // namespace baton::wal
