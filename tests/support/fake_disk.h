#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/file_system.h"

namespace baton {

// A file system in memory that knows what has been synced, and can fail on request.
//
// Threads: any method, from any thread.
class FakeDisk final : public FileSystem {
 public:
  // Decides, for each unsynced block and each unsynced change to a directory, whether it survives.
  using Luck = std::function<bool()>;

  // The disk as a power cut would leave it now. This one goes on working.
  std::unique_ptr<FakeDisk> AfterPowerCut(const Luck& survives = [] { return false; }) const;

  // These act on syncs of files that were opened rather than created, which are the log's.
  void StallSyncs();
  void AwaitStalledSync();
  void ResumeSyncs();
  void FailNextSync();

  // While full, no file can grow.
  void SetFull(bool full);

  // Changes a file behind its owner's back, durably.
  void Damage(const Path& file, const std::function<void(std::string& bytes)>& change);

  Result<std::unique_ptr<File>> Create(const Path& file, Access access) override;
  Result<std::unique_ptr<File>> Open(const Path& file, Access access) override;
  Result<std::string> Read(const Path& file) override;
  Result<std::string> ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) override;
  Status Rename(const Path& from, const Path& to) override;
  Status Remove(const Path& path) override;
  Status CreateDirectory(const Path& directory) override;
  Result<std::vector<std::string>> List(const Path& directory) override;
  Status SyncDirectory(const Path& directory) override;
  Result<std::unique_ptr<DirectoryLock>> Lock(const Path& directory) override;

 private:
  class OpenFile;

  struct Contents {
    std::string current;
    std::string synced;
    std::set<std::size_t> dirty_blocks;
  };
  using Names = std::map<Path, std::shared_ptr<Contents>>;  // Null for a directory.

  // A creation, removal or rename. Each is atomic.
  struct Change {
    Path removed;
    Path added;
    std::shared_ptr<Contents> contents;

    void ApplyTo(Names& names) const;
  };

  void Record(Change change);

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Names names_;
  Names synced_names_;
  std::vector<Change> unsynced_changes_;
  bool stalling_ = false;
  int stalled_ = 0;
  bool fail_next_sync_ = false;
  bool full_ = false;
};

}  // namespace baton
