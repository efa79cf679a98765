#pragma once

// A backup on disk: a header, blocks of keys, and a block that says how many there were.
// docs/storage.md has the byte layout.
//
// Each key is stored as the commit record of a put, at its version. So a restore loads a backup and
// the archive alike.

#include <cstdint>
#include <string>

#include "base/block_file.h"
#include "storage/versions/row.h"
#include "wal/flush_assembler.h"

namespace baton {

struct BackupHeader {
  wal::LogId log = 0;    // Whose archive carries on from it.
  Position version = 0;  // It holds the commits up to this.
  UnixMillis time = 0;   // None of them is later than this.
};

// Threads: one at a time.
class BackupEncoder {
 public:
  explicit BackupEncoder(const BackupHeader& header);

  // Each key once, with a value.
  void Add(const Row& row);
  std::size_t buffered_bytes() const { return batch_.size(); }

  // Both give the next bytes of the file.
  std::string Take();
  std::string Finish();

 private:
  BlockEncoder blocks_;
  std::string header_;
  std::string batch_;
  std::string record_;
  std::uint64_t count_ = 0;
};

// Threads: one at a time.
class BackupReader {
 public:
  static Result<BackupReader> Open(FileSystem& files, const Path& path);

  const BackupHeader& header() const { return header_; }

  // Visits every record. Only if this succeeds was the file whole.
  Status Read(const wal::RecordVisitor& visit);

 private:
  explicit BackupReader(BlockReader blocks) : blocks_(std::move(blocks)) {}

  BlockReader blocks_;
  BackupHeader header_;
};

}  // namespace baton
