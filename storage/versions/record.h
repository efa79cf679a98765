#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "storage/versions/key_space.h"
#include "storage/versions/version.h"

namespace baton {

// A key, its versions, its lock and its read stamp.
//
// Threads:   readable under an EpochGuard, or while holding or awaiting its lock.
// Invariant: the versions cover all time, newest first, but for periods that no snapshot can see.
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

  // The visibility rule: a snapshot sees the newest version that was committed at or before its
  // position. Only committed versions are ever linked, so there is no transaction state to consult.
  //
  // Unless the snapshot stayed pinned until after this call, the answer may be an older version
  // than it should be, though never a freed one.
  const Version& VisibleAt(Position snapshot) const {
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

static_assert(sizeof(Record) == 32);

}  // namespace baton
