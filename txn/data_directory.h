#pragma once

#include <cstdint>
#include <memory>

#include "base/file_system.h"
#include "base/status.h"

namespace baton {

// A data directory, locked against other servers for as long as this lives.
//
// It is ours if it has a FORMAT file. While it is being set up that file has another name, so that
// a half-made directory is told from a damaged one, and is simply made again.
class DataDirectory {
 public:
  static constexpr int kFormat = 1;

  // Starts a new one if `path` is missing or empty. Changes nothing in a directory that is not
  // ours.
  static Result<DataDirectory> Open(FileSystem& files, const Path& path);

  // If so, the caller creates the tier and the log, and then calls FinishSetUp.
  bool is_new() const { return is_new_; }
  Status FinishSetUp();

  std::uint64_t id() const { return id_; }
  Path log_path() const { return path_ / "wal"; }
  Path tier_path() const { return path_ / "tier"; }

 private:
  DataDirectory(FileSystem& files, Path path, std::unique_ptr<DirectoryLock> lock)
      : files_(&files), path_(std::move(path)), lock_(std::move(lock)) {}

  Status ReadFormat();
  Status BeginSetUp();

  FileSystem* files_;
  Path path_;
  std::unique_ptr<DirectoryLock> lock_;
  std::uint64_t id_ = 0;
  bool is_new_ = false;
};

}  // namespace baton
