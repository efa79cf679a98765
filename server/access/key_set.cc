#include "server/access/key_set.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace baton::server {

KeySet::KeySet(std::vector<std::string> prefixes) {
  std::ranges::sort(prefixes);
  for (const std::string& prefix : prefixes) {
    // Two prefixes are disjoint, or else the shorter, which sorts first, has the other.
    if (!ranges_.empty() && ranges_.back().EndsAfter(prefix)) continue;
    KeyRange range = KeyRange::Prefix(prefix);
    if (!ranges_.empty() && ranges_.back().end == prefix) {
      ranges_.back().end = std::move(range.end);
    } else {
      ranges_.push_back(std::move(range));
    }
  }
}

const KeyRange* KeySet::RangeWith(std::string_view key) const {
  const auto after = std::ranges::upper_bound(
      ranges_, key, {}, [](const KeyRange& range) { return std::string_view(range.start); });
  if (after == ranges_.begin() || !std::prev(after)->EndsAfter(key)) return nullptr;
  return &*std::prev(after);
}

bool KeySet::ContainsAll(const std::set<std::string, std::less<>>& keys) const {
  for (auto key = keys.begin(); key != keys.end();) {
    const KeyRange* const range = RangeWith(*key);
    if (range == nullptr) return false;
    key = range->end.empty() ? keys.end() : keys.lower_bound(range->end);
  }
  return true;
}

bool KeySet::Covers(const KeyRange& range) const {
  if (range.empty()) return true;
  const KeyRange* const ours = RangeWith(range.start);
  return ours != nullptr && ours->Intersect(range) == range;
}

}  // namespace baton::server
