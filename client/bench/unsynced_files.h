#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/file_system.h"

namespace baton::bench {

// The real file system, except that writes go no further than the page cache. It takes the disk out
// of a measurement of the engine.
//
// Threads: any method, from any thread.
class UnsyncedFiles final : public FileSystem {
 public:
  Result<std::unique_ptr<File>> Create(const Path& file, Access /*access*/) override {
    return Wrap(real_.Create(file, Access::kBytes));
  }
  Result<std::unique_ptr<File>> Open(const Path& file, Access /*access*/) override {
    return Wrap(real_.Open(file, Access::kBytes));
  }
  Status SyncDirectory(const Path& /*directory*/) override { return {}; }

  Result<std::string> Read(const Path& file) override { return real_.Read(file); }
  Result<std::string> ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) override {
    return real_.ReadAt(file, offset, bytes);
  }
  Status Rename(const Path& from, const Path& to) override { return real_.Rename(from, to); }
  Status Remove(const Path& path) override { return real_.Remove(path); }
  Status CreateDirectory(const Path& directory) override {
    return real_.CreateDirectory(directory);
  }
  Result<std::vector<std::string>> List(const Path& directory) override {
    return real_.List(directory);
  }
  Result<std::unique_ptr<DirectoryLock>> Lock(const Path& directory) override {
    return real_.Lock(directory);
  }

 private:
  class UnsyncedFile final : public File {
   public:
    explicit UnsyncedFile(std::unique_ptr<File> real) : real_(std::move(real)) {}

    Status WriteAt(std::uint64_t offset, std::string_view bytes) override {
      return real_->WriteAt(offset, bytes);
    }
    Status Sync() override { return {}; }

   private:
    std::unique_ptr<File> real_;
  };

  static Result<std::unique_ptr<File>> Wrap(Result<std::unique_ptr<File>> file) {
    BATON_TRY(file);
    return std::make_unique<UnsyncedFile>(*std::move(file));
  }

  FileSystem& real_ = Posix();
};

}  // namespace baton::bench
