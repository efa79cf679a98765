#pragma once

// The index's nodes. Only index.cc includes this.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "base/atomics.h"
#include "base/key_order.h"
#include "base/prefetch.h"
#include "storage/versions/record.h"

namespace baton {

// A sorted array of records (level 0) or of nodes one level down, for the keys in [low, high).
//
// The fences never change: a split or merge builds new nodes and marks the old ones obsolete. So a
// node that is not obsolete is the right one for all its keys, whatever has happened above it, and
// a child's own low fence serves as its separator.
//
// Each slot has a *head*: the four key bytes that follow the node's *stem*. So a search rarely
// leaves the node. A leaf's stem is the common prefix of its fences. At the root and along the
// tree's edges that is empty, and keys with a common prefix would all have one head. So an inner
// node's stem is the common prefix of its separators, and changes with them. Where that is longer
// than the fences', a search first compares its key with one separator.
//
// Threads: writers hold the latch. Readers take a stable version, read, and then trust what they
//          read only if the version is unchanged. What they read meanwhile may be jumbled, but
//          every pointer in it is safe under their EpochGuard.
class IndexNode {
 public:
  // As many as fit 1 KiB, which the allocator does not round up.
  static constexpr int kCapacity = 77;

  IndexNode(int level, std::string low, std::string high)
      : level_(level),
        fence_prefix_bytes_(CommonBytes(low, high)),
        stem_bytes_(fence_prefix_bytes_),
        low_(std::move(low)),
        high_(std::move(high)) {
    for (std::atomic<Head>& unused : heads_) unused.store(kGreatestHead, std::memory_order_relaxed);
  }

  int level() const { return level_; }
  const std::string& low() const { return low_; }
  const std::string& high() const { return high_; }  // Empty if open.
  bool Covers(std::string_view key) const {
    return CompareKeys(low_, key) <= 0 && (high_.empty() || CompareKeys(key, high_) < 0);
  }
  int count() const { return count_.load(std::memory_order_acquire); }

  // Asks for the whole node at once. A search would otherwise miss the cache four times in a row.
  void Prefetch() const { PrefetchBytes(this, sizeof *this); }
  // The same in two parts, which is less to fetch if there is other work to do in between.
  void PrefetchHeads() const { PrefetchBytes(this, sizeof *this - sizeof entries_); }
  void PrefetchEntry(int i) const { __builtin_prefetch(&entries_[i]); }

  // The version is read and latched with sequential consistency: a reader that stamps and then
  // finds no key must be ordered against a writer that inserts the key and then looks for stamps.
  std::uint64_t version() const { return version_.load(); }
  static bool IsLatched(std::uint64_t version) { return (version & kLatched) != 0; }
  static bool IsObsolete(std::uint64_t version) { return (version & kObsolete) != 0; }

  // Succeeds only if nothing has changed since `seen`, a stable version.
  bool TryLatch(std::uint64_t seen) {
    return version_.compare_exchange_strong(seen, seen | kLatched);
  }
  void Latch() {
    SpinUntil([this] { return TryLatch(version() & ~kLatched); });
  }
  void Unlatch() { version_.store(version() - kLatched + kStep, std::memory_order_release); }
  void UnlatchAsObsolete() {
    version_.store(version() - kLatched + kObsolete, std::memory_order_release);
  }

  Record* record(int i) const { return static_cast<Record*>(entry(i)); }
  IndexNode* child(int i) const { return static_cast<IndexNode*>(entry(i)); }
  std::string_view key(int i) const { return KeyOf(entry(i)); }

  // How many entries are less than `key`, which must lie between the fences or on one.
  int CountBelow(std::string_view key) const { return Search<false>(key); }
  int CountUpTo(std::string_view key) const { return Search<true>(key); }

  // The first slot that could be the key's, or count(). It touches no entry.
  int LikelySlot(std::string_view key) const { return CountHeads<false>(HeadOf(key), count()); }

  void InsertAt(int i, void* added) {
    const int old_count = count();
    for (int j = old_count; j > i; --j) CopySlot(j - 1, j);
    entries_[i].store(added, std::memory_order_release);
    count_.store(old_count + 1, std::memory_order_release);
    if (FitStem()) return SetHeads(0, old_count + 1);
    SetHeads(i, i + 1);
  }

  void EraseAt(int i) {
    const int new_count = count() - 1;
    for (int j = i; j < new_count; ++j) CopySlot(j + 1, j);
    count_.store(new_count, std::memory_order_release);
    heads_[new_count].store(kGreatestHead, std::memory_order_release);
    if (FitStem()) SetHeads(0, new_count);
  }

  // The replacement has the same low fence.
  void ReplaceChild(int i, IndexNode* node) { entries_[i].store(node, std::memory_order_release); }

  // The replacement has the same key.
  void ReplaceRecord(int i, Record* record) {
    entries_[i].store(record, std::memory_order_release);
  }

  // Fills a new node with entries [from, to) of a latched one.
  void Append(const IndexNode& source, int from, int to) {
    const int old_count = count();
    int filled = old_count;
    for (int i = from; i < to; ++i) SetSlot(filled++, source.head(i), source.entry(i));
    count_.store(filled, std::memory_order_release);
    if (level_ > 0) {
      FitStem();
      SetHeads(0, filled);
    } else if (source.stem_bytes() != stem_bytes()) {
      SetHeads(old_count, filled);
    }
  }

 private:
  using Head = std::uint32_t;

  // What the slots beyond the last have, so that the heads of the whole array are in order.
  static constexpr Head kGreatestHead = std::numeric_limits<Head>::max();
  static constexpr int kGroupSlots = 7;
  static_assert(kCapacity % kGroupSlots == 0);

  static constexpr std::uint64_t kLatched = 1;
  static constexpr std::uint64_t kObsolete = 2;
  static constexpr std::uint64_t kStep = 4;

  static std::size_t CommonBytes(std::string_view a, std::string_view b) {
    return std::ranges::mismatch(a, b).in1 - a.begin();
  }

  // Acquiring keeps these ahead of the reader's second look at the version.
  std::size_t stem_bytes() const { return stem_bytes_.load(std::memory_order_acquire); }
  Head head(int i) const { return heads_[i].load(std::memory_order_acquire); }
  void* entry(int i) const { return entries_[i].load(std::memory_order_acquire); }

  void SetSlot(int i, Head new_head, void* new_entry) {
    heads_[i].store(new_head, std::memory_order_release);
    entries_[i].store(new_entry, std::memory_order_release);
  }
  void CopySlot(int from, int to) { SetSlot(to, head(from), entry(from)); }

  void SetHeads(int from, int to) {
    for (int i = from; i < to; ++i) heads_[i].store(HeadOf(key(i)), std::memory_order_release);
  }

  // Returns whether the stem has changed. Its length tells, since one insert or erase leaves a
  // separator that has both stems. The first entry is no separator, but the low fence.
  bool FitStem() {
    if (level_ == 0) return false;
    const std::size_t fitting =
        count() < 2 ? fence_prefix_bytes_ : CommonBytes(key(1), key(count() - 1));
    return stem_bytes_.exchange(fitting, std::memory_order_release) != fitting;
  }

  std::string_view KeyOf(const void* any) const {
    if (level_ == 0) return static_cast<const Record*>(any)->key();
    return static_cast<const IndexNode*>(any)->low_;
  }

  // A greater key never has a lesser head. One that lacks the stem gets the least or the greatest.
  [[gnu::always_inline]] Head HeadOf(std::string_view whole) const {
    const std::size_t stem = stem_bytes();
    const std::string_view start(whole.data(), std::min(stem, whole.size()));
    if (stem > fence_prefix_bytes_ && count() >= 2) {
      const int order = CompareKeys(start, key(1).substr(0, stem));
      if (order != 0) return order < 0 ? 0 : kGreatestHead;
    }
    const std::string_view rest(start.end(), whole.end());
    Head bytes = 0;
    if (rest.size() >= sizeof bytes) {
      std::memcpy(&bytes, rest.data(), sizeof bytes);
      return __builtin_bswap32(bytes);
    }
    for (std::size_t i = 0; i < rest.size(); ++i) {
      bytes |= Head{static_cast<unsigned char>(rest[i])} << (24 - 8 * i);
    }
    return bytes;
  }

  // Whether no lesser key of this leaf can have the same head: the head holds all the rest of this
  // key, and its last byte cannot be mistaken for a shorter key's padding.
  bool IsLeastWithItsHead(std::string_view sought) const {
    return level_ == 0 && sought.size() <= stem_bytes() + sizeof(Head) && !sought.ends_with('\0');
  }

  // Among the first `slots`. It finds the group, and then the slot in that. No comparison depends
  // on another of its step, so they run side by side, where those of a binary search go one by one.
  template <bool kIncludeEqual>
  int CountHeads(Head sought, int slots) const {
    const auto counts = [&](int i) { return kIncludeEqual ? head(i) <= sought : head(i) < sought; };
    int groups = 0;
#pragma GCC unroll 16
    for (int end = kGroupSlots; end < kCapacity; end += kGroupSlots) groups += int{counts(end - 1)};
    const int first = groups * kGroupSlots;
    int below = first;
#pragma GCC unroll 16
    for (int i = 0; i < kGroupSlots; ++i) below += int{counts(first + i)};
    return std::min(below, slots);
  }

  template <bool kIncludeEqual>
  int Search(std::string_view sought) const {
    const Head sought_head = HeadOf(sought);
    const int slots = count();
    int first = CountHeads<false>(sought_head, slots);
    if (first == slots || head(first) != sought_head) return first;
    if (!kIncludeEqual && IsLeastWithItsHead(sought)) return first;

    const bool one_tie = first + 1 == slots || head(first + 1) != sought_head;
    for (int last = one_tie ? first + 1 : CountHeads<true>(sought_head, slots); first < last;) {
      const int middle = (first + last) / 2;
      const int order = CompareKeys(key(middle), sought);
      if (order == 0) return kIncludeEqual ? middle + 1 : middle;
      first = order < 0 ? middle + 1 : first;
      last = order < 0 ? last : middle;
    }
    return first;
  }

  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<int> count_ = 0;
  const int level_;
  const std::size_t fence_prefix_bytes_;
  std::atomic<std::size_t> stem_bytes_;
  const std::string low_;
  const std::string high_;
  std::array<std::atomic<Head>, kCapacity> heads_;
  std::array<std::atomic<void*>, kCapacity> entries_{};
};

static_assert(sizeof(IndexNode) <= 1024);

}  // namespace baton
