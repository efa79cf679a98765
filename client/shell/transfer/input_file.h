#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "baton/status.h"
#include "client/shell/transfer/descriptor.h"

namespace baton::shell {

// A file, a pipe or standard input, which can be read a second time.
//
// Threads: one at a time.
class InputFile {
 public:
  static Result<InputFile> Open(const std::string& path);

  // Prepares for Rewind. What cannot seek is copied, as it is read, to a nameless temporary file.
  Status KeepForRereading();
  // Starts again, and ends where the first reading did. Fails if the file has changed.
  Status Rewind();

  // Returns how many bytes it read, or 0 at the end. Fails with ABORTED once a stop is requested.
  Result<std::size_t> Read(std::span<char> buffer, const std::stop_token& stop);
  Result<std::string> ReadAll(std::size_t bytes_max, const std::stop_token& stop);

  const std::string& name() const { return name_; }  // For messages.
  bool is_terminal() const { return isatty(file_.get()) != 0; }
  std::uint64_t position() const { return position_; }
  std::uint64_t size() const;  // 0 if it is not known yet.

 private:
  InputFile(Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  Descriptor file_;
  std::string name_;
  struct stat opened_ {};
  off_t start_ = 0;  // Standard input may have been read in part.
  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> first_reading_bytes_;
  Descriptor copy_;
  std::string copy_name_;
};

}  // namespace baton::shell
