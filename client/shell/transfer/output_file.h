#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "baton/status.h"
#include "client/shell/transfer/descriptor.h"

namespace baton::shell {

bool IsStandardOutput(std::string_view path);

// A file that appears whole or not at all. It is written under a temporary name beside its own, and
// only Finish replaces what was there. Standard output, pipes and devices are written directly.
//
// Threads:  one at a time.
// Lifetime: destroying an unfinished one removes it.
class OutputFile {
 public:
  enum class Access : std::uint8_t {
    kAsReplaced,  // As the file that it replaces, or else kOwnerOnly.
    kOwnerOnly,
  };

  static Result<std::unique_ptr<OutputFile>> Create(const std::string& path, Access access);

  explicit OutputFile(std::string name) : name_(std::move(name)) {}
  ~OutputFile();

  Status Write(std::string_view bytes);
  // Syncs the file, gives it its name, and syncs that.
  Status Finish();

  std::uint64_t bytes() const { return bytes_; }
  bool is_terminal() const { return isatty(file_.get()) != 0; }

 private:
  Status Open(const std::string& path, Access access);

  const std::string name_;  // For messages.
  Descriptor file_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  // Empty when writing directly, and once renamed.
  std::uint64_t bytes_ = 0;
};

}  // namespace baton::shell
