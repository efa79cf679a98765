#include "base/epoch.h"

#include <algorithm>
#include <utility>

namespace baton {

// One for each running thread that has used a guard. Reused, and never freed.
struct alignas(kCacheLineBytes) EpochGuard::Participant {
  static Participant& Take() {
    for (Participant* one = participants.load(); one != nullptr; one = one->next) {
      if (!one->taken.exchange(true)) return *one;
    }
    auto* const added = new Participant{.next = participants.load()};
    while (!participants.compare_exchange_weak(added->next, added)) {
    }
    return *added;
  }

  std::atomic<std::uint64_t> epoch = kOutside;
  std::atomic<bool> taken = true;
  Participant* next = nullptr;
};

void EpochGuard::Enroll() {
  struct Membership {
    ~Membership() { participant.taken.store(false); }

    Participant& participant;
  };
  thread_local const Membership membership{Participant::Take()};
  own_epoch = &membership.participant.epoch;
}

std::uint64_t EpochGuard::OldestEpochInUse() {
  std::uint64_t oldest = kOutside;
  for (Participant* one = participants.load(); one != nullptr; one = one->next) {
    oldest = std::min(oldest, one->epoch.fetch_add(0));
  }
  return oldest;
}

Reclaimer::~Reclaimer() {
  SealBatches();
  FreeBefore(EpochGuard::kOutside);
}

void Reclaimer::Add(Garbage garbage) {
  Shard& shard = shards_.local();
  const std::scoped_lock lock(shard.mutex);
  shard.retired.push_back(garbage);
}

void Reclaimer::Collect() {
  SealBatches();
  if (!batches_.empty()) FreeBefore(EpochGuard::OldestEpochInUse());
}

void Reclaimer::SealBatches() {
  for (Shard& shard : shards_.all()) {
    const std::scoped_lock lock(shard.mutex);
    if (shard.retired.empty()) continue;
    batches_.push_back({EpochGuard::global_epoch.fetch_add(1), std::exchange(shard.retired, {})});
  }
}

void Reclaimer::FreeBefore(std::uint64_t epoch) {
  for (; !batches_.empty() && batches_.front().epoch < epoch; batches_.pop_front()) {
    for (const Garbage& garbage : batches_.front().garbage) garbage.destroy(garbage.object);
  }
}

}  // namespace baton
