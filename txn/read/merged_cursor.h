#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <span>
#include <string_view>

#include "baton/key_range.h"
#include "storage/index/index.h"
#include "txn/commit/write_set.h"

namespace baton {

// Walks the keys of a range that have a record, a write of the transaction's own, or both.
//
// Threads:  one at a time.
// Lifetime: the write set must not change while it is in use.
class MergedCursor {
 public:
  MergedCursor(const Index& index, const WriteSet& own, const KeyRange& range, bool reverse)
      : stored_(index, range, reverse),
        reverse_(reverse),
        first_(own.entries().lower_bound(range.start)),
        last_(range.empty()       ? first_
              : range.end.empty() ? own.entries().end()
                                  : own.entries().lower_bound(range.end)) {}

  bool done() const { return stopped_ || (stored_.done() && first_ == last_); }

  // Calls `visit(key, record, write)` for a leaf's worth of keys, under an EpochGuard, and returns
  // how many. Either pointer may be null. If `visit` returns false, the walk is done.
  template <typename Visit>
  std::size_t Step(Visit visit) {
    const EpochGuard guard;
    std::size_t visited = 0;
    const auto offer = [&](std::string_view key, Record* record, const KeyWrite* write) {
      ++visited;
      stopped_ = !visit(key, record, write);
    };
    const auto offer_own = [&] {
      const auto& [key, buffered] = TakeOwn();
      offer(key, nullptr, &buffered.write);
    };

    if (stored_.done()) {
      while (!done() && visited < Index::Cursor::kBatchMax) offer_own();
      return visited;
    }
    const std::span<Record* const> records = stored_.Next();
    for (const Record* const record : records.first(std::min(records.size(), kLookahead))) {
      record->newest().Prefetch();
    }
    for (std::size_t i = 0; i < records.size(); ++i) {
      if (i + kLookahead < records.size()) records[i + kLookahead]->newest().Prefetch();
      Record* const record = records[i];
      const std::string_view key = record->key();
      while (!stopped_ && first_ != last_ && (reverse_ ? NextOwn() > key : NextOwn() < key)) {
        offer_own();
      }
      if (stopped_) break;
      offer(key, record, first_ != last_ && NextOwn() == key ? &TakeOwn().second.write : nullptr);
    }
    return visited;
  }

 private:
  static constexpr std::size_t kLookahead = 8;  // Versions are scattered, so each is a cache miss.

  std::string_view NextOwn() const { return (reverse_ ? std::prev(last_) : first_)->first; }
  const WriteSet::Entries::value_type& TakeOwn() { return reverse_ ? *--last_ : *first_++; }

  Index::Cursor stored_;
  bool reverse_;
  // The own writes still to visit.
  WriteSet::Entries::const_iterator first_;
  WriteSet::Entries::const_iterator last_;
  bool stopped_ = false;
};

}  // namespace baton
