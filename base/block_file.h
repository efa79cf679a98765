#pragma once

// Files that are a row of checksummed blocks: backups and the log's archive. docs/storage.md has
// the byte layout.
//
// The first block says what the file is. Its checksum and their own offsets seed those of the rest,
// so a block counts only in its own place in its own file.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/file_system.h"
#include "baton/status.h"

namespace baton {

// Threads: one at a time.
class BlockEncoder {
 public:
  // The bytes that come next in the file.
  std::string Encode(std::string_view payload);

  std::uint64_t offset() const { return offset_; }

 private:
  std::uint64_t seed_ = 0;
  std::uint64_t offset_ = 0;
};

// Threads: one at a time.
class BlockReader {
 public:
  BlockReader(FileSystem& files, Path path) : files_(&files), path_(std::move(path)) {}
  // Reads from `input`, which may be a pipe. Nothing may follow a failure.
  BlockReader(std::unique_ptr<InputFile> input, Path path)
      : input_(std::move(input)), path_(std::move(path)) {}

  // The next payload, or nothing at the end of the file. Stays put after a failure, which is
  // CORRUPTION if the block is not whole and valid.
  Result<std::optional<std::string>> Next();

  // After CORRUPTION: moves on to the next valid block. False if the rest of the file has none.
  Result<bool> SkipDamage();

  // CORRUPTION that names the file, and the block last given or refused.
  Status Damage(std::string_view cause) const;

 private:
  Result<std::optional<std::string>> ReadBlock(std::uint64_t offset) const;

  Result<std::string> ReadAt(std::uint64_t offset, std::size_t bytes) const {
    return input_ ? input_->Read(bytes) : files_->ReadAt(path_, offset, bytes);
  }

  FileSystem* files_ = nullptr;
  std::unique_ptr<InputFile> input_;
  Path path_;
  std::uint64_t seed_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t next_offset_ = 0;
};

}  // namespace baton
