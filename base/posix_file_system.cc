#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/file_system.h"
#include "base/quote.h"
#include "base/units.h"

namespace baton {
namespace {

Status Failure(std::string_view verb, const Path& path,
               std::error_code cause = {errno, std::generic_category()}) {
  const bool out_of_descriptors = cause.value() == EMFILE || cause.value() == ENFILE;
  return Error(out_of_descriptors ? Code::kOverloaded : Code::kIoError, "could not {} {}: {}", verb,
               Quote(path.native()), cause.message());
}

class Descriptor {
 public:
  static Result<Descriptor> Open(const Path& path, int flags) {
    const int number = open(path.c_str(), flags | O_CLOEXEC, 0600);
    if (number < 0) return Failure((flags & O_CREAT) != 0 ? "create" : "open", path);
    return Descriptor(number);
  }

  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

 private:
  explicit Descriptor(int number) : number_(number) {}

  int number_;
};

class PosixFile final : public File {
 public:
  PosixFile(Descriptor descriptor, Path path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  Status WriteAt(std::uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t written =
          pwrite(descriptor_.number(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) return Fail("write");
      bytes.remove_prefix(written);
      offset += written;
    }
    return {};
  }

  Status Sync() override { return fdatasync(descriptor_.number()) == 0 ? Status() : Fail("sync"); }

  bool out_of_room() const override { return out_of_room_; }

 private:
  Status Fail(std::string_view verb) {
    out_of_room_ = errno == ENOSPC || errno == EDQUOT;
    return Failure(verb, path_);
  }

  Descriptor descriptor_;
  Path path_;
  bool out_of_room_ = false;
};

class PosixInput final : public InputFile {
 public:
  PosixInput(Descriptor descriptor, Path path)
      : descriptor_(std::move(descriptor)), path_(std::move(path)) {}

  Result<std::string> Read(std::size_t count) override {
    std::string bytes;
    for (std::size_t filled = 0; filled < count;) {
      if (filled == bytes.size()) bytes.resize(std::min<std::size_t>(count, 2 * filled + kMiB));
      const ssize_t got = read(descriptor_.number(), &bytes[filled], bytes.size() - filled);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return Failure("read", path_);
      if (got == 0) return bytes.erase(filled);
      filled += got;
    }
    return bytes;
  }

 private:
  Descriptor descriptor_;
  Path path_;
};

struct PosixLock final : FileLock {
  explicit PosixLock(Descriptor locked) : descriptor(std::move(locked)) {}

  Descriptor descriptor;
};

class PosixFileSystem final : public FileSystem {
 public:
  Result<std::unique_ptr<File>> Create(const Path& file, Access access) override {
    return OpenToWrite(file, O_CREAT | O_TRUNC, access);
  }

  Result<std::unique_ptr<File>> Open(const Path& file, Access access) override {
    return OpenToWrite(file, 0, access);
  }

  Result<std::string> Read(const Path& file) override {
    const Result<Descriptor> descriptor = Descriptor::Open(file, O_RDONLY);
    BATON_TRY(descriptor);
    struct stat facts {};
    if (fstat(descriptor->number(), &facts) != 0) return Failure("read", file);

    // After a failed sync the cache may hold pages that count as clean and never reached the disk.
    posix_fadvise(descriptor->number(), 0, 0, POSIX_FADV_DONTNEED);
    return ReadOpen(*descriptor, file, 0, facts.st_size);
  }

  Result<std::string> ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) override {
    const Result<Descriptor> descriptor = Descriptor::Open(file, O_RDONLY);
    BATON_TRY(descriptor);
    struct stat facts {};
    if (fstat(descriptor->number(), &facts) != 0) return Failure("read", file);
    const auto size = static_cast<std::uint64_t>(facts.st_size);
    // Reading ahead could cache blocks that are being written directly.
    posix_fadvise(descriptor->number(), 0, 0, POSIX_FADV_RANDOM);
    return ReadOpen(*descriptor, file, offset, std::min(bytes, size - std::min(size, offset)));
  }

  Result<std::unique_ptr<InputFile>> OpenInput(const Path& file) override {
    Result<Descriptor> descriptor = Descriptor::Open(file, O_RDONLY);
    BATON_TRY(descriptor);
    return std::make_unique<PosixInput>(*std::move(descriptor), file);
  }

  void Uncache(const Path& file) override {
    const Result<Descriptor> descriptor = Descriptor::Open(file, O_RDONLY);
    if (descriptor.ok()) posix_fadvise(descriptor->number(), 0, 0, POSIX_FADV_DONTNEED);
  }

  Result<std::optional<FileFacts>> Inspect(const Path& path) override {
    struct stat facts {};
    if (stat(path.c_str(), &facts) == 0) {
      return FileFacts{facts.st_ino, static_cast<std::uint64_t>(facts.st_size)};
    }
    if (errno == ENOENT || errno == ENOTDIR || errno == ESTALE) return std::nullopt;
    return Failure("find", path);
  }

  Result<std::uint64_t> FreeBytes(const Path& directory) override {
    struct statvfs disk {};
    if (statvfs(directory.c_str(), &disk) != 0) return Failure("measure", directory);
    // Some file systems, which have no fixed size, give zeros.
    return disk.f_blocks == 0 ? UINT64_MAX : std::uint64_t{disk.f_bavail} * disk.f_frsize;
  }

  Status Rename(const Path& from, const Path& to) override {
    return rename(from.c_str(), to.c_str()) == 0 ? Status() : Failure("rename", from);
  }

  Status Link(const Path& from, const Path& to) override {
    return link(from.c_str(), to.c_str()) == 0 ? Status() : Failure("link", from);
  }

  Status Remove(const Path& path) override {
    std::error_code cause;
    std::filesystem::remove_all(path, cause);
    return cause ? Failure("remove", path, cause) : Status();
  }

  Status CreateDirectory(const Path& directory) override {
    if (access(directory.c_str(), F_OK) == 0) return {};
    const Path named = directory.has_filename() ? directory : directory.parent_path();
    const Path parent = named.has_parent_path() ? named.parent_path() : ".";
    if (parent != named) BATON_TRY(CreateDirectory(parent));
    if (mkdir(named.c_str(), 0700) != 0 && errno != EEXIST) return Failure("create", named);
    return SyncDirectory(parent);
  }

  Result<std::vector<std::string>> List(const Path& directory) override {
    std::vector<std::string> names;
    std::error_code cause;
    for (std::filesystem::directory_iterator entry(directory, cause), end; entry != end;
         entry.increment(cause)) {
      names.push_back(entry->path().filename());
    }
    if (cause) return Failure("list", directory, cause);
    std::ranges::sort(names);
    return names;
  }

  Status SyncDirectory(const Path& directory) override {
    const Result<Descriptor> descriptor = Descriptor::Open(directory, O_RDONLY | O_DIRECTORY);
    BATON_TRY(descriptor);
    return fsync(descriptor->number()) == 0 ? Status() : Failure("sync", directory);
  }

  Result<std::unique_ptr<FileLock>> Lock(const Path& path, IfMissing if_missing) override {
    // NFS locks a file exclusively only if it is open for writing. Whoever may not write it needs
    // no more than to keep out those who may.
    std::error_code open_will_say;
    const bool is_directory = std::filesystem::is_directory(path, open_will_say);
    const bool writes = !is_directory && (if_missing == IfMissing::kCreate ||
                                          faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
    const int flags =
        (writes ? O_RDWR : O_RDONLY) | (if_missing == IfMissing::kCreate ? O_CREAT : 0);
    Result<Descriptor> descriptor = Descriptor::Open(path, flags);
    BATON_TRY(descriptor);
    if (flock(descriptor->number(), (writes || is_directory ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0) {
      return std::make_unique<PosixLock>(*std::move(descriptor));
    }
    if (errno != EWOULDBLOCK) return Failure("lock", path);
    return Error(Code::kUnavailable, "{} is locked: it is in use by another server",
                 Quote((is_directory ? path : path.parent_path()).native()));
  }

 private:
  static Result<std::string> ReadOpen(const Descriptor& descriptor, const Path& file,
                                      std::uint64_t offset, std::size_t count) {
    std::string bytes(count, '\0');
    for (std::size_t filled = 0; filled < bytes.size();) {
      const ssize_t got = pread(descriptor.number(), &bytes[filled], bytes.size() - filled,
                                static_cast<off_t>(offset + filled));
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) return Failure("read", file);
      if (got == 0) bytes.resize(filled);
      filled += got;
    }
    return bytes;
  }

  static Result<std::unique_ptr<File>> OpenToWrite(const Path& file, int flags, Access access) {
    Result<Descriptor> descriptor = Descriptor::Open(file, O_WRONLY | flags);
    BATON_TRY(descriptor);
    // A direct write and sync takes less time and CPU than a buffered one. File systems
    // that refuse the flag work all the same.
    if (access == Access::kBlocks) fcntl(descriptor->number(), F_SETFL, O_DIRECT);
    return std::make_unique<PosixFile>(*std::move(descriptor), file);
  }
};

}  // namespace

FileSystem& FileSystem::Posix() {
  static PosixFileSystem& file_system = *new PosixFileSystem;  // As Clock::System.
  return file_system;
}

}  // namespace baton
