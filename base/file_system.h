#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/status.h"

namespace rocksdb {
class Env;
}

namespace baton {

using Path = std::filesystem::path;

inline constexpr std::size_t kBlockBytes = 4096;

struct alignas(kBlockBytes) Block {
  char bytes[kBlockBytes];  // NOLINT(modernize-avoid-c-arrays): blocks are addressed as one run.
};

// A file open for writing. A power cut may keep any part of what was written since the last Sync.
//
// Threads: one at a time.
class File {
 public:
  virtual ~File() = default;

  virtual Status WriteAt(std::uint64_t offset, std::string_view bytes) = 0;
  virtual Status Sync() = 0;

  // Whether the latest failure was for lack of room. Then all that was written since the last Sync
  // may be written again, where after any other failure nobody knows what the file holds.
  virtual bool out_of_room() const = 0;
};

// A file that is read once from its start, and so may be a pipe.
//
// Threads: one at a time.
class InputFile {
 public:
  virtual ~InputFile() = default;

  // Gives fewer bytes only at the end, and takes no more memory than it gives.
  virtual Result<std::string> Read(std::size_t bytes) = 0;
};

struct FileFacts {
  // Two names that have the same one, while the file is open, are the same file.
  std::uint64_t identity = 0;
  std::uint64_t bytes = 0;
};

// Held until destroyed, or until the process ends.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

// Every way in which Baton's own code touches a disk, so that tests can cut the power. A change to
// a directory is durable only after SyncDirectory. Failures name the path and the cause.
// OVERLOADED means that the disk was never reached, so that trying again is safe.
//
// Threads: any method, from any thread.
class FileSystem {
 public:
  enum class Access : std::uint8_t {
    kBytes,
    // Offsets, lengths and buffers are all aligned to Block, so the page cache can be bypassed.
    kBlocks,
  };

  enum class IfMissing : bool { kFail, kCreate };

  static FileSystem& Posix();

  virtual ~FileSystem() = default;

  // Replaces any file of that name with an empty one.
  virtual Result<std::unique_ptr<File>> Create(const Path& file, Access access) = 0;
  virtual Result<std::unique_ptr<File>> Open(const Path& file, Access access) = 0;
  // What the disk holds, whatever a cache may think.
  virtual Result<std::string> Read(const Path& file) = 0;
  // Gives fewer bytes only at the end of the file.
  virtual Result<std::string> ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) = 0;
  virtual Result<std::unique_ptr<InputFile>> OpenInput(const Path& file) = 0;
  // A hint: the next read of the file should come from the disk.
  virtual void Uncache(const Path& /*file*/) {}
  // Nothing if there is no such name.
  virtual Result<std::optional<FileFacts>> Inspect(const Path& path) = 0;
  virtual Result<std::uint64_t> FreeBytes(const Path& directory) = 0;
  virtual Status Rename(const Path& from, const Path& to) = 0;
  // Gives a file a second name.
  virtual Status Link(const Path& from, const Path& to) = 0;
  // Removes a file, or a directory with all in it. Succeeds if there is none.
  virtual Status Remove(const Path& path) = 0;

  // Makes the directory and any missing parents, durably. Succeeds if it exists.
  virtual Status CreateDirectory(const Path& directory) = 0;
  // The names in the directory, sorted.
  virtual Result<std::vector<std::string>> List(const Path& directory) = 0;
  virtual Status SyncDirectory(const Path& directory) = 0;
  // Fails with UNAVAILABLE if someone holds the lock. Other hosts see only the lock of a regular
  // file. One that is created is empty.
  virtual Result<std::unique_ptr<FileLock>> Lock(const Path& path, IfMissing if_missing) = 0;

  // The same disk as RocksDB sees it, or null for its default.
  virtual rocksdb::Env* rocksdb_env() { return nullptr; }
};

}  // namespace baton
