#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/limits.h"

namespace baton {

// Roughly what a key costs beside its own bytes and its value's, while it is buffered or committed.
inline constexpr std::uint64_t kWriteOverheadBytes = 200;

// For a one-shot's put or add: once as a record and a version, and once more on its way to the log.
inline std::uint64_t BytesToStore(const Operation& write) {
  return 2 * (write.key.size() + write.value.size() + kWriteOverheadBytes);
}

// Decides what is refused as memory runs out.
//
// At Limits::memory_bytes, requests that store something fail. Reads and deletes go on, since they
// are the way out. They need memory too, so each of their uses may pass the limit by a few
// hundredths of it: old versions as set here, and open transactions by their MemoryBudget.
//
// Threads: any method, from any thread.
class MemoryLimit {
 public:
  // `make_room` is tried before a refusal. It does some milliseconds of work towards that, or
  // returns false if there is none to do.
  MemoryLimit(const CurrentLimits& limits, std::function<std::uint64_t()> bytes_in_use,
              std::function<bool()> make_room)
      : limits_(limits), bytes_in_use_(std::move(bytes_in_use)), make_room_(std::move(make_room)) {}

  // Fails with OUT_OF_MEMORY unless `bytes` more fit under the limit.
  Status CheckRoomToStore(std::uint64_t bytes) const { return CheckRoom(bytes, 0); }
  // Allows a little more, for what finishes work that has been accepted.
  Status CheckRoomToFinish(std::uint64_t bytes) const;
  // For the values that `expire` copies, which costs its request only a few bytes. Shortening a
  // lifetime is a way out too, so small copies always pass.
  Status CheckRoomToCopy(std::uint64_t bytes) const;

  // What snapshots may keep alive now. That is little at the limit, or deleting would free nothing.
  std::uint64_t old_version_budget_bytes() const;

 private:
  Status CheckRoom(std::uint64_t bytes, std::uint64_t beyond_limit) const;

  const CurrentLimits& limits_;
  const std::function<std::uint64_t()> bytes_in_use_;
  const std::function<bool()> make_room_;
};

}  // namespace baton
