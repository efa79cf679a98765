#pragma once

#include <atomic>
#include <cstdint>

#include "storage/versions/version.h"

namespace baton {

// One writer's replacement of one version.
//
// It begins as the writer's *commit intent*, which tells readers that a commit of the key is under
// way and may still fail validation. If that goes through, it keeps the old version for snapshots,
// and tells whoever read that version where its overwriter stands. The pruner frees it when nobody
// can need either, so a key that is left alone has none.
//
// Threads:   readable under an EpochGuard. The record's lock holder moves it through its states.
// Invariant: it describes the direct overwriter, even after the version which that wrote is gone.
class alignas(16) Overwrite {
 public:
  enum class State : std::uint8_t { kIntent, kCommitted, kAbandoned };

  // What position() is until the writer has reserved one.
  static constexpr Position kPending = 0;

  explicit Overwrite(const Version& replaced) : replaced_(replaced) {}
  ~Overwrite() {
    if (state() == State::kCommitted) Version::Free(&replaced_);
  }
  Overwrite(const Overwrite&) = delete;
  Overwrite& operator=(const Overwrite&) = delete;

  State state() const { return state_.load(); }
  // Unless it is abandoned: another writer may have replaced that version since, and freed it.
  const Version& replaced() const { return replaced_; }

  // The writer's commit position, whether or not it has committed.
  Position position() const { return position_.load(); }
  // Its commit and serial positions, or kNever unless it has.
  Position commit() const { return state() == State::kCommitted ? position() : kNever; }
  Position serial() const { return state() == State::kCommitted ? serial_ : kNever; }

  // For the writer: the first, and then one of the others. After those it may be freed.
  void SetPosition(Position position) { position_.store(position); }
  void Commit(Position serial) {
    serial_ = serial;
    state_.store(State::kCommitted, std::memory_order_release);
  }
  void Abandon() { state_.store(State::kAbandoned); }

  std::atomic<Overwrite*> older = nullptr;  // Once linked, changed only by the pruner.
  bool parked = false;                      // The pruner's: kept for a snapshot.

 private:
  std::atomic<State> state_ = State::kIntent;
  const Version& replaced_;
  std::atomic<Position> position_ = kPending;
  Position serial_ = kNever;
};

}  // namespace baton
