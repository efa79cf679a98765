#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "baton/key_range.h"

namespace baton::server {

// The keys that start with any of some prefixes: what one right of a token covers. Immutable.
class KeySet {
 public:
  KeySet() = default;
  explicit KeySet(std::vector<std::string> prefixes);

  bool empty() const { return ranges_.empty(); }
  bool has_all() const { return !empty() && ranges_.front() == KeyRange(); }
  bool Contains(std::string_view key) const { return RangeWith(key) != nullptr; }
  // It looks at one key for each prefix at most.
  bool ContainsAll(const std::set<std::string, std::less<>>& keys) const;
  bool Covers(const KeyRange& range) const;

  bool operator==(const KeySet&) const = default;

 private:
  const KeyRange* RangeWith(std::string_view key) const;

  std::vector<KeyRange> ranges_;  // Sorted, and neither overlapping nor adjacent.
};

}  // namespace baton::server
