#pragma once

// The index's nodes. Only index.cc includes this.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "base/atomics.h"
#include "storage/versions/record.h"

namespace baton {

inline void PrefetchBytes(const void* start, std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(start);
  for (std::uintptr_t line = first - first % 64; line < first + bytes; line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
  }
}

// A sorted array of records (level 0) or of nodes one level down, for the keys in [low, high).
//
// The fences never change: a split or merge builds new nodes and marks the old ones obsolete. So a
// node that is not obsolete is the right one for all its keys, whatever has happened above it, and
// a child's own low fence serves as its separator.
//
// Each slot carries the four key bytes that follow the fences' common prefix, so a search rarely
// leaves the node.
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
        prefix_bytes_(std::ranges::mismatch(low, high).in1 - low.begin()),
        low_(std::move(low)),
        high_(std::move(high)) {}

  int level() const { return level_; }
  const std::string& low() const { return low_; }
  const std::string& high() const { return high_; }  // Empty if open.
  bool Covers(std::string_view key) const { return low_ <= key && (high_.empty() || key < high_); }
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
    SetSlot(i, HeadOf(KeyOf(added)), added);
    count_.store(old_count + 1, std::memory_order_release);
  }

  void EraseAt(int i) {
    const int new_count = count() - 1;
    for (int j = i; j < new_count; ++j) CopySlot(j + 1, j);
    count_.store(new_count, std::memory_order_release);
  }

  // The replacement has the same low fence.
  void ReplaceChild(int i, IndexNode* node) { entries_[i].store(node, std::memory_order_release); }

  // The replacement has the same key.
  void ReplaceRecord(int i, Record* record) {
    entries_[i].store(record, std::memory_order_release);
  }

  // Fills a new node with entries [from, to) of a latched one.
  void Append(const IndexNode& source, int from, int to) {
    const bool same_heads = source.prefix_bytes_ == prefix_bytes_;
    int filled = count();
    for (int i = from; i < to; ++i) {
      SetSlot(filled++, same_heads ? source.head(i) : HeadOf(source.key(i)), source.entry(i));
    }
    count_.store(filled, std::memory_order_release);
  }

 private:
  using Head = std::uint32_t;

  static constexpr std::uint64_t kLatched = 1;
  static constexpr std::uint64_t kObsolete = 2;
  static constexpr std::uint64_t kStep = 4;

  // Acquiring keeps these ahead of the reader's second look at the version.
  Head head(int i) const { return heads_[i].load(std::memory_order_acquire); }
  void* entry(int i) const { return entries_[i].load(std::memory_order_acquire); }

  void SetSlot(int i, Head new_head, void* new_entry) {
    heads_[i].store(new_head, std::memory_order_release);
    entries_[i].store(new_entry, std::memory_order_release);
  }
  void CopySlot(int from, int to) { SetSlot(to, head(from), entry(from)); }

  std::string_view KeyOf(const void* any) const {
    if (level_ == 0) return static_cast<const Record*>(any)->key();
    return static_cast<const IndexNode*>(any)->low_;
  }

  Head HeadOf(std::string_view key) const {
    key.remove_prefix(prefix_bytes_);
    Head bytes = 0;
    if (key.size() >= sizeof bytes) {
      std::memcpy(&bytes, key.data(), sizeof bytes);
      return __builtin_bswap32(bytes);
    }
    for (std::size_t i = 0; i < key.size(); ++i) {
      bytes |= Head{static_cast<unsigned char>(key[i])} << (24 - 8 * i);
    }
    return bytes;
  }

  // Among the first `slots`. It has no branch that depends on the data, and so none to mispredict.
  template <bool kIncludeEqual>
  int CountHeads(Head sought, int slots) const {
    const auto counts = [&](int i) { return kIncludeEqual ? head(i) <= sought : head(i) < sought; };
    if (slots == 0) return 0;
    int first = 0;
    for (; slots > 1; slots -= slots / 2) first += (slots / 2) * int{counts(first + slots / 2 - 1)};
    return first + int{counts(first)};
  }

  template <bool kIncludeEqual>
  int Search(std::string_view sought) const {
    const Head sought_head = HeadOf(sought);
    const int slots = count();
    int first = CountHeads<false>(sought_head, slots);
    if (first == slots || head(first) != sought_head) return first;

    const bool one_tie = first + 1 == slots || head(first + 1) != sought_head;
    for (int last = one_tie ? first + 1 : CountHeads<true>(sought_head, slots); first < last;) {
      const int middle = (first + last) / 2;
      const int order = key(middle).compare(sought);
      if (order == 0) return kIncludeEqual ? middle + 1 : middle;
      first = order < 0 ? middle + 1 : first;
      last = order < 0 ? last : middle;
    }
    return first;
  }

  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<int> count_ = 0;
  const int level_;
  const std::size_t prefix_bytes_;
  const std::string low_;
  const std::string high_;
  std::array<std::atomic<Head>, kCapacity> heads_{};
  std::array<std::atomic<void*>, kCapacity> entries_{};
};

static_assert(sizeof(IndexNode) <= 1024);

}  // namespace baton
