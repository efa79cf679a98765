#pragma once

// What happens as memory runs out.
//
// At Limits::memory_bytes, requests that store something fail. Reads and deletes go on, since they
// are the way out. They need memory too, so each of their uses has a bound of a few hundredths
// beyond the limit: old versions here, and open transactions through their MemoryBudget.

#include <cstdint>

#include "baton/one_shot.h"
#include "baton/status.h"

namespace baton {

struct Engine;

// Roughly what a key costs beside its own bytes and its value's, while it is buffered or committed.
inline constexpr std::uint64_t kWriteOverheadBytes = 200;

// For a one-shot's put or add: once as a record and a version, and once more on its way to the log.
inline std::uint64_t BytesToStore(const Operation& write) {
  return 2 * (write.key.size() + write.value.size() + kWriteOverheadBytes);
}

// Fails with OUT_OF_MEMORY unless `bytes` more fit under the limit.
Status CheckRoomToStore(const Engine& engine, std::uint64_t bytes);
// Allows a little more, for what finishes work that has been accepted.
Status CheckRoomToFinish(const Engine& engine, std::uint64_t bytes);

// For the values that expires copy, which cost their requests a few bytes each. Shortening a
// lifetime is a way out too, so a few always pass.
Status CheckRoomToCopy(const Engine& engine, std::uint64_t bytes);

// Fails with TOO_MANY_IDS if receipts have used up their share, so that they never crowd out data.
Status CheckRoomForId(const Engine& engine);
std::uint64_t ReceiptBudget(const Engine& engine);

// What snapshots may keep alive now. Little at the limit, or deleting would free nothing.
std::uint64_t OldVersionBudget(const Engine& engine);

}  // namespace baton
