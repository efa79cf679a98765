#include "txn/ssi/read_set.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

namespace baton {
namespace {

std::size_t BytesOf(const KeyRange& range) { return range.start.size() + range.end.size(); }

bool Reaches(const KeyRange& range, std::string_view key) {
  return range.end.empty() || key <= range.end;
}

}  // namespace

std::span<Record* const> ReadSet::Cursor::Next() {
  if (key_ != reads_.keys_.end()) {
    Index::Hint hint = key_->second;
    found_ = index_.Find((key_++)->first, hint);
    return {&found_, found_ == nullptr ? 0U : 1U};
  }
  if (!scan_ || scan_->done()) scan_.emplace(index_, *range_++, false);
  return scan_->Next();
}

const KeyRange* ReadSet::RangeOf(std::string_view key) const {
  const auto after = ranges_.upper_bound(key);
  if (after == ranges_.begin() || !std::prev(after)->EndsAfter(key)) return nullptr;
  return &*std::prev(after);
}

Index::Hint ReadSet::HintFor(std::string_view key) const {
  const auto read = keys_.find(key);
  return read == keys_.end() ? Index::Hint() : read->second;
}

void ReadSet::Add(std::string_view key, const Index::Hint& hint) {
  if (RangeOf(key) != nullptr || !keys_.emplace(key, hint).second) return;
  bytes_ += key.size();
  ++records_;
  CoarsenIfFull();
}

void ReadSet::Add(KeyRange range, std::size_t records) {
  if (range.empty()) return;
  Merge(std::move(range));
  records_ += records;
  CoarsenIfFull();
}

void ReadSet::Remove(std::string_view key) {
  if (RangeOf(key) == nullptr) return;
  const KeyRange whole = ranges_.extract(std::prev(ranges_.upper_bound(key))).value();
  bytes_ -= BytesOf(whole);
  if (whole.start < key) Merge({whole.start, std::string(key)});
  if (KeyRange rest{KeyAfter(key), whole.end}; !rest.empty()) Merge(std::move(rest));
}

void ReadSet::Clear() {
  keys_.clear();
  ranges_.clear();
  bytes_ = records_ = 0;
  coarsened_ = false;
}

void ReadSet::Merge(KeyRange range) {
  auto next = ranges_.upper_bound(range);
  if (next != ranges_.begin() && Reaches(*std::prev(next), range.start)) --next;
  while (next != ranges_.end() && Reaches(range, next->start)) {
    range.start = std::min(range.start, next->start);
    if (!range.end.empty() && next->EndsAfter(range.end)) range.end = next->end;
    bytes_ -= BytesOf(*next);
    next = ranges_.erase(next);
  }
  bytes_ += BytesOf(range);
  ranges_.insert(next, std::move(range));
}

void ReadSet::CoarsenIfFull() {
  const std::size_t entries = keys_.size() + ranges_.size();
  if (entries <= limits_->read_set_entries && bytes_ <= limits_->read_set_bytes) return;
  coarsened_ = true;
  for (const auto& [key, hint] : std::exchange(keys_, {})) Merge(KeyRange::Only(key));
  const std::vector<KeyRange> fine(ranges_.begin(), ranges_.end());

  // Keep the gaps whose two sides have the least in common: those lie between kinds of keys.
  const auto closeness = [&fine](std::size_t i) {
    return std::ranges::mismatch(fine[i - 1].end, fine[i].start).in1 - fine[i - 1].end.begin();
  };
  std::vector<std::size_t> cuts(fine.size() - 1);
  std::iota(cuts.begin(), cuts.end(), 1);
  std::ranges::stable_sort(cuts, {}, closeness);
  cuts.resize(std::min(cuts.size(), entries / 64));
  std::ranges::sort(cuts);
  cuts.push_back(fine.size());

  ranges_.clear();
  bytes_ = 0;
  for (std::size_t first = 0; const std::size_t cut : cuts) {
    Merge({fine[std::exchange(first, cut)].start, fine[cut - 1].end});
  }
}

}  // namespace baton
