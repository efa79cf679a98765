#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ops/backup_file.h"
#include "txn/database.h"

namespace baton {

// Reads all data behind a fence, as the chunks of a backup file. Writers go on, and pay only for
// the old versions that its snapshot keeps.
//
// Threads: its executor.
class Backup {
 public:
  struct Chunk {
    std::string bytes;
    Position version = 0;
    std::uint64_t keys = 0;  // Users' keys so far.
    bool last = false;
  };

  Backup(Database& database, Executor& executor) : database_(database), executor_(executor) {}

  // Call until the last chunk.
  Task<Result<Chunk>> Next();

 private:
  // With the largest row beyond this, a chunk still fits a stock gRPC client.
  static constexpr std::size_t kChunkBytes = 256 * kKiB;

  Task<Status> Start();
  bool AddKeys();
  bool AddSystemRows();

  Database& database_;
  Executor& executor_;
  Snapshot snapshot_;
  std::optional<BackupEncoder> encoder_;
  KeyRange rest_;
  bool has_all_keys_ = false;
  std::size_t table_ = 0;                // The system table that is being copied,
  std::size_t shard_ = 0;                // its next shard,
  std::vector<std::string> shard_keys_;  // and what is left of the one before.
  std::uint64_t keys_ = 0;
};

}  // namespace baton
