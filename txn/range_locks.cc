#include "txn/range_locks.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/quote.h"

namespace baton {

std::string RangeLocks::GateOf(std::span<const KeyRange> ranges) {
  const auto& [start, end] = KeyRange{ranges.front().start, ranges.back().end};
  return fmt::format("the keys from {} to {}", start.empty() ? "the first" : QuoteBriefly(start),
                     end.empty() ? "the last" : QuoteBriefly(end));
}

const RangeLocks::Entry* RangeLocks::Seek(const Directory& directory, std::string_view key) {
  const auto entry = std::ranges::partition_point(
      directory, [key](const Entry& one) { return !one.range->EndsAfter(key); });
  return entry == directory.end() ? nullptr : &*entry;
}

const RangeLocks::Hold* RangeLocks::HoldOn(const Directory& directory, std::string_view key) {
  const Entry* const entry = Seek(directory, key);
  return entry != nullptr && entry->range->start <= key ? entry->hold : nullptr;
}

void RangeLocks::Publish(Directory directory) {
  const Directory* const next = directory.empty() ? nullptr : new Directory(std::move(directory));
  if (const Directory* const old = directory_.exchange(next)) reclaimer_.Retire(old);
}

std::optional<std::string> RangeLocks::TryAdd(const Locker& holder,
                                              std::span<const KeyRange> ranges) {
  const std::scoped_lock lock(mutex_);
  Directory directory = active() ? *directory_.load() : Directory();
  for (const KeyRange& range : ranges) {
    const Entry* const other = Seek(directory, range.start);
    if (other != nullptr && range.EndsAfter(other->range->start)) return other->hold->gate;
  }
  const auto* const hold = new Hold{&holder, GateOf(ranges), {ranges.begin(), ranges.end()}};
  for (const KeyRange& range : hold->ranges) directory.push_back({&range, hold});
  std::ranges::inplace_merge(
      directory, directory.end() - std::ssize(ranges), {},
      [](const Entry& entry) -> std::string_view { return entry.range->start; });
  Publish(std::move(directory));
  return std::nullopt;
}

std::vector<KeyRange> RangeLocks::Remove(const Locker& holder, std::string_view gate) {
  const std::scoped_lock lock(mutex_);
  if (!active()) return {};
  const auto is_own = [&](const Entry& entry) {
    return entry.hold->holder == &holder && entry.hold->gate == gate;
  };
  const auto own = std::ranges::find_if(*directory_.load(), is_own);
  if (own == directory_.load()->end()) return {};
  Directory directory = *directory_.load();
  const Hold* const hold = own->hold;
  std::vector<KeyRange> ranges = hold->ranges;
  std::erase_if(directory, is_own);
  Publish(std::move(directory));
  reclaimer_.Retire(hold);
  return ranges;
}

std::optional<std::string> RangeLocks::GateBefore(const Locker& locker,
                                                  std::string_view key) const {
  const EpochGuard guard;
  const Directory* const directory = directory_.load();
  const Hold* const hold = directory == nullptr ? nullptr : HoldOn(*directory, key);
  if (hold == nullptr || hold->holder == &locker) return std::nullopt;
  const bool inside =
      std::any_of(locker.held().rbegin(), locker.held().rend(), [&](const Record* held) {
        return held->space() == Space::kUser && HoldOn(*directory, held->key()) == hold;
      });
  if (inside) return std::nullopt;
  return hold->gate;
}

}  // namespace baton
