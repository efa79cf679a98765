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

// Separate sets of keys that share locks, log and tier. The numbers are stored on disk.
enum class KeySpace : std::uint8_t {
  kUser = 0,
  kIdempotency = 1,  // Answers, under their idempotency ids.
  kRanges = 2,       // The locks that stand for ranges. Never written.
};

inline constexpr std::size_t kStoredSpaceCount = 2;
inline constexpr std::size_t kSpaceCount = 3;

// What a key holds from `commit` until `over_commit`: a value, or nothing.
//
// Threads:   readable under an EpochGuard.
// Invariant: the `over_` fields describe the direct overwriter, even after that has been pruned.
class Version {
 public:
  // A mark, apart from the commit position of the transaction that is overwriting this version.
  static constexpr Position kUnmarked = kNever;
  static constexpr Position kMarkPending = 0;  // Its position is not known yet.

  static std::unique_ptr<Version> Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at = 0);
  // NOLINTNEXTLINE(misc-new-delete-overloads): Make allocates more than the class's size.
  static void operator delete(void* memory) { ::operator delete(memory); }

  // A copy of one that has no other version beside it, in `memory` from operator new's heap.
  std::unique_ptr<Version> CopyTo(void* memory) const;

  bool present() const { return present_; }
  std::string_view value() const { return {reinterpret_cast<const char*>(this + 1), value_bytes_}; }
  std::size_t footprint_bytes() const { return sizeof(Version) + value_bytes_; }

  // The mark of a commit under way borrows the word of `over_serial`, and means nothing once
  // `over_commit` is set, so load that afterwards. For a moment before, the mark is the
  // overwriter's serial position. That is no higher than its commit position, so nobody waits too
  // little.
  Position mark() const { return over_serial.load(); }
  void SetMark(Position mark) { over_serial.store(mark); }  // For the lock's holder.

  Position commit = 0;  // Set before the version is installed.
  // The overwriter's commit and serial positions. Both are final once the first is set.
  std::atomic<Position> over_commit = kNever;
  std::atomic<Position> over_serial = kUnmarked;
  std::atomic<Version*> older = nullptr;  // Once installed, changed only by the pruner.
  UnixMillis expires_at = 0;              // In steady time. 0 for never.
  bool parked = false;                    // The pruner's: kept for a snapshot.
  bool scheduled = false;                 // The pruner's: listed for expiry.

 private:
  Version() = default;

  bool present_ = false;
  std::uint32_t value_bytes_ = 0;
};

// A key, its versions, and the words through which transactions on it meet.
//
// Threads:   readable under an EpochGuard, or while holding or awaiting its lock.
// Invariant: the versions cover all time, newest first, but for stretches that no snapshot can see.
//            A key that did not exist starts with an absent version at position 0, so that a reader
//            who saw nothing can learn of the insert as of any other overwrite.
class Record {
 public:
  // `lock`, apart from the values that the lock table gives it.
  static constexpr std::uintptr_t kUnlocked = 0;
  static constexpr std::uintptr_t kDying = 2;  // Perhaps being removed: look the key up again.

  static bool IsHeld(std::uintptr_t word) { return word != kUnlocked && word != kDying; }

  static constexpr std::size_t kKeyBytesMax = std::numeric_limits<std::uint16_t>::max();

  static std::unique_ptr<Record> Make(KeySpace space, std::string_view key,
                                      std::unique_ptr<Version> first);
  // NOLINTNEXTLINE(misc-new-delete-overloads): Make allocates more than the class's size.
  static void operator delete(void* memory) { ::operator delete(memory); }
  ~Record();

  KeySpace space() const { return space_; }
  std::string_view key() const { return {reinterpret_cast<const char*>(this + 1), key_bytes_}; }
  std::size_t footprint_bytes() const { return sizeof(Record) + key_bytes_; }

  Version& newest() const { return *newest_.load(); }

  // What a snapshot sees. Unless the snapshot stayed pinned until after this call, the answer may
  // be an older version than it should be, though never a freed one.
  const Version& At(Position snapshot) const {
    const Version* version = &newest();
    while (version->commit > snapshot) {
      const Version* const older = version->older.load(std::memory_order_acquire);
      if (older == nullptr) break;
      version = older;
    }
    return *version;
  }

  // For the lock's holder. `version->commit` must be above every earlier one.
  void Install(std::unique_ptr<Version> version, Position serial);

  // Exchanges its only version for another, and returns it.
  std::unique_ptr<Version> Replace(std::unique_ptr<Version> version);

  // An unlocked copy in `memory`, which takes over the versions. This one can still be read.
  std::unique_ptr<Record> MoveTo(void* memory);

  std::atomic<Position> read_stamp = 0;  // No writer of this key may be ordered at or before it.
  std::atomic<std::uintptr_t> lock = kUnlocked;
  std::atomic<bool> queued = false;  // On the store's list of changed records, or removed for good.

 private:
  Record() = default;

  bool moved_ = false;
  KeySpace space_ = KeySpace::kUser;
  std::uint16_t key_bytes_ = 0;
  std::atomic<Version*> newest_ = nullptr;
};

static_assert(sizeof(Version) == 48 && sizeof(Record) == 32);

}  // namespace baton
