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

  // What must stay free on the disk, and whether the log has found none free.
  void SetNeeds(std::uint64_t headroom_bytes, bool log_is_short);

  // For the commits that follow the tier's state. Null if those are not to be kept.
  std::unique_ptr<HistoryFileWriter> StartFile(const Tier::State& tier);
  // Before the tier takes in the same commits. A failure should end the checkpoint. After a few in
  // a row, StartFile lets one go without its history.
  Status FinishFile(HistoryFileWriter* file, Position to);

  // Drops what is too old or too much, and keeps the number of files bounded. Call it often.
  Status Trim();
  Status RaiseFloor(Position floor);

 private:
  // How many bytes the disk lacks of the headroom.
  std::uint64_t MissingBytes() const;
  std::size_t CountSurplus() const;
  // If `outcome` is damage in the first `count` files, drops those.
  Status DropIfDamaged(const Status& outcome, std::size_t count);
  void Warn(const std::string& message) const;

  HistoryStore& store_;
  const Clock& clock_;
  const Options options_;
  std::uint64_t headroom_bytes_ = 0;
  bool log_is_short_ = false;
  int failures_ = 0;
  bool is_starved_ = false;
  Instant rested_at_;
};

}  // namespace baton
