// A FakeDisk as RocksDB sees it. Threads and clocks are the real ones.

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <utility>

#include "tests/support/fake_disk.h"

namespace baton {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Handle = std::unique_ptr<FakeDisk::OpenFile>;

// RocksDB acts on the cause: after a full disk, for one, it resumes by itself.
IOStatus ForRocksDb(const Status& status) {
  if (status.ok()) return IOStatus::OK();
  const std::string& message = status.message();
  if (message.ends_with("No space left on device")) return IOStatus::NoSpace(message);
  if (message.ends_with("No such file or directory")) return IOStatus::PathNotFound(message);
  return IOStatus::IOError(message);
}

Slice ReadInto(char* scratch, const Handle& file, std::uint64_t offset, std::size_t bytes) {
  return {scratch, file->ReadAt(offset, bytes).copy(scratch, bytes)};
}

// The interfaces have many parameters that mean nothing here.
// NOLINTBEGIN(readability-named-parameter)

class SequentialReader final : public rocksdb::FSSequentialFile {
 public:
  explicit SequentialReader(Handle file) : file_(std::move(file)) {}

  IOStatus Read(std::size_t bytes, const IOOptions&, Slice* result, char* scratch,
                IODebugContext*) override {
    *result = ReadInto(scratch, file_, offset_, bytes);
    return Skip(result->size());
  }
  IOStatus Skip(std::uint64_t bytes) override {
    offset_ += bytes;
    return IOStatus::OK();
  }

 private:
  Handle file_;
  std::uint64_t offset_ = 0;
};

class RandomReader final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RandomReader(Handle file) : file_(std::move(file)) {}

  IOStatus Read(std::uint64_t offset, std::size_t bytes, const IOOptions&, Slice* result,
                char* scratch, IODebugContext*) const override {
    *result = ReadInto(scratch, file_, offset, bytes);
    return IOStatus::OK();
  }

 private:
  Handle file_;
};

class Appender final : public rocksdb::FSWritableFile {
 public:
  explicit Appender(Handle file) : file_(std::move(file)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, IODebugContext*) override {
    return ForRocksDb(file_->WriteAt(file_->size(), data.ToStringView()));
  }
  IOStatus Sync(const IOOptions&, IODebugContext*) override { return ForRocksDb(file_->Sync()); }
  IOStatus Flush(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  std::uint64_t GetFileSize(const IOOptions&, IODebugContext*) override { return file_->size(); }

 private:
  Handle file_;
};

class OpenDirectory final : public rocksdb::FSDirectory {
 public:
  OpenDirectory(FakeDisk& disk, Path path) : disk_(disk), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    return ForRocksDb(disk_.SyncDirectory(path_));
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  FakeDisk& disk_;
  Path path_;
};

class RocksDbView final : public rocksdb::FileSystem {
 public:
  explicit RocksDbView(FakeDisk& disk) : disk_(disk) {}

  const char* Name() const override { return "FakeDisk"; }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* result,
                             IODebugContext*) override {
    return Open<SequentialReader>(path, false, *result);
  }
  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                               IODebugContext*) override {
    return Open<RandomReader>(path, false, *result);
  }
  IOStatus NewWritableFile(const std::string& path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* result,
                           IODebugContext*) override {
    return Open<Appender>(path, true, *result);
  }
  IOStatus ReopenWritableFile(const std::string& path, const FileOptions&,
                              std::unique_ptr<rocksdb::FSWritableFile>* result,
                              IODebugContext*) override {
    return Open<Appender>(path, !disk_.Exists(path), *result);
  }
  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* result, IODebugContext*) override {
    *result = std::make_unique<OpenDirectory>(disk_, path);
    return ForRocksDb(disk_.List(path).status());
  }

  IOStatus FileExists(const std::string& path, const IOOptions&, IODebugContext*) override {
    return disk_.Exists(path) ? IOStatus::OK() : IOStatus::NotFound();
  }
  IOStatus IsDirectory(const std::string& path, const IOOptions&, bool* result,
                       IODebugContext*) override {
    *result = disk_.List(path).ok();
    return disk_.Exists(path) ? IOStatus::OK() : IOStatus::PathNotFound(path);
  }
  IOStatus GetChildren(const std::string& path, const IOOptions&, std::vector<std::string>* result,
                       IODebugContext*) override {
    auto names = disk_.List(path);
    if (!names.ok()) return IOStatus::NotFound();
    *result = *std::move(names);
    return IOStatus::OK();
  }
  IOStatus GetFileSize(const std::string& path, const IOOptions&, std::uint64_t* result,
                       IODebugContext*) override {
    const Result<Handle> file = disk_.OpenForRocksDb(path, false);
    *result = file.ok() ? (*file)->size() : 0;
    return ForRocksDb(file.status());
  }
  IOStatus GetFreeSpace(const std::string&, const IOOptions&, std::uint64_t* result,
                        IODebugContext*) override {
    *result = disk_.free_bytes();
    return IOStatus::OK();
  }
  IOStatus GetAbsolutePath(const std::string& path, const IOOptions&, std::string* result,
                           IODebugContext*) override {
    *result = Path("/") / path;
    return IOStatus::OK();
  }
  IOStatus GetFileModificationTime(const std::string&, const IOOptions&, std::uint64_t*,
                                   IODebugContext*) override {
    return IOStatus::NotSupported();
  }
  IOStatus GetTestDirectory(const IOOptions&, std::string*, IODebugContext*) override {
    return IOStatus::NotSupported();
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions&, IODebugContext*) override {
    if (disk_.List(path).ok()) return IOStatus::IOError(path, "Is a directory");
    return disk_.Exists(path) ? ForRocksDb(disk_.Remove(path)) : IOStatus::PathNotFound(path);
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions&,
                      IODebugContext*) override {
    return ForRocksDb(disk_.Rename(from, to));
  }
  IOStatus LinkFile(const std::string& from, const std::string& to, const IOOptions&,
                    IODebugContext*) override {
    return ForRocksDb(disk_.Link(from, to));
  }
  IOStatus CreateDir(const std::string& path, const IOOptions&, IODebugContext*) override {
    if (disk_.Exists(path)) return IOStatus::IOError(path, "File exists");
    return ForRocksDb(disk_.CreateDirectory(path));
  }
  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions&, IODebugContext*) override {
    return ForRocksDb(disk_.CreateDirectory(path));
  }
  IOStatus DeleteDir(const std::string& path, const IOOptions&, IODebugContext*) override {
    const auto names = disk_.List(path);
    if (!names.ok()) return ForRocksDb(names.status());
    return names->empty() ? ForRocksDb(disk_.Remove(path))
                          : IOStatus::IOError(path, "Directory not empty");
  }

  IOStatus LockFile(const std::string&, const IOOptions&, rocksdb::FileLock** lock,
                    IODebugContext*) override {
    *lock = &lock_;
    return IOStatus::OK();
  }
  IOStatus UnlockFile(rocksdb::FileLock*, const IOOptions&, IODebugContext*) override {
    return IOStatus::OK();
  }

 private:
  template <typename Wrapper, typename Interface>
  IOStatus Open(const std::string& path, bool create, std::unique_ptr<Interface>& result) {
    Result<Handle> file = disk_.OpenForRocksDb(path, create);
    result = file.ok() ? std::make_unique<Wrapper>(std::move(*file)) : nullptr;
    return ForRocksDb(file.status());
  }

  FakeDisk& disk_;
  rocksdb::FileLock lock_;
};

// NOLINTEND(readability-named-parameter)

}  // namespace

rocksdb::Env* FakeDisk::rocksdb_env() {
  const std::scoped_lock lock(mutex_);
  if (rocksdb_env_ == nullptr) {
    rocksdb_env_ = rocksdb::NewCompositeEnv(std::make_shared<RocksDbView>(*this));
  }
  return rocksdb_env_.get();
}

}  // namespace baton
