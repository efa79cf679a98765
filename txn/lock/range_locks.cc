#include "txn/lock/range_locks.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/checksum.h"

namespace baton {

std::string RangeLocks::GateOf(std::span<const KeyRange> ranges) {
  // Not the bounds themselves, which those who wait may have no right to read.
  std::uint64_t hash = 0;
  for (const auto& [start, end] : ranges) hash = Checksum(end, Checksum(start, hash));
  return fmt::format("the range {:016x}", hash);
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
  const auto* const hold =
      new Hold{++last_serial_, &holder, GateOf(ranges), {ranges.begin(), ranges.end()}};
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
  // A scan may ask for many keys, so each of its own is looked at once.
  Locker::Outside& outside = locker.outside_;
  if (outside.of != hold->serial) outside = {hold->serial, 0};
  for (; outside.held < locker.held().size(); ++outside.held) {
    const Record& held = *locker.held()[outside.held];
    if (held.space() == KeySpace::kUser && HoldOn(*directory, held.key()) == hold) {
      ++hold->intrusions;
      return std::nullopt;
    }
  }
  return hold->gate;
}

std::uint64_t RangeLocks::IntrusionsAt(std::string_view key) const {
  const EpochGuard guard;
  return HoldOn(*directory_.load(), key)->intrusions.load();
}

}  // namespace baton
