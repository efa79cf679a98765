#include "txn/read/count_cache.h"

#include <utility>

namespace baton {
namespace {

constexpr std::size_t kCountsMax = 256;
// Reading this much of the log takes about as long as counting one key.
constexpr std::uint64_t kLogBytesEachKey = 2;

bool Extends(const KeyRange& outer, const KeyRange& inner) {
  if (outer.end == inner.end) return outer.start <= inner.start;
  return outer.start == inner.start && !inner.end.empty() && outer.EndsAfter(inner.end);
}

}  // namespace

void CountCache::Note(const KeyRange& range, Position version, std::uint64_t keys) {
  if (keys < kKeysMin) return;
  const std::scoped_lock lock(mutex_);
  std::erase_if(counts_,
                [&](const Count& one) { return one.version == version && one.range == range; });
  if (counts_.size() == kCountsMax) counts_.pop_front();
  counts_.push_back({range, version, keys});
}

std::optional<CountCache::Count> CountCache::Nearest(const KeyRange& range,
                                                     Position version) const {
  const std::scoped_lock lock(mutex_);
  const Count* nearest = nullptr;
  std::pair<std::uint64_t, std::uint64_t> least;  // In keys counted. Then the tighter range wins.
  for (const Count& count : counts_) {
    if (count.version > version || !Extends(count.range, range)) continue;
    const std::pair cost(
        (version - count.version) / kLogBytesEachKey + (count.range == range ? 0 : kKeysMin),
        count.keys);
    if (cost.first > count.keys || (nearest != nullptr && cost >= least)) continue;
    nearest = &count;
    least = cost;
  }
  return nearest != nullptr ? std::optional(*nearest) : std::nullopt;
}

}  // namespace baton
