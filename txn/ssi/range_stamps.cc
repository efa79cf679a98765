#include "txn/ssi/range_stamps.h"

#include <algorithm>

#include "base/atomics.h"

namespace baton {
namespace {

// Longer bounds are widened to this, or a ring of them would be hundreds of megabytes.
constexpr std::size_t kBoundBytesMax = 512;

void AssignWidened(KeyRange& to, const KeyRange& from) {
  to.start.assign(from.start, 0, kBoundBytesMax);
  if (from.end.size() <= kBoundBytesMax) {
    to.end = from.end;
  } else {
    to.end = KeyRange::Prefix(std::string_view(from.end).substr(0, kBoundBytesMax)).end;
  }
}

}  // namespace

void RangeStamps::Post(const KeyRange& range, Position stamp, Reader reader) {
  Ring& ring = rings_.local();
  const std::scoped_lock lock(ring.mutex);
  const Position highest = RaiseTo(ring.highest, stamp);

  // Many readers of one range need only one entry.
  if (ring.posted > 0) {
    Entry& latest = ring.entries[(ring.posted - 1) % ring_size_];
    if (latest.reader == reader && latest.range == range) {
      latest.stamp = std::max(latest.stamp, stamp);
      latest.highest = highest;
      return;
    }
  }
  if (ring.entries.size() < ring_size_) ring.entries.emplace_back();
  Entry& entry = ring.entries[ring.posted++ % ring_size_];
  ring.floor = std::max(ring.floor, entry.stamp);
  AssignWidened(entry.range, range);
  entry.stamp = stamp;
  entry.highest = highest;
  entry.reader = reader;
}

std::optional<RangeStamps::Hit> RangeStamps::Find(std::span<const std::string_view> keys,
                                                  Position serial, bool heed_fences) const {
  if (keys.empty()) return std::nullopt;
  std::optional<Hit> blurred;
  for (Ring& ring : rings_.all()) {
    if (ring.highest.load() < serial) continue;
    const std::scoped_lock lock(ring.mutex);
    for (std::size_t age = 1; age <= ring.entries.size(); ++age) {
      const Entry& entry = ring.entries[(ring.posted - age) % ring_size_];
      if (entry.highest < serial) break;
      if (entry.reader == Reader::kFence && !heed_fences) continue;
      if (entry.stamp < serial || keys.back() < entry.range.start ||
          !entry.range.EndsAfter(keys.front())) {
        continue;
      }
      const std::string_view key =
          *std::ranges::lower_bound(keys, std::string_view(entry.range.start));
      if (entry.range.EndsAfter(key)) return Hit{key, true};
    }
    if (ring.floor >= serial) blurred = Hit{keys.front(), false};
  }
  return blurred;
}

}  // namespace baton
