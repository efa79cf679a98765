#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "storage/history/history_folder.h"
#include "storage/history/layer.h"
#include "storage/tier/table_cursor.h"

namespace rocksdb {
class SstFileReader;
}

namespace baton {

// The changes to users' keys in one stretch of the log. It never changes once it is written.
//
// For each key that it has, it also has the *base*: what that held as the stretch began. So a file
// needs no older one, and the oldest can be deleted at any time.
//
// Threads:  const methods from any thread. The others one at a time.
// Lifetime: ends before its folder, or the last copy of that.
class HistoryFile final : public Layer {
 public:
  // It has the commits after `from`, through `to`.
  struct Summary {
    Position from = 0;
    Position to = 0;
    UnixMillis from_time = 0;   // The data was as at `from` by then.
    UnixMillis to_time = 0;     // Of its latest commit, or `from_time` if it has none.
    UnixMillis written_at = 0;  // Any of its positions may have been the newest until then.
  };

  // Returns whether to go on. To this class, a record is only bytes.
  using CommitVisitor =
      std::function<bool(std::string_view record, Position commit, UnixMillis time)>;

  static Result<std::unique_ptr<HistoryFile>> Open(const HistoryFolder& folder, Position end);
  virtual ~HistoryFile();

  const Summary& summary() const { return summary_; }
  std::uint64_t bytes() const { return bytes_; }

  // The row is a change of this file's if its commit is after `from`, and otherwise the base.
  Result<std::optional<Row>> First(const KeyRange& range, bool reverse, Position at) override;

  // False only if no key of `range` changes in it after `after`. It looks at a few keys at most.
  Result<bool> MayChange(const KeyRange& range, Position after);

  // Gives the position through which all commits have been visited.
  Result<Position> VisitCommits(Position after, const CommitVisitor& visit) const;

  // The position just before its first commit that is stamped later than `time`, if there is one.
  Result<std::optional<Position>> LastBefore(UnixMillis time);

  // Lets go of the blocks that it has last read.
  void Rest() { cursor_.reset(); }

  // Checks every checksum.
  Status Verify() const;

  std::unique_ptr<TableCursor> NewCursor() const;

 private:
  HistoryFile(const HistoryFolder& folder, const Path& path);

  Status ReadSummary(std::uint64_t owner, Position end);
  TableCursor& cursor();
  // Sets `key_` to the first or last key of the range that it has, and gives whether there is one.
  // If that is the range's start, a forward search leaves the cursor at its chunk for `at`.
  Result<bool> FindKey(const KeyRange& range, bool reverse, Position at);

  const std::string name_;
  const std::unique_ptr<rocksdb::SstFileReader> table_;
  Summary summary_;
  std::uint64_t bytes_ = 0;
  std::unique_ptr<TableCursor> cursor_;
  std::string key_;
  std::string entry_;
  // LastBefore's latest question and answer. Those who read "a minute ago" ask many times a
  // millisecond.
  std::optional<std::pair<UnixMillis, Position>> last_lookup_;
};

}  // namespace baton
