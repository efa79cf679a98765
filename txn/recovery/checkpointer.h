#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>

#include "base/durable_horizon.h"
#include "storage/tier/tier.h"
#include "txn/common/progress.h"
#include "txn/recovery/data_directory.h"
#include "txn/recovery/scrubber.h"
#include "txn/recovery/tier_writer.h"

namespace baton {

// Keeps the data directory fit to start from: moves the tier on so that the log can be cut, and
// writes a new tier from memory if either turns out to be damaged. It is the history's keeper too.
//
// Threads: any method, from any thread. Those that give a Status block on the disk.
class Checkpointer {
 public:
  struct Env {
    DataDirectory& directory;
    wal::Log& log;
    const DurableHorizon& durable;
    TierWriter writer;
    HistoryStore& history;
    const Clock& clock;
    std::function<std::uint64_t()> mutations;  // Keys written since the tier's first position.
  };

  // As in DatabaseOptions.
  struct Options {
    std::uint64_t checkpoint_bytes;
    std::chrono::milliseconds checkpoint_interval;
    std::chrono::milliseconds history_age;
    std::uint64_t history_bytes;
    std::uint64_t segment_bytes;
    ProgressCallback on_warning;
  };

  // The history has been opened on `tier`.
  Checkpointer(Env env, Options options, std::unique_ptr<Tier> tier);
  ~Checkpointer();

  // Brings the tier up to D.
  Status Checkpoint();
  // Brings the tier up to D, and raises the history's floor to `floor`, which is not beyond that.
  // No file of the tier or the history then holds what only an earlier read would need.
  Status Compact(Position floor, const std::stop_token& stop);

  // The tier and the history as they are now, under second names that later checkpoints leave
  // alone.
  struct Links {
    Tier::State state;
    // By their names below the folder, as in the data directory.
    std::map<Path, std::uint64_t> sizes;
  };
  Result<Links> LinkInto(const Path& folder);

  // Checks all the files once, and repairs any damage.
  Status Verify();
  // Promises that RunIfDue will be called often, so that the log may wait for it when room is
  // short.
  void Start();
  // Trims the history, checks some files and makes a checkpoint, as far as each is due.
  Status RunIfDue();

  // Has the log refuse writes if the directory has gone. It waits for no checkpoint.
  void CheckInPlace();

  // Makes a checkpoint end with the run that it is at.
  void Interrupt() { interrupted_ = true; }
  // After RunIfDue has been called for the last time: the last chance to find and repair damage.
  Status Close();

  Position position() const { return position_.load(); }
  std::uint64_t checkpoints() const { return checkpoints_.load(); }
  std::uint64_t damaged_files() const { return damaged_files_.load(); }

 private:
  // All under the mutex.
  bool IsDue() const;
  Status PrepareTier();
  Status MoveToDurable();
  Status MoveTo(Position target);
  Status TrimHistory();
  Status ScrubIfDue();
  // Writes a new tier if `outcome` is damage.
  Status RepairIfDamaged(const Status& outcome);
  Status Rewrite();
  void Cut();
  void ReserveRoom();

  const Env env_;
  const Options options_;
  std::atomic<Position> position_;
  std::atomic<std::uint64_t> checkpoints_ = 0;
  std::atomic<std::uint64_t> damaged_files_ = 0;
  std::atomic<bool> interrupted_ = false;

  std::mutex mutex_;
  std::unique_ptr<Tier> tier_;  // Null from when damage is found until it is repaired.
  Scrubber scrubber_;
  HistoryKeeper keeper_;
  Instant last_checkpoint_;
  std::uint64_t mutations_covered_ = 0;
  Instant next_scrub_;
  bool started_ = false;
};

}  // namespace baton
