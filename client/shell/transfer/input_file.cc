#include "client/shell/transfer/input_file.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"

namespace baton::shell {

Result<InputFile> InputFile::Open(const std::string& path) {
  const bool standard = path == kStandardStream;
  std::string name = standard ? "standard input" : Quote(path);
  // Without O_NONBLOCK, opening a named pipe would wait where Ctrl-C cannot end it.
  Descriptor file(standard ? dup(STDIN_FILENO)
                           : open(ExpandHome(path).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) return FileError("open", name);
  InputFile input(std::move(file), std::move(name));
  if (fstat(input.file_.get(), &input.opened_) != 0) return FileError("open", input.name_);
  if (S_ISREG(input.opened_.st_mode)) input.start_ = lseek(input.file_.get(), 0, SEEK_CUR);
  return input;
}

Status InputFile::KeepForRereading() {
  if (S_ISREG(opened_.st_mode)) return {};
  // Not /tmp if it can be helped, since that is often in memory.
  const char* directory = secure_getenv("TMPDIR");
  if (directory == nullptr || *directory == '\0') {
    directory = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
  }
  copy_name_ = fmt::format("a temporary copy in {} (TMPDIR chooses the place)", Quote(directory));
  std::string path = std::string(directory) + "/baton-import-XXXXXX";
  copy_ = Descriptor(mkostemp(path.data(), O_CLOEXEC));
  if (!copy_.valid()) return FileError("create", copy_name_);
  unlink(path.c_str());
  return {};
}

Status InputFile::Rewind() {
  if (copy_.valid()) {
    file_ = std::exchange(copy_, Descriptor());
  } else if (struct stat now{}; fstat(file_.get(), &now) != 0 || now.st_size != opened_.st_size ||
                                now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
                                now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    return Error(Code::kIoError, "{} changed while it was being checked", name_);
  }
  if (lseek(file_.get(), start_, SEEK_SET) < 0) return FileError("read", name_);
  first_reading_bytes_ = std::exchange(position_, 0);
  return {};
}

Result<std::size_t> InputFile::Read(std::span<char> buffer, const std::stop_token& stop) {
  if (first_reading_bytes_) {
    buffer = buffer.first(std::min(buffer.size(), *first_reading_bytes_ - position_));
    if (buffer.empty()) return 0U;
  }
  ssize_t bytes = -1;
  while (bytes < 0) {
    if (!file_.Await(POLLIN, stop)) return Error(Code::kAborted, "interrupted");
    bytes = read(file_.get(), buffer.data(), buffer.size());
    if (bytes < 0 && errno != EINTR && errno != EAGAIN) return FileError("read", name_);
  }
  if (bytes == 0 && first_reading_bytes_) {
    return Error(Code::kIoError, "{} has become shorter since it was checked", name_);
  }
  const std::string_view data(buffer.data(), bytes);
  if (copy_.valid() && !copy_.WriteAll(data)) return FileError("write", copy_name_);
  position_ += data.size();
  return data.size();
}

Result<std::string> InputFile::ReadAll(std::size_t bytes_max, const std::stop_token& stop) {
  std::string all;
  std::string piece(64 * kKiB, '\0');
  while (all.size() <= bytes_max) {
    const Result<std::size_t> bytes = Read(piece, stop);
    BATON_TRY(bytes);
    if (*bytes == 0) return all;
    all.append(piece, 0, *bytes);
  }
  return Error(Code::kTooLarge, "{} exceeds the limit of {}", name_, FormatSize(bytes_max));
}

std::uint64_t InputFile::size() const {
  return first_reading_bytes_.value_or(S_ISREG(opened_.st_mode) ? opened_.st_size - start_ : 0);
}

}  // namespace baton::shell
