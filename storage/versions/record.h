#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>

#include "storage/versions/key_space.h"
#include "storage/versions/overwrite.h"
#include "storage/versions/version.h"

namespace baton {

// A key, its newest version, the overwrites that keep its older ones, its lock and its read stamp.
//
// Threads:   readable under an EpochGuard. Holding or awaiting its lock keeps the record alive too,
//            and holding it keeps the newest version, but neither keeps the overwrites.
// Invariant: the versions cover all time, but for periods that no snapshot can see. A key that did
//            not exist starts with Version::Unwritten, so that a reader who saw nothing can learn
//            of the insert as of any other overwrite.
class Record {
 public:
  // What a snapshot sees, and what has become of that.
  struct Seen {
    // Both are kNever unless an overwriter has committed.
    Position overwriter_commit() const { return overwrite ? overwrite->commit() : kNever; }
    Position overwriter_serial() const { return overwrite ? overwrite->serial() : kNever; }

    const Version* version;
    // Null unless a writer had replaced it, or had an intent on it, which may be abandoned by now.
    const Overwrite* overwrite;
  };

  // `lock`, apart from the values that the lock table gives it.
  static constexpr std::uintptr_t kUnlocked = 0;
  static constexpr std::uintptr_t kDying = 2;  // Perhaps being removed: look the key up again.

  static bool IsHeld(std::uintptr_t word) { return word != kUnlocked && word != kDying; }

  static constexpr std::size_t kKeyBytesMax = std::numeric_limits<std::uint16_t>::max();

  // Without `first`, the key has not been written.
  static std::unique_ptr<Record> Make(KeySpace space, std::string_view key,
                                      std::unique_ptr<Version> first = nullptr);
  // NOLINTNEXTLINE(misc-new-delete-overloads): Make allocates more than the class's size.
  static void operator delete(void* memory) { ::operator delete(memory); }
  ~Record();

  KeySpace space() const { return static_cast<KeySpace>(fixed() & kSpaceMask); }
  std::string_view key() const {
    return {reinterpret_cast<const char*>(this + 1), fixed() >> kKeyBytesShift};
  }
  std::size_t footprint_bytes() const { return sizeof(Record) + key().size(); }

  const Version& newest() const { return *newest_.load(); }
  // Newest first, linked through Overwrite::older.
  Overwrite* overwrites() const { return OverwriteIn(word_.load()); }

  // The visibility rule: a snapshot sees the newest version that was committed at or before its
  // position. Only committed versions are linked, so there is no table of transactions to consult.
  //
  // Unless the snapshot stayed pinned until after the call, its version may have been pruned. The
  // answer is then a later one, though never a freed one.
  const Version& VisibleAt(Position snapshot) const {
    const Version& version = newest();
    return version.commit <= snapshot ? version : *SeenAt(snapshot).version;
  }
  Seen SeenAt(Position snapshot) const;

  // These two are for the lock's holder. An intent is set with sequential consistency, and ends
  // with Install or Overwrite::Abandon. `version->commit` must be above every earlier one.
  Overwrite& SetIntent();
  void Install(Overwrite& intent, std::unique_ptr<Version> version, Position serial);

  // For the pruner. `newer` is the overwrite before it in the list, or null for the first. Fails
  // only if it is no longer the first.
  bool TryUnlink(Overwrite* newer, const Overwrite& overwrite);

  // Exchanges its only version, which has been written, for another, and returns it.
  std::unique_ptr<const Version> Replace(std::unique_ptr<Version> version);

  // An unlocked copy in `memory`, which takes over its only version. This one can still be read.
  std::unique_ptr<Record> MoveTo(void* memory);

  // Whether it is on the store's list of changed records, or removed for good.
  bool queued() const { return (word_.load() & kQueued) != 0; }
  bool TryMarkQueued() { return (word_.fetch_or(kQueued) & kQueued) == 0; }
  void ClearQueued() { word_.fetch_and(~kQueued); }

  std::atomic<Position> read_stamp = 0;  // No writer of this key may be ordered at or before it.
  std::atomic<std::uintptr_t> lock = kUnlocked;

 private:
  // The parts of `word_`. An address needs only 48 bits, and an Overwrite's ends in four zeros.
  // With fields of their own, a record with a key of 16 bytes would be a third larger.
  static constexpr std::uint64_t kSpaceMask = 0b0011;
  static constexpr std::uint64_t kQueued = 0b0100;
  static constexpr std::uint64_t kMoved = 0b1000;
  static constexpr int kKeyBytesShift = 48;
  static constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << kKeyBytesShift) - 16;
  static_assert(kSpaceCount <= kSpaceMask + 1 && alignof(Overwrite) == 16);

  Record(KeySpace space, std::string_view key, const Version& newest);

  static Overwrite* OverwriteIn(std::uint64_t word) {
    return reinterpret_cast<Overwrite*>(word & kAddressMask);  // NOLINT(performance-no-int-to-ptr)
  }
  static std::uint64_t WithOverwrite(std::uint64_t word, const Overwrite* first) {
    return (word & ~kAddressMask) | reinterpret_cast<std::uintptr_t>(first);
  }
  // For the parts that never change.
  std::uint64_t fixed() const { return word_.load(std::memory_order_relaxed); }

  std::atomic<const Version*> newest_;
  std::atomic<std::uint64_t> word_;
};

static_assert(sizeof(Record) == 32);

inline Record::Seen Record::SeenAt(Position snapshot) const {
  for (const Version* version = &newest();;) {
    for (const Overwrite* next = overwrites(); next != nullptr; next = next->older.load()) {
      if (next->state() == Overwrite::State::kAbandoned) continue;
      if (next->commit() <= snapshot) break;
      if (next->replaced().commit <= snapshot) return {&next->replaced(), next};
    }
    // Without a pinned snapshot, an overwrite may have come and gone between the two loads.
    const Version* const again = &newest();
    if (again == version || version->commit > snapshot) return {version, nullptr};
    version = again;
  }
}

}  // namespace baton
