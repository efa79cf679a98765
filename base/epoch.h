#pragma once

// Epoch-based reclamation: readers take no locks, so what is unlinked must outlive those who may
// still be looking at it.

#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "base/per_thread.h"

namespace baton {

// While one lives, nothing that its thread can reach in a shared structure is freed. Guards nest.
//
// Lifetime: one operation or one chunk of a scan, and never across a co_await. That is why an old
//           snapshot or a long lock wait holds back no memory but what it can see.
class EpochGuard {
 public:
  EpochGuard();
  ~EpochGuard();
  EpochGuard(const EpochGuard&) = delete;
  EpochGuard& operator=(const EpochGuard&) = delete;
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
    std::mutex mutex;  // A leaf.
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
