#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "baton/status.h"
#include "storage/history/history_store.h"
#include "txn/common/limits.h"
#include "wal/cursor.h"

namespace baton {

// Reads the past from the disk: from the HistoryStore, after showing that as much of the log as the
// read needs. Positions are not beyond what is synced. Times in results are wall times.
//
// Threads: one at a time. Every method blocks.
class PastReader {
 public:
  struct Env {
    HistoryStore& store;
    const wal::Log& log;
    const CurrentLimits& limits;
    // Brings the tier up to D. For when the log that it lacks is too long to index in memory.
    std::function<Status()> checkpoint;
  };

  explicit PastReader(Env env) : env_(std::move(env)) {}

  // Where the data stood at `time`, or `newest` if no commit up to there is stamped later.
  Result<Position> PositionAt(UnixMillis time, Position newest);

  Result<std::optional<Entry>> Get(std::string_view key, Position at);
  // As WalkLayers.
  Result<bool> Walk(KeyRange& rest, bool reverse, Position at,
                    const std::function<bool(const Row&)>& visit);

  // The key's last change up to `at`, with its previous value, if the history has one.
  Result<std::optional<KeyEvent>> LastChange(std::string_view key, Position at);

  // Visits commits after `after` that may touch `range`, to the end of one file at most. Gives the
  // position through which it has, or nothing if no file holds the commits that follow `after`.
  Result<std::optional<Position>> VisitCommits(const KeyRange& range, Position after,
                                               const HistoryFile::CommitVisitor& visit);

 private:
  using View = HistoryStore::View;

  // Both extend the recent changes. The second also fails if `at` is below the floor.
  Result<View> ViewWhere(const std::function<Result<bool>(const View&)>& is_enough);
  Result<View> ViewOf(Position at);
  // Adds a few megabytes of the log. Gives false if the next commit does not fit.
  Result<bool> Extend(RecentChanges& recent);

  const Env env_;
  std::optional<wal::Cursor> cursor_;
};

// HISTORY_GONE.
Status BelowFloor(Position version, Position floor);

// Without its previous value.
KeyEvent EventOf(const Row& change);

}  // namespace baton
