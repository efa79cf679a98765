#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

#include "base/counters.h"

namespace baton {

enum class WaitKind : std::uint8_t {
  kKeyLock,
  kLogSlot,
  kRingSpace,
  kSync,
  kCommitIntents,
  kVisibility,
  kIndex,
  kWork,
  kRetry,
  kQuorum,
  kCount,
};

constexpr std::string_view WaitKindName(WaitKind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"key lock", "log slot", "ring space", "sync", "commit marks",
                                       "visibility", "index", "work", "retry", "quorum"});
  static_assert(kNames.size() == static_cast<std::size_t>(WaitKind::kCount));
  return kNames[static_cast<std::size_t>(kind)];
}

// Where requests wait. Always on: a call that does not wait costs one uncontended increment and
// never reads the clock.
//
// Threads: any method, from any thread.
class WaitStats {
 public:
  using Stopwatch = std::chrono::steady_clock;

  struct Totals {
    std::uint64_t calls;
    std::uint64_t waits;
    std::chrono::nanoseconds waited;
  };

  // Counts its own lifetime as one wait.
  class Timer {
   public:
    Timer(WaitStats& stats, WaitKind kind) : stats_(stats), kind_(kind) {}
    ~Timer() { stats_.CountWait(kind_, Stopwatch::now() - start_); }
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

   private:
    WaitStats& stats_;
    WaitKind kind_;
    Stopwatch::time_point start_ = Stopwatch::now();
  };

  void CountCall(WaitKind kind) { calls_.Add(kind); }

  void CountWait(WaitKind kind, std::chrono::nanoseconds waited) {
    waits_.Add(kind);
    nanoseconds_.Add(kind, waited.count());
  }

  Totals operator[](WaitKind kind) const {
    return {calls_[kind], waits_[kind], std::chrono::nanoseconds(nanoseconds_[kind])};
  }

 private:
  Counters<WaitKind> calls_;
  Counters<WaitKind> waits_;
  Counters<WaitKind> nanoseconds_;
};

}  // namespace baton
