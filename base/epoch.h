#pragma once

// Epoch-based reclamation: readers take no locks, so what is unlinked must outlive those who may
// still be looking at it.

#include <atomic>
#include <cstdint>
#include <deque>
#include <limits>
#include <mutex>
#include <vector>

#include "base/cache_line.h"
#include "base/per_thread.h"
#include "base/spin_mutex.h"

namespace baton {

// While one lives, nothing that its thread can reach in a shared structure is freed. Guards nest.
//
// Lifetime: one operation or one chunk of a scan, and never across a co_await. That is why an old
//           snapshot or a long lock wait holds back no memory but what it can see.
class EpochGuard {
 public:
  EpochGuard() {
    if (depth++ != 0) return;
    if (own_epoch == nullptr) [[unlikely]] {
      Enroll();
    }
    // OldestEpochInUse updates this word too. If it comes second it sees us; if first, this
    // acquires every unlinking that preceded it.
    own_epoch->exchange(global_epoch.load());
  }
  ~EpochGuard() {
    if (--depth == 0) own_epoch->store(kOutside, std::memory_order_release);
  }
  EpochGuard(const EpochGuard&) = delete;
  EpochGuard& operator=(const EpochGuard&) = delete;

 private:
  friend class Reclaimer;
  struct Participant;

  static constexpr std::uint64_t kOutside = std::numeric_limits<std::uint64_t>::max();

  static void Enroll();
  static std::uint64_t OldestEpochInUse();

  static inline Padded<std::atomic<std::uint64_t>> global_epoch{0};
  static inline std::atomic<Participant*> participants = nullptr;
  // Plain data, so that using them takes no check of whether they have been constructed.
  static inline constinit thread_local std::atomic<std::uint64_t>* own_epoch = nullptr;
  static inline constinit thread_local int depth = 0;
};

// Frees unlinked objects once every guard that might have seen them has ended.
//
// Threads:  Retire from any thread; Collect from one at a time.
// Lifetime: the destructor frees all that is left, so readers must be gone by then.
class Reclaimer {
 public:
  Reclaimer() = default;
  ~Reclaimer();
  Reclaimer(const Reclaimer&) = delete;
  Reclaimer& operator=(const Reclaimer&) = delete;

  // `object` must already be unreachable for new readers.
  template <typename T>
  void Retire(const T* object) {
    Add({object, [](const void* erased) { delete static_cast<const T*>(erased); }});
  }

  void Collect();

 private:
  struct Garbage {
    const void* object;
    void (*destroy)(const void*);
  };

  struct Shard {
    SpinMutex mutex;  // A leaf.
    std::vector<Garbage> retired;
  };

  struct Batch {
    std::uint64_t epoch;  // Guards that began in a later one cannot reach it.
    std::vector<Garbage> garbage;
  };

  void Add(Garbage garbage);
  void SealBatches();
  void FreeBefore(std::uint64_t epoch);

  PerThread<Shard> shards_;
  std::deque<Batch> batches_;
};

}  // namespace baton
