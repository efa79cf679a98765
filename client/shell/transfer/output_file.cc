#include "client/shell/transfer/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/quote.h"

namespace baton::shell {
namespace {

// Renaming over a link would replace the link, and leave the file that it stands for as it was.
std::filesystem::path FollowLinks(std::filesystem::path path) {
  constexpr int kLinksMax = 40;
  for (int links = 0; links < kLinksMax; ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

}  // namespace

bool IsStandardOutput(std::string_view path) {
  return path == kStandardStream || path == "/dev/stdout";
}

Result<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path, Access access) {
  auto file =
      std::make_unique<OutputFile>(IsStandardOutput(path) ? "standard output" : Quote(path));
  BATON_TRY(file->Open(ExpandHome(path), access));
  return file;
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

Status OutputFile::Open(const std::string& path, Access access) {
  struct stat old {};
  const bool standard = IsStandardOutput(path);
  const bool exists = standard || stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return FileError("create", name_);
  if (exists && !S_ISREG(old.st_mode)) {
    file_ = Descriptor(standard ? dup(STDOUT_FILENO) : open(path.c_str(), O_WRONLY | O_CLOEXEC));
    return file_.valid() ? Status() : FileError("open", name_);
  }
  // A rename would go through, but whoever made the file read-only meant to keep it.
  if (exists && ::access(path.c_str(), W_OK) != 0) return FileError("replace", name_);

  constexpr std::size_t kStemBytesMax = 200;  // Leaves room for the suffix within NAME_MAX.
  target_ = FollowLinks(path);
  const std::filesystem::path temporary =
      target_.parent_path() / fmt::format("{}.partial-{:08x}",
                                          target_.filename().string().substr(0, kStemBytesMax),
                                          std::random_device()());
  const mode_t mode = exists && access == Access::kAsReplaced ? old.st_mode & 0777 : 0600;
  file_ = Descriptor(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file_.valid()) return FileError("create", name_);
  temporary_ = temporary;
  if (exists) fchmod(file_.get(), mode);  // Gives back what the umask took.
  return {};
}

Status OutputFile::Write(std::string_view bytes) {
  if (!file_.WriteAll(bytes)) return FileError("write", name_);
  bytes_ += bytes.size();
  return {};
}

Status OutputFile::Finish() {
  if (temporary_.empty()) return {};
  if (fsync(file_.get()) != 0) return FileError("sync", name_);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) return FileError("replace", name_);
  temporary_.clear();
  const std::filesystem::path parent = target_.has_parent_path() ? target_.parent_path() : ".";
  const Descriptor directory(open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // One may write to a directory without being able to read it, and not all can be synced.
  if (!directory.valid() || fsync(directory.get()) == 0 || errno == EINVAL) return {};
  return FileError("sync the directory of", name_);
}

}  // namespace baton::shell
