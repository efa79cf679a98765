#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "baton/types.h"

namespace baton {

inline constexpr Position kNever = std::numeric_limits<Position>::max();

// What a key holds from `commit` until `overwriter_commit`: a value, or nothing.
//
// Threads:   readable under an EpochGuard.
// Invariant: the `overwriter_` fields describe the direct overwriter, even after the version which
//            that wrote has been pruned.
class Version {
 public:
  // The two values of intent() that are not positions.
  static constexpr Position kNoIntent = kNever;
  static constexpr Position kIntentPending = 0;  // The writer has not reserved its position yet.

  static std::unique_ptr<Version> Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at = 0);
  // NOLINTNEXTLINE(misc-new-delete-overloads): Make allocates more than the class's size.
  static void operator delete(void* memory) { ::operator delete(memory); }

  // A copy of one that has no other version beside it, in `memory` from operator new's heap.
  std::unique_ptr<Version> CopyTo(void* memory) const;

  bool present() const { return present_; }
  std::string_view value() const { return {reinterpret_cast<const char*>(this + 1), value_bytes_}; }
  std::size_t footprint_bytes() const { return sizeof(Version) + value_bytes_; }

  // Whether its lifetime has run out. Reads the clock only if it has one.
  bool IsOverdue(const Clock& clock) const {
    return expires_at != 0 && expires_at <= clock.SteadyTime();
  }

  // The *commit intent*: the commit position of a writer that is about to overwrite this version,
  // and may still fail validation.
  //
  // It borrows the word of `overwriter_serial`, and means nothing once `overwriter_commit` is set,
  // so load that afterwards. For a moment before, the word already holds the writer's serial
  // position. That is no higher than its commit position, so nobody waits too little.
  Position intent() const { return overwriter_serial.load(); }
  void SetIntent(Position intent) { overwriter_serial.store(intent); }  // For the lock's holder.

  Position commit = 0;  // Set before the version is installed.
  // The overwriter's commit and serial positions. Both are final once the first is set.
  std::atomic<Position> overwriter_commit = kNever;
  std::atomic<Position> overwriter_serial = kNoIntent;
  std::atomic<Version*> older = nullptr;  // Once installed, changed only by the pruner.
  UnixMillis expires_at = 0;              // In steady time. 0 for never.
  bool parked = false;                    // The pruner's: kept for a snapshot.
  bool scheduled = false;                 // The pruner's: listed for expiry.

 private:
  Version() = default;

  bool present_ = false;
  std::uint32_t value_bytes_ = 0;
};

static_assert(sizeof(Version) == 48);

}  // namespace baton
