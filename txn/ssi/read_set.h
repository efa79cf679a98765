#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "base/recycler.h"
#include "baton/key_range.h"
#include "storage/index/index.h"
#include "txn/common/limits.h"

namespace baton {

// What a transaction has read, as keys and ranges. It has only hints of where the records
// are, so those may come and go.
//
// Past its limits it merges neighbours into wider ranges. That may cost a needless conflict, where
// forgetting a read would cost an anomaly.
//
// Threads: one at a time to change it; any number to read it.
class ReadSet {
 public:
  struct ByStart {
    using is_transparent = void;
    static std::string_view StartOf(const KeyRange& range) { return range.start; }
    static std::string_view StartOf(std::string_view key) { return key; }
    bool operator()(const auto& a, const auto& b) const {
      return CompareKeys(StartOf(a), StartOf(b)) < 0;
    }
  };

  using Keys = RecycledMap<RecycledString, Index::Hint>;
  // Disjoint, and not adjacent.
  using Ranges = std::set<KeyRange, ByStart, RecyclingAllocator<KeyRange>>;

  // Walks the records that exist for the keys and in the ranges, a batch at a time.
  class Cursor {
   public:
    Cursor(const ReadSet& reads, const Index& index)
        : reads_(reads), index_(index), key_(reads.keys_.begin()), range_(reads.ranges_.begin()) {}

    bool done() const {
      return key_ == reads_.keys_.end() && range_ == reads_.ranges_.end() &&
             (!scan_ || scan_->done());
    }

    // As Index::Cursor::Next.
    std::span<Record* const> Next();

   private:
    const ReadSet& reads_;
    const Index& index_;
    Keys::const_iterator key_;
    Ranges::const_iterator range_;
    std::optional<Index::Cursor> scan_;
    Record* found_ = nullptr;
  };

  explicit ReadSet(const Limits& limits) : limits_(&limits) {}

  void Add(std::string_view key, const Index::Hint& hint = {});
  // `records` is how many the scan passed.
  void Add(KeyRange range, std::size_t records);

  // For a key that only coarsening has brought in.
  void Remove(std::string_view key);
  void Clear();

  bool Contains(std::string_view key) const {
    return keys_.contains(key) || RangeOf(key) != nullptr;
  }
  const KeyRange* RangeOf(std::string_view key) const;  // Null if no range has it.
  Index::Hint HintFor(std::string_view key) const;
  bool empty() const { return keys_.empty() && ranges_.empty(); }
  std::size_t footprint_bytes() const { return bytes_ + 112 * (keys_.size() + ranges_.size()); }
  bool coarsened() const { return coarsened_; }
  // Roughly how many records a Cursor will visit, unless coarsened.
  std::size_t records() const { return records_; }

  const Keys& keys() const { return keys_; }
  const Ranges& ranges() const { return ranges_; }

 private:
  void Merge(KeyRange range);
  void CoarsenIfFull();

  const Limits* limits_;
  Keys keys_;
  Ranges ranges_;
  std::size_t bytes_ = 0;
  std::size_t records_ = 0;
  bool coarsened_ = false;
};

}  // namespace baton
