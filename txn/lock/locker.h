#pragma once

#include <absl/container/inlined_vector.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "base/clock.h"
#include "base/recycler.h"
#include "base/spin_mutex.h"
#include "baton/check.h"
#include "storage/versions/record.h"
#include "txn/common/transaction_ids.h"

namespace baton {

inline constexpr TransactionId kOneShotId = 0;

struct LockWait;

// A transaction or one-shot, as the lock table knows it.
//
// Threads:  one at a time, except where noted.
// Lifetime: holds no lock and awaits none when it is destroyed.
class Locker {
 public:
  using Records = absl::InlinedVector<Record*, 4, RecyclingAllocator<Record*>>;

  Locker() = default;
  Locker(TransactionId id, Instant born) : id_(id), born_(born) {}
  ~Locker() { BATON_CHECK(held_.empty()); }
  Locker(const Locker&) = delete;
  Locker& operator=(const Locker&) = delete;

  TransactionId id() const { return id_; }

  // When it began, or for a retry when its first try did. In a deadlock the youngest loses.
  Instant born() const { return born_; }
  void set_born(Instant born) { born_ = born; }  // Only before the first lock.

  // In the order taken.
  const Records& held() const { return held_; }

  // Any thread. The record may be gone at any moment, so it is only for comparing.
  const Record* awaited() const { return awaited_.load(); }
  bool waiting() const { return awaited() != nullptr; }
  // Any thread. How many wait for the locks that it holds.
  std::ptrdiff_t blocking() const { return blocking_.load(); }

  // Any thread, unless this is a one-shot. `visit` is given held(), which stands still meanwhile.
  template <typename Visit>
  auto Inspect(Visit visit) const {
    const std::scoped_lock lock(held_mutex_);
    return visit(held_);
  }

 private:
  friend class DeadlockDetector;
  friend class LockTable;
  friend class RangeLocks;
  friend class WaitQueues;

  // How many of the first keys in held() are known to lie outside someone's ranges.
  struct Outside {
    std::uint64_t of = 0;
    std::size_t held = 0;
  };

  // Nobody inspects a one-shot, so it need not pay for the mutex.
  std::unique_lock<SpinMutex> LockHeld() {
    return id_ == kOneShotId ? std::unique_lock<SpinMutex>() : std::unique_lock(held_mutex_);
  }

  const TransactionId id_ = kOneShotId;
  Instant born_;
  mutable SpinMutex held_mutex_;  // A leaf.
  Records held_;
  mutable Outside outside_;

  // Both change under the mutex of the awaited record's shard.
  std::atomic<Record*> awaited_ = nullptr;
  LockWait* wait_ = nullptr;

  std::atomic<std::ptrdiff_t> blocking_ = 0;  // Waiters in the queues of the held locks.
};

}  // namespace baton
