#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "baton/key_range.h"

namespace baton {

// Finds which of many things have a `range` that contains a key: an interval tree, laid over an
// array that is sorted by start. It is built whole, and never changed.
//
// Threads:  any number at once.
// Lifetime: the things outlive its use.
template <typename T>
class RangeIndex {
 public:
  explicit RangeIndex(std::vector<T*> things) : things_(std::move(things)), reach_(things_.size()) {
    const auto start_of = [](const T* one) -> std::string_view { return one->range.start; };
    if (!std::ranges::is_sorted(things_, {}, start_of)) std::ranges::sort(things_, {}, start_of);
    Build(0, things_.size());
  }

  template <typename Visit>
  void ForEachContaining(std::string_view key, const Visit& visit) const {
    Search(0, things_.size(), key, visit);
  }

 private:
  const KeyRange* Build(std::size_t first, std::size_t last) {
    if (first == last) return nullptr;
    const std::size_t middle = (first + last) / 2;
    const KeyRange* furthest = &things_[middle]->range;
    for (const KeyRange* const side : {Build(first, middle), Build(middle + 1, last)}) {
      if (side != nullptr && !furthest->end.empty() && side->EndsAfter(furthest->end)) {
        furthest = side;
      }
    }
    return reach_[middle] = furthest;
  }

  template <typename Visit>
  void Search(std::size_t first, std::size_t last, std::string_view key, const Visit& visit) const {
    while (first < last && things_[first]->range.start <= key) {
      const std::size_t middle = (first + last) / 2;
      if (!reach_[middle]->EndsAfter(key)) return;
      Search(first, middle, key, visit);
      if (things_[middle]->range.Contains(key)) visit(*things_[middle]);
      first = middle + 1;
    }
  }

  std::vector<T*> things_;
  std::vector<const KeyRange*> reach_;  // For each subtree, at its root: the range that ends last.
};

}  // namespace baton
