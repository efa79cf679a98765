#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/file_system.h"

namespace rocksdb {
struct Options;
}

namespace baton {

// Where a data directory's history files are, and what they share: RocksDB's options, with one
// small cache for the blocks and indexes of them all.
//
// Threads: any method, from any thread.
class HistoryFolder {
 public:
  // `owner` identifies the data directory, so that another's files are refused.
  HistoryFolder(FileSystem& files, Path path, std::uint64_t owner);

  FileSystem& files() const { return *files_; }
  const Path& path() const { return path_; }
  std::uint64_t owner() const { return owner_; }
  const rocksdb::Options& options() const { return *options_; }

  // A file is named by the position that it ends at.
  Path PathOf(Position end) const;
  Path scratch_path() const { return path_ / "partial"; }
  // Where the files end, in order. The folder need not exist.
  Result<std::vector<Position>> List() const;

 private:
  FileSystem* files_;
  Path path_;
  std::uint64_t owner_;
  std::shared_ptr<const rocksdb::Options> options_;
};

}  // namespace baton
