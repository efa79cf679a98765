#include "base/epoch.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

namespace baton {
namespace {

constexpr std::uint64_t kOutside = std::numeric_limits<std::uint64_t>::max();

// One for each running thread that has used a guard. Reused, and never freed.
struct alignas(kCacheLineBytes) Participant {
  std::atomic<std::uint64_t> epoch = kOutside;
  std::atomic<bool> taken = true;
  Participant* next = nullptr;
};

Padded<std::atomic<std::uint64_t>> global_epoch{0};
std::atomic<Participant*> participants = nullptr;

class Membership {
 public:
  Membership() : participant_(participants.load()) {
    while (participant_ != nullptr && participant_->taken.exchange(true)) {
      participant_ = participant_->next;
    }
    if (participant_ != nullptr) return;
    participant_ = new Participant{.next = participants.load()};
    while (!participants.compare_exchange_weak(participant_->next, participant_)) {
    }
  }

  ~Membership() { participant_->taken.store(false); }

  void Enter() {
    // OldestEpochInUse updates this word too. If it comes second it sees us; if first, this
    // acquires every unlinking that preceded it.
    if (depth_++ == 0) participant_->epoch.exchange(global_epoch.load());
  }

  void Leave() {
    if (--depth_ == 0) participant_->epoch.store(kOutside, std::memory_order_release);
  }

 private:
  Participant* participant_;
  int depth_ = 0;
};

thread_local Membership membership;

std::uint64_t OldestEpochInUse() {
  std::uint64_t oldest = kOutside;
  for (Participant* one = participants.load(); one != nullptr; one = one->next) {
    oldest = std::min(oldest, one->epoch.fetch_add(0));
  }
  return oldest;
}

}  // namespace

EpochGuard::EpochGuard() { membership.Enter(); }
EpochGuard::~EpochGuard() { membership.Leave(); }

Reclaimer::~Reclaimer() {
  SealBatches();
  FreeBefore(kOutside);
}

void Reclaimer::Add(Garbage garbage) {
  Shard& shard = shards_.local();
  const std::scoped_lock lock(shard.mutex);
  shard.retired.push_back(garbage);
}

void Reclaimer::Collect() {
  SealBatches();
  if (!batches_.empty()) FreeBefore(OldestEpochInUse());
}

void Reclaimer::SealBatches() {
  for (Shard& shard : shards_.all()) {
    const std::scoped_lock lock(shard.mutex);
    if (shard.retired.empty()) continue;
    batches_.push_back({global_epoch.fetch_add(1), std::exchange(shard.retired, {})});
  }
}

void Reclaimer::FreeBefore(std::uint64_t epoch) {
  for (; !batches_.empty() && batches_.front().epoch < epoch; batches_.pop_front()) {
    for (const Garbage& garbage : batches_.front().garbage) garbage.destroy(garbage.object);
  }
}

}  // namespace baton
