#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "storage/tier/tier.h"
#include "txn/engine.h"
#include "txn/recovery/data_directory.h"
#include "txn/recovery/scrubber.h"

namespace baton {

// Keeps the data directory fit to start from: moves the tier on so that the log can be cut, and
// writes a new tier from memory if either turns out to be damaged.
//
// Threads: any method, from any thread. Those that give a Status block on the disk.
class Checkpointer {
 public:
  Checkpointer(Engine& engine, DataDirectory& directory, std::unique_ptr<Tier> tier);
  ~Checkpointer();

  // Brings the tier up to D.
  Status Checkpoint();
  // Checks all the files once, and mends any damage.
  Status Verify();
  // Promises that Tend will be called often, so that the log may wait for it when room is short.
  void StartTending();
  // Does as much of both as is due.
  Status Tend();

  // Has the log refuse writes if the directory has gone. It waits for no checkpoint.
  void CheckInPlace();

  // Makes a checkpoint end with the run that it is at.
  void Interrupt() { interrupted_ = true; }
  // After Tend has been called for the last time: the last chance to find and mend damage.
  Status Close();

  Position position() const { return position_.load(); }
  std::uint64_t checkpoints() const { return checkpoints_.load(); }
  std::uint64_t damaged_files() const { return damaged_files_.load(); }

 private:
  // All under the mutex.
  bool IsDue() const;
  Status MoveTo(Position target);
  Status ScrubIfDue();
  // Mends it if `outcome` is damage.
  Status Mending(const Status& outcome);
  Status Rewrite();
  void Cut();
  void ReserveRoom();

  Engine& engine_;
  DataDirectory& directory_;
  std::atomic<Position> position_;
  std::atomic<std::uint64_t> checkpoints_ = 0;
  std::atomic<std::uint64_t> damaged_files_ = 0;
  std::atomic<bool> interrupted_ = false;

  std::mutex mutex_;
  std::unique_ptr<Tier> tier_;  // Null from when damage is found until it is mended.
  Scrubber scrubber_;
  Instant last_checkpoint_;
  std::uint64_t mutations_covered_ = 0;
  Instant next_scrub_;
  bool tended_ = false;
};

}  // namespace baton
