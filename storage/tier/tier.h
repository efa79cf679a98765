#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "base/units.h"
#include "baton/key_range.h"
#include "storage/tier/sorted_run.h"
#include "storage/tier/table_cursor.h"

namespace baton {

// No log on a disk gets this far. One that went on from much further would wrap around.
inline constexpr Position kTierPositionMax = Position{1} << 62;

// For what a restart must read: a file that cannot be read is as bad as a damaged one.
inline Status AsDamage(const Status& outcome) {
  return outcome.code() == Code::kIoError ? Status(Code::kCorruption, outcome.message()) : outcome;
}

// A copy of all data as of one position, in RocksDB. It is what lets the log be cut, and is read
// at start-up and for reads of the past.
//
// It moves on by one sorted file at a time, which holds the changed keys and the new position, and
// which RocksDB ingests atomically. So after any crash the tier is exactly the state at its
// position.
//
// Threads: one at a time, except for position() and Load. A Reader may be used, and state() read,
//          on another thread during any call but PrepareToWrite, IngestStaged and Reopen.
class Tier {
 public:
  using Visitor = std::function<void(const Row& row)>;

  // A compaction may need as much room again as its tables have, and takes only so many.
  static constexpr std::uint64_t kCompactionBytesMax = kGiB;

  struct State {
    Position position = 0;
    UnixMillis time = 0;  // The data was like this by then.
    // What the log knew of its runs, which it forgets as it is cut. See wal::LogState.
    std::map<std::uint32_t, Position> runs;
    std::string consensus;  // In a cluster: an encoded wal::EntrySummary.
  };

  // Looks up users' keys as the tier had them when it was made. It ends before the tier is opened
  // again or closed.
  class Reader {
   public:
    explicit Reader(const Tier& tier);

    // The first row of the range, or the last. Valid until the next call.
    Result<std::optional<Row>> First(const KeyRange& range, bool reverse);
    // Likewise. It has no value if the key is absent.
    Result<Row> Find(std::string_view key);

   private:
    Result<std::optional<Row>> RowIf(const Result<bool>& found) const;

    TableCursor cursor_;
    const Position position_;
    std::string target_;
  };

  // `owner` identifies the data directory, so that another's tier is refused. Open writes nothing.
  // A tier of format 1 has no time, and is given the present one.
  static Result<std::unique_ptr<Tier>> Create(FileSystem& files, const Path& directory,
                                              std::uint64_t owner);
  static Result<std::unique_ptr<Tier>> Open(FileSystem& files, const Path& directory,
                                            std::uint64_t owner,
                                            const Clock& clock = Clock::System());
  ~Tier();

  Position position() const { return position_.load(); }
  const State& state() const { return state_; }
  bool is_open() const;  // After PrepareToWrite has failed, it may not be.

  // Cuts the stored keys into ranges that each hold about this fraction of the data, or less.
  std::vector<KeyRange> Partition(int parts) const;

  // Visits one such range in order, verifying checksums. Only before any checkpoint.
  Status Load(const KeyRange& part, const Visitor& visit) const;

  // Deletes what an unfinished checkpoint has left.
  Status RemoveScratch() const;

  // Comes before each stretch of Ingest calls. It may move the position, if an Ingest that failed
  // turns out to have taken effect.
  Status PrepareToWrite();

  // Durably adds the newest version of each key in `run`, and moves the tier to `state`. Without
  // that, it is no exact state until a later call has one.
  Status Ingest(SortedRun run, std::optional<State> state);
  // The same in two steps. The first takes nearly all the time, and changes nothing.
  Status Stage(std::span<const SortedRun::Entry* const> sorted, std::optional<State> state);
  Status IngestStaged();

  // Between them, these two leave no trace in the files of what has been replaced or deleted. The
  // first rewrites all tables, and the second the manifest, which quotes keys.
  //
  // `turn` is the lock by which the tier's users take turns. Purge lets go of it while it works, so
  // the tier may be written to meanwhile, or even destroyed. It fails with UNAVAILABLE if the tier
  // is closed under it, or if it is stopped.
  Status Purge(std::unique_lock<std::mutex>& turn, const std::stop_token& stop);
  Status Reopen();

  std::uint64_t bytes_on_disk() const;

  // After PrepareToWrite. Gives all its files second names in `directory`, and says how many bytes
  // of each belong to it as it is now.
  Result<std::map<std::string, std::uint64_t>> LinkFiles(const Path& directory) const;

  // Between them, these two read from the disk all that a restart would. Both fail with CORRUPTION
  // for damage, and else only if they could not look. A table that has gone out of use is sound.
  Status VerifyManifest() const;
  Status VerifyTable(const std::string& name) const;
  std::vector<std::string> ListTables() const;

 private:
  struct Rocks;  // Keeps RocksDB out of this header.

  Tier(FileSystem& files, Path directory, std::uint64_t owner);

  enum class Mode : std::uint8_t { kCreate, kRead, kVerify, kWrite };

  Status OpenRocks(Mode mode);
  Status ReadState();
  Status WriteScratch(std::span<const SortedRun::Entry* const> sorted) const;

  const Path directory_;
  const Path scratch_;  // The checkpoint being written.
  const std::uint64_t owner_;
  std::unique_ptr<Rocks> rocks_;
  std::atomic<Position> position_ = 0;
  State state_;
  std::optional<State> staged_;
};

}  // namespace baton
