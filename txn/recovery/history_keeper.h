#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "storage/history/history_file_writer.h"
#include "storage/history/history_store.h"
#include "txn/common/progress.h"

namespace baton {

// Decides how much history there is: whether a checkpoint adds a file, and when the oldest go.
// Commits come first, so it gives up history rather than take room that they or a checkpoint need.
//
// Threads: the store's keeper.
class HistoryKeeper {
 public:
  struct Options {
    std::chrono::milliseconds age_max;
    std::uint64_t bytes_max;
    ProgressCallback on_warning;
  };

  HistoryKeeper(HistoryStore& store, const Clock& clock, Options options)
      : store_(store), clock_(clock), options_(std::move(options)), rested_at_(clock.Now()) {}

  HistoryStore& store() const { return store_; }

  struct Needs {
    std::uint64_t reserved_bytes = 0;  // What the history must leave free on the disk.
    std::uint64_t file_bytes = 0;      // About the most that its next file will take.
    bool log_is_short = false;  // It has found no room, whatever seems free, as under a quota.
  };
  void SetNeeds(const Needs& needs) { needs_ = needs; }

  // For the commits that follow the tier's state, which is in no doubt. Null if those are not to be
  // kept.
  std::unique_ptr<HistoryFileWriter> StartFile(const Tier::State& tier);
  // Before the tier takes in the same commits. A failure should end the checkpoint. After a few in
  // a row, StartFile lets one go without its history.
  Status FinishFile(HistoryFileWriter* file, Position to);

  // Drops what is too old or too much, and keeps the number of files bounded. Call it often.
  Status Trim();
  Status RaiseFloor(Position floor);

 private:
  std::uint64_t FreeBytes() const;
  // How many bytes the disk lacks of what is reserved and of the next file.
  std::uint64_t MissingBytes() const;
  Status MakeRoom(std::uint64_t file_bytes, std::uint64_t more_bytes);
  std::size_t CountSurplus();
  Status MergeSurplus();
  Status Tidy();
  // If `outcome` is damage in the first `count` files, drops those.
  Status DropIfDamaged(const Status& outcome, std::size_t count);
  void WarnOfShortage();
  void Warn(const std::string& message) const;

  HistoryStore& store_;
  const Clock& clock_;
  const Options options_;
  Needs needs_;
  Instant yielded_at_;  // To a log that is short.
  int failures_ = 0;
  Instant next_warning_ = Instant::min();
  Instant rested_at_;
};

}  // namespace baton
