#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "tests/support/file_tree.h"

namespace baton {

// A file system in memory, under both our own code and RocksDB. It knows what has been synced, and
// fails on request. CachedFile and FileTree say what a power cut may do.
//
// Our own files get what POSIX promises and no more. RocksDB's get two things besides, which it
// counts on and ext4 gives: syncing a new file makes its name durable, and appended data reaches
// the medium in order and before the size that covers it.
//
// Threads: any method, from any thread.
class FakeDisk final : public FileSystem {
 public:
  using Luck = baton::Luck;
  class OpenFile;

  // A call that changes the disk.
  struct Io {
    enum class Kind : std::uint8_t { kCreate, kWrite, kSync, kRename, kRemove, kSyncDirectory };

    Kind kind;
    Path path;

    std::string ToString() const;
  };

  // Runs before each I/O, while all others are held up, and may call the disk. If it returns false,
  // the I/O fails: a write stops halfway, a file's sync loses the dirty pages, and the rest do
  // nothing. So the changes that a directory's sync failed on are left to the next one.
  using Interceptor = std::function<bool(const Io&)>;

  // Each gives the disk as the event would leave it now. This one goes on working. After a kill all
  // that was written can be read, and a power cut can still take what was not synced.
  std::unique_ptr<FakeDisk> AfterKill() const;
  std::unique_ptr<FakeDisk> AfterPowerCut(const Luck& survives = [] { return false; }) const;

  void Intercept(Interceptor interceptor);

  // These act on syncs of the log's segments.
  void StallSyncs();
  void AwaitStalledSync();
  void ResumeSyncs();
  void FailNextSync();

  // A write that would take the files' sizes beyond this in sum writes what fits, and fails.
  void SetCapacity(std::optional<std::uint64_t> bytes);
  // While full, no file can grow.
  void SetFull(bool full) { SetCapacity(full ? std::optional<std::uint64_t>(0) : std::nullopt); }
  // Then overwriting needs room too, as on btrfs.
  void SetCopyOnWrite();
  std::uint64_t used_bytes() const;
  std::uint64_t free_bytes() const;
  std::map<Path, std::uint64_t> FileSizes() const;

  // Makes Read and ReadAt fail for that name from now on. A later call replaces the name.
  void BreakReads(const Path& file);

  // Changes a file behind its owner's back, durably.
  void Damage(const Path& file, const std::function<void(std::string& bytes)>& change);

  Result<std::unique_ptr<File>> Create(const Path& file, Access access) override;
  Result<std::unique_ptr<File>> Open(const Path& file, Access access) override;
  Result<std::string> Read(const Path& file) override;
  Result<std::string> ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) override;
  Result<std::unique_ptr<InputFile>> OpenInput(const Path& file) override;
  Result<std::optional<FileFacts>> Inspect(const Path& path) override;
  Result<std::uint64_t> FreeBytes(const Path& /*directory*/) override { return free_bytes(); }
  Status Rename(const Path& from, const Path& to) override;
  Status Link(const Path& from, const Path& to) override;
  Status Remove(const Path& path) override;
  Status CreateDirectory(const Path& directory) override;
  Result<std::vector<std::string>> List(const Path& directory) override;
  Status SyncDirectory(const Path& directory) override;
  Result<std::unique_ptr<FileLock>> Lock(const Path& path, IfMissing if_missing) override;
  rocksdb::Env* rocksdb_env() override;  // In fake_disk_rocksdb.cc.

  // What RocksDB needs beyond that.
  Result<std::unique_ptr<OpenFile>> OpenForRocksDb(const Path& file, bool create);
  bool Exists(const Path& path) const;

 private:
  enum class Role : std::uint8_t { kOrdinary, kSegment, kRocksDb };

  Status Attempt(Io::Kind kind, const Path& path);
  Result<FileTree::NodePtr> FindFile(const Path& path) const;
  Result<FileTree::NodePtr> FindDirectory(const Path& path) const;
  Result<std::unique_ptr<OpenFile>> OpenAs(Role role, const Path& file, bool create);

  mutable std::recursive_mutex mutex_;  // The interceptor runs under it.
  std::condition_variable_any changed_;
  FileTree tree_;
  Interceptor interceptor_;
  std::optional<std::uint64_t> capacity_;
  Path unreadable_;
  bool copies_on_write_ = false;
  bool stalling_ = false;
  int stalled_ = 0;
  bool fail_next_sync_ = false;
  std::shared_ptr<rocksdb::Env> rocksdb_env_;
};

// Like a descriptor, it keeps to its file through renames and removal.
class FakeDisk::OpenFile final : public File {
 public:
  OpenFile(FakeDisk& disk, Role role, Path path, FileTree::NodePtr node);

  Status WriteAt(std::uint64_t offset, std::string_view bytes) override;
  Status Sync() override;
  bool out_of_room() const override { return out_of_room_; }
  std::string ReadAt(std::uint64_t offset, std::size_t bytes) const;
  std::uint64_t size() const;

 private:
  FakeDisk& disk_;
  const Role role_;
  const Path path_;
  const FileTree::NodePtr node_;
  bool out_of_room_ = false;
};

}  // namespace baton
