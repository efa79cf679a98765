#include "txn/ssi/watched_keys.h"

#include <iterator>
#include <mutex>

namespace baton {

bool WatchedKeys::Contains(std::string_view key) const {
  if (watches_.load() == 0) return false;
  const std::shared_lock lock(mutex_);
  return std::prev(cover_.upper_bound(key))->second > 0;
}

void WatchedKeys::Count(const KeyRange& range, std::ptrdiff_t change) {
  if (range.empty()) return;
  const std::scoped_lock lock(mutex_);
  const auto first = SplitAt(range.start);
  const auto last = range.end.empty() ? cover_.end() : SplitAt(range.end);
  for (auto part = first; part != last; ++part) part->second += change;
  JoinAt(first);
  JoinAt(last);
  watches_ += change;
}

WatchedKeys::Cover::iterator WatchedKeys::SplitAt(const std::string& bound) {
  return cover_.try_emplace(bound, std::prev(cover_.upper_bound(bound))->second).first;
}

void WatchedKeys::JoinAt(Cover::iterator bound) {
  if (bound == cover_.begin() || bound == cover_.end()) return;
  if (std::prev(bound)->second == bound->second) cover_.erase(bound);
}

}  // namespace baton
