#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/file_system.h"
#include "baton/status.h"

namespace baton::echo {

// Group commit at its cheapest: the thread that serves also writes and syncs. With a flusher thread
// like Baton's, the echo is slower. It uses the disk as Baton's log does, by overwriting whole
// blocks of one file in turn.
//
// Threads: one.
class EchoLog {
 public:
  class Waiter {
   public:
    virtual void OnSynced(std::uint32_t trips) = 0;

   protected:
    ~Waiter() = default;
  };

  static Result<std::unique_ptr<EchoLog>> Create(const Path& file);

  // Only the size of what is logged matters. `waiter` is given `trips` back once that is synced.
  void Append(std::size_t bytes, Waiter& waiter, std::uint32_t trips) {
    unsynced_bytes_ += bytes;
    waiting_trips_ += trips;
    unsynced_.push_back({&waiter, trips});
  }
  std::size_t waiting_trips() const { return waiting_trips_; }

  Status Sync();

 private:
  struct Entry {
    Waiter* waiter;
    std::uint32_t trips;
  };

  explicit EchoLog(std::unique_ptr<File> file);

  Status WriteDurably(std::size_t bytes);

  const std::unique_ptr<File> file_;
  std::vector<Block> filler_;
  std::uint64_t offset_ = 0;
  std::size_t unsynced_bytes_ = 0;
  std::size_t waiting_trips_ = 0;
  std::vector<Entry> unsynced_;
};

}  // namespace baton::echo
