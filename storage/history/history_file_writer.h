#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/history/history_file.h"

namespace rocksdb {
class SstFileWriter;
}

namespace baton {

// Writes one HistoryFile: first its commits, and then the same changes by key. After a failure it
// takes the rest without a word, and Finish reports that.
//
// Threads:  one at a time, and one writer at a time in a folder.
// Lifetime: outlived by the folder.
class HistoryFileWriter {
 public:
  // Asked as the file grows: may it, having `bytes`, take up to `more`? A failure is the file's.
  // Its size cannot be known ahead, since small changes can have huge bases, as when large values
  // are deleted.
  using MakeRoom = std::function<Status(std::uint64_t bytes, std::uint64_t more)>;

  HistoryFileWriter(const HistoryFolder& folder, Position from, UnixMillis from_time,
                    MakeRoom make_room = {});
  ~HistoryFileWriter();  // Removes what it has not finished.
  HistoryFileWriter(const HistoryFileWriter&) = delete;
  HistoryFileWriter& operator=(const HistoryFileWriter&) = delete;

  // In order.
  void AddCommit(std::string_view record, Position commit, UnixMillis time);

  // Keys come in order. Each has its changes, newest first and as PutChange encodes them, and then
  // its base, which has no value if the key was absent.
  void AddChange(Position commit, std::string_view change, std::string_view key);
  void AddBase(const Row& base);

  bool has_failed() const { return !status_.ok(); }

  // Durably gives the file its name, in place of any that ends there too.
  Result<std::unique_ptr<HistoryFile>> Finish(Position to, UnixMillis written_at);

 private:
  void Put(std::string_view entry, std::string_view contents);
  void EndBatch();
  void EndChunk(std::string_view key, Position oldest);

  const HistoryFolder& folder_;
  const MakeRoom make_room_;
  std::uint64_t room_bytes_ = 0;  // What is left of the last that was asked for.
  const std::string what_;
  std::unique_ptr<rocksdb::SstFileWriter> table_;
  Status status_;
  bool has_changes_ = false;
  bool finished_ = false;
  HistoryFile::Summary summary_;  // Its `to` is the last commit so far.

  std::string batch_;
  Position before_batch_;
  std::optional<UnixMillis> latest_;
  // For each batch that has a later time than all before: that time, and what the batch follows.
  std::vector<std::pair<UnixMillis, Position>> times_;

  std::string chunk_;
  std::string entry_;
};

// Writes one file for the stretch of `adjacent`, oldest first, less all that a read at `floor` or
// later does not need. `floor` lies within the first.
Result<std::unique_ptr<HistoryFile>> RewriteHistory(const HistoryFolder& folder,
                                                    std::span<const HistoryFile* const> adjacent,
                                                    Position floor);

}  // namespace baton
