#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "base/prefetch.h"
#include "baton/types.h"

namespace baton {

inline constexpr Position kNever = std::numeric_limits<Position>::max();

// What a key holds from `commit` on: a value, or nothing.
//
// Most memory goes to versions, so each is one allocation with only twelve bytes before its value.
// What not all keys have goes behind the value, in parts that the others do without. What matters
// only once a version is replaced is in its Overwrite.
//
// Threads: readable under an EpochGuard. Once installed it never changes, but for `scheduled`.
class Version {
 public:
  // The moments at which something happens to a key by itself.
  enum class Timer : std::uint8_t { kExpiry, kDelay };

  static constexpr std::size_t kValueBytesMax = (std::size_t{1} << 27) - 1;

  // Times are in steady time. `overwrites` is a guess at whether it will replace a value. If that
  // is wrong, Succeed has to copy it, unless it is long.
  static std::unique_ptr<Version> Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at = 0, const Metadata& metadata = {},
                                       bool overwrites = false) {
    // Unpacked here, the value is passed in registers.
    return Allocate(value.value_or(""), value.has_value(), expires_at, metadata, overwrites);
  }
  // NOLINTNEXTLINE(misc-new-delete-overloads): Make allocates more than the class's size.
  static void operator delete(void* memory) { ::operator delete(memory); }

  // Carries a key's creation and its count of writes on from `replaced`, to a version that is about
  // to be committed.
  static void Succeed(const Version& replaced, std::unique_ptr<Version>& version);

  // What every key holds before its first write: nothing, since position 0. All of them share it.
  static const Version& Unwritten();
  // Deletes any version but that one.
  static void Free(const Version* version);

  // `memory` is from operator new's heap, and has footprint_bytes().
  std::unique_ptr<Version> CopyTo(void* memory) const;

  // Asks the cache for all of a typical one. Its size cannot be known without waiting for it.
  void Prefetch() const { PrefetchBytes(this, kPrefetchedBytes); }

  bool present() const { return present_; }
  std::string_view value() const { return {bytes() + kHeaderBytes, value_bytes_}; }
  std::size_t footprint_bytes() const { return FootprintOf(value_bytes_, parts_); }

  Metadata metadata() const {
    Metadata known{commit, commit == 0 ? 0U : 1U, lease(), time_of(Timer::kDelay)};
    if (has(kLineage) && part<Lineage>(kLineage).writes > 1) {
      known.created = part<Lineage>(kLineage).created;
      known.writes = part<Lineage>(kLineage).writes;
    }
    return known;
  }
  LeaseId lease() const { return has(kLease) ? part<Lease>(kLease).id : 0; }

  // In steady time. 0 for never.
  UnixMillis time_of(Timer timer) const {
    return has(PartOf(timer)) ? part<Alarm>(PartOf(timer)).time : 0;
  }
  UnixMillis expires_at() const { return time_of(Timer::kExpiry); }
  bool has_lifetime() const { return expires_at() != 0 || lease() != 0; }
  // Both read the clock only if the timer is set.
  bool IsOverdue(const Clock& clock) const {
    return has(kExpiry) && expires_at() <= clock.SteadyTime();
  }
  bool IsDelayed(const Clock& clock) const {
    return has(kDelay) && time_of(Timer::kDelay) > clock.SteadyTime();
  }

  // The pruner's: whether the timer is in its Schedule. Only one that is set can be.
  bool scheduled(Timer timer) const {
    return has(PartOf(timer)) && part<Alarm>(PartOf(timer)).scheduled;
  }
  void set_scheduled(Timer timer, bool scheduled) const {
    part<Alarm>(PartOf(timer)).scheduled = scheduled;
  }

  Position commit = 0;  // Set before the version is installed.

 private:
  // The bits of `parts_`, in the order in which the parts follow the value.
  enum Part : std::uint8_t { kLineage = 1, kExpiry = 2, kDelay = 4, kLease = 8 };

  // A key that has been written only once needs none.
  struct [[gnu::packed]] Lineage {
    Position created;
    std::uint64_t writes;
  };
  struct [[gnu::packed]] Alarm {
    UnixMillis time;
    mutable bool scheduled;
  };
  struct [[gnu::packed]] Lease {
    LeaseId id;
  };

  // A longer value always has room for a Lineage, which costs it less than a copy would.
  static constexpr std::size_t kCopiedBytesMax = 2048;

  // The value starts where the class has its padding.
  static constexpr std::size_t kHeaderBytes = 12;
  static constexpr std::size_t kPrefetchedBytes = 128;

  static constexpr Part PartOf(Timer timer) { return timer == Timer::kExpiry ? kExpiry : kDelay; }
  static constexpr std::size_t BytesOf(unsigned parts) {
    return ((parts & kLineage) != 0 ? sizeof(Lineage) : 0) +
           ((parts & kExpiry) != 0 ? sizeof(Alarm) : 0) +
           ((parts & kDelay) != 0 ? sizeof(Alarm) : 0) +
           ((parts & kLease) != 0 ? sizeof(Lease) : 0);
  }
  static std::size_t FootprintOf(std::size_t value_bytes, unsigned parts);

  constexpr Version() = default;
  static std::unique_ptr<Version> Allocate(std::string_view bytes, bool present,
                                           UnixMillis expires_at, const Metadata& metadata,
                                           bool overwrites);

  const char* bytes() const { return reinterpret_cast<const char*>(this); }
  bool has(Part which) const { return (parts_ & which) != 0; }
  std::size_t OffsetOf(Part which) const {
    return kHeaderBytes + value_bytes_ + BytesOf(parts_ & (which - 1U));
  }
  template <typename T>
  const T& part(Part which) const {
    return *reinterpret_cast<const T*>(bytes() + OffsetOf(which));
  }
  // Does nothing if it has no room for that part.
  template <typename T>
  void SetPart(Part which, const T& contents);

  std::uint32_t value_bytes_ : 27 = 0;
  std::uint32_t present_ : 1 = 0;
  std::uint32_t parts_ : 4 = 0;
};

}  // namespace baton
