#include "wal/inserter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/pause_point.h"
#include "base/prefetch.h"
#include "baton/check.h"

namespace baton::wal {
namespace {

constexpr std::size_t kTypicalRecordBytes = 192;

std::string_view BytesOf(const RecordHeader& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

}  // namespace

Inserter::Inserter(Position start, std::size_t slots, std::size_t ring_bytes, WaitStats& stats)
    : stats_(stats),
      slots_(slots),
      ring_(ring_bytes),
      tail_(start),
      visible_(start),
      discarded_(start) {
  BATON_CHECK(slots > 0 && std::has_single_bit(ring_bytes));
  for (std::atomic<Position>& slot : slots_) slot.store(kFree);
}

std::atomic<Position>* Inserter::TryClaim() {
  const std::size_t own = ThreadIndex();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    std::atomic<Position>& slot = slots_[(own + i) % slots_.size()];
    Position free = kFree;
    if (slot.load() == kFree && slot.compare_exchange_strong(free, tail_.load())) return &slot;
  }
  return nullptr;
}

Inserter::Slot Inserter::Claim() {
  stats_.CountCall(WaitKind::kLogSlot);
  std::atomic<Position>* slot = nullptr;
  BlockUntil(WaitKind::kLogSlot, [&] { return slot != nullptr || (slot = TryClaim()) != nullptr; });
  return {*this, *slot};
}

Position Inserter::Visible() {
  Position horizon = tail_.load();
  if (visible_.load() == horizon) return horizon;
  for (const std::atomic<Position>& slot : slots_) horizon = std::min(horizon, slot.load());
  // A new claim's bound may be stale, and lie below what an earlier call returned.
  return RaiseTo(visible_, horizon);
}

void Inserter::BlockUntilVisible(Position target) {
  stats_.CountCall(WaitKind::kVisibility);
  BlockUntil(WaitKind::kVisibility, [&] {
    if (Visible() >= target) return true;
    BATON_PAUSE("commit: waiting for earlier commits");
    return false;
  });
}

Task<> Inserter::UntilVisible(Position target, Executor& executor, WaitKind kind) {
  if (Visible() >= target) co_return;
  // Count first, then look again. Announce does the reverse, so one of us sees the other.
  parked_.fetch_add(1);
  Visible();
  co_await visible_waiters_.Until(target, executor, kind);
  parked_.fetch_sub(1);
}

void Inserter::Announce() {
  progress_.Notify();
  if (parked_.load() > 0) {
    Visible();
    visible_waiters_.Wake();
  }
}

void Inserter::CopyIn(Position at, std::string_view bytes) {
  const std::size_t offset = at & (ring_.size() - 1);
  const std::size_t before_wrap = bytes.copy(&ring_[offset], ring_.size() - offset);
  bytes.substr(before_wrap).copy(ring_.data(), ring_.size());
}

void Inserter::CopyFromRing(Position from, std::size_t bytes, char* out) const {
  const std::size_t offset = from & (ring_.size() - 1);
  const std::size_t before_wrap = std::min(bytes, ring_.size() - offset);
  std::memcpy(out, &ring_[offset], before_wrap);
  std::memcpy(out + before_wrap, ring_.data(), bytes - before_wrap);
}

void Inserter::CopyOut(Position from, std::size_t bytes, char* out) {
  const Position to = from + bytes;
  const auto take = [&](std::string_view piece, Position piece_start) {
    if (from < piece_start || from >= piece_start + piece.size()) return;
    const std::size_t taken = piece.copy(out, to - from, from - piece_start);
    from += taken;
    out += taken;
  };

  while (from < to) {
    // Only this thread erases, so the record stays where it is without the lock.
    std::unique_lock lock(outsized_mutex_);
    const auto next = outsized_.upper_bound(from);
    const Outsized* const record = next == outsized_.end() ? nullptr : &next->second;
    const Position start =
        record == nullptr ? to : next->first - record->payload.size() - sizeof(RecordHeader);
    lock.unlock();

    if (start > from) {
      const std::size_t in_ring = std::min(start, to) - from;
      CopyFromRing(from, in_ring, out);
      from += in_ring;
      out += in_ring;
    } else {
      take(BytesOf(record->header), start);
      take(record->payload, start + sizeof(RecordHeader));
    }
  }
}

void Inserter::Discard(Position end) {
  {
    const std::scoped_lock lock(outsized_mutex_);
    outsized_.erase(outsized_.begin(), outsized_.upper_bound(end));
  }
  discarded_.store(end, std::memory_order_release);  // Pairs with the load in Fill.
}

Inserter::Slot::~Slot() {
  bound_.store(kFree);
  inserter_.Announce();
}

Position Inserter::Slot::Reserve(std::size_t payload_bytes) {
  const std::size_t bytes = sizeof(RecordHeader) + payload_bytes;
  BATON_CHECK(bytes <= kRecordBytesMax);
  start_ = inserter_.tail_.fetch_add(bytes);
  end_ = start_ + bytes;
  BATON_PAUSE("log: reserved");
  bound_.store(start_);
  return end_;
}

void Inserter::Slot::Write(std::string&& payload) { Fill(0, std::move(payload)); }

void Inserter::Slot::Skip() {
  Fill(kSkipFlag, std::string(end_ - start_ - sizeof(RecordHeader), '\0'));
}

void Inserter::Slot::SkipTo(Position end) {
  inserter_.discarded_.store(end);
  inserter_.tail_.store(end);
}

void Inserter::Slot::Fill(RecordHeader flags, std::string&& payload) {
  BATON_CHECK(start_ + sizeof(RecordHeader) + payload.size() == end_);
  const RecordHeader header = flags | static_cast<RecordHeader>(payload.size());

  // Waiting for the ring would mean waiting for a sync, with a slot held. That happens to a large
  // record and to those just behind one, and they go to the flusher by reference instead.
  if (end_ - inserter_.discarded_.load(std::memory_order_acquire) > inserter_.ring_.size()) {
    const std::scoped_lock lock(inserter_.outsized_mutex_);
    inserter_.outsized_.emplace(end_, Outsized{header, std::move(payload)});
    return;
  }
  inserter_.CopyIn(start_, BytesOf(header));
  inserter_.CopyIn(start_ + sizeof header, payload);
  // The next record's place has left the cache since the last lap, and its commit would stall.
  PrefetchBytes<Fetch::kToWrite>(&inserter_.ring_[end_ & (inserter_.ring_.size() - 1)],
                                 kTypicalRecordBytes);
}

}  // namespace baton::wal
