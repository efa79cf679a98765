#pragma once

// Verifying files without changing them.

#include <cstdint>
#include <memory>

#include "ops/backup_file.h"
#include "storage/tier/tier.h"
#include "txn/options.h"
#include "txn/recovery/data_directory.h"

namespace baton {

struct CheckedTier {
  std::unique_ptr<Tier> tier;
  std::uint64_t keys = 0;
};

// Opens the tier and verifies every block of it.
Result<CheckedTier> CheckTier(const DataDirectory& directory, const DatabaseOptions& options);

struct CheckedDirectory {
  wal::LogId id = 0;
  std::uint64_t tier_keys = 0;
  Position tier_position = 0;
  std::uint64_t log_commits = 0;  // Beyond the tier.
  Position log_end = 0;
  Position history_floor = 0;
  std::uint64_t history_bytes = 0;
};

// Reads all that recovery would, in little memory, and fails as recovery would. It also fails for
// damage to the history, which a server would only drop.
Result<CheckedDirectory> CheckDirectory(const DatabaseOptions& options);

struct CheckedBackup {
  BackupHeader header;
  std::uint64_t keys = 0;
  // With an archive: how far a restore would get.
  Position archive_version = 0;
  UnixMillis archive_time = 0;
  Status torn;  // Set if the archive ends in a block that is not whole.
};

// `archive` may be empty.
Result<CheckedBackup> CheckBackup(FileSystem& files, const Path& backup, const Path& archive);

}  // namespace baton
