#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "baton/status.h"

namespace rocksdb {
class Iterator;
class Status;
}  // namespace rocksdb

namespace baton {

// `what` completes "could not", and names the file or directory.
Status FromRocksDb(const rocksdb::Status& status, std::string_view what);

// A RocksDB iterator for callers that only seek. If their targets ascend and lie close together, it
// steps instead, which costs a tenth as much.
//
// Threads:  one at a time.
// Lifetime: ends before the table or database that it reads is closed.
class TableCursor {
 public:
  TableCursor(rocksdb::Iterator* owned, std::string name);
  ~TableCursor();
  TableCursor(const TableCursor&) = delete;
  TableCursor& operator=(const TableCursor&) = delete;

  // Each gives whether it is at an entry now: the first that is not below `target`, the last that
  // is below it, or the one after the present one.
  Result<bool> Seek(std::string_view target);
  Result<bool> SeekBelow(std::string_view target);
  Result<bool> Next();

  // Valid until it moves.
  std::string_view key() const;
  std::string_view value() const;

  // CORRUPTION, for the entry that it is at.
  Status Malformed() const;

 private:
  Result<bool> Outcome();

  const std::unique_ptr<rocksdb::Iterator> iterator_;
  const std::string name_;
  std::optional<std::string> sought_;  // If set, no entry lies between this and the present one.
  std::uint64_t ascents_ = 0;          // In a row.
};

}  // namespace baton
