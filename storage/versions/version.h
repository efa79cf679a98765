#pragma once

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

// What a key holds from `commit` on: a value, or nothing.
//
// Most memory goes to versions, so each is one allocation with only twelve bytes before its value.
// What few keys have goes behind the value, in a Tail that the others do without. What matters only
// once a version is replaced is in its Overwrite.
//
// Threads: readable under an EpochGuard. Once installed it never changes, but for `scheduled`.
class Version {
 public:
  static std::unique_ptr<Version> Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at = 0);
  // NOLINTNEXTLINE(misc-new-delete-overloads): Make allocates more than the class's size.
  static void operator delete(void* memory) { ::operator delete(memory); }

  // What every key holds before its first write: nothing, since position 0. All of them share it.
  static const Version& Unwritten();
  // Deletes any version but that one.
  static void Free(const Version* version);

  // `memory` is from operator new's heap, and has footprint_bytes().
  std::unique_ptr<Version> CopyTo(void* memory) const;

  bool present() const { return present_; }
  std::string_view value() const { return {bytes() + kHeaderBytes, value_bytes_}; }
  std::size_t footprint_bytes() const { return FootprintOf(value_bytes_, has_tail_); }

  // In steady time. 0 for never.
  UnixMillis expires_at() const { return has_tail_ ? tail().expires_at : 0; }
  // Whether its lifetime has run out. Reads the clock only if it has one.
  bool IsOverdue(const Clock& clock) const {
    return expires_at() != 0 && expires_at() <= clock.SteadyTime();
  }

  // The pruner's: whether it is listed for expiry. Only one with a lifetime can be.
  bool scheduled() const { return has_tail_ && tail().scheduled; }
  void set_scheduled(bool scheduled) const { tail().scheduled = scheduled; }

  Position commit = 0;  // Set before the version is installed.

 private:
  struct [[gnu::packed]] Tail {
    UnixMillis expires_at;
    mutable bool scheduled;
  };

  // The value starts where the class has its padding.
  static constexpr std::size_t kHeaderBytes = 12;

  static std::size_t FootprintOf(std::size_t value_bytes, bool has_tail);

  constexpr Version() = default;

  const char* bytes() const { return reinterpret_cast<const char*>(this); }
  const Tail& tail() const { return *reinterpret_cast<const Tail*>(value().end()); }

  std::uint32_t value_bytes_ : 30 = 0;  // More than a log record can hold.
  std::uint32_t present_ : 1 = 0;
  std::uint32_t has_tail_ : 1 = 0;
};

}  // namespace baton
