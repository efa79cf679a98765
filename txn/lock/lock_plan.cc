#include "txn/lock/lock_plan.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace baton {
namespace {

constexpr std::size_t kRetryKeysMax = 1024;
constexpr int kLossesBeforeLockingAll = 3;

// A read set merges what is added to it, and widens it until it fits these.
constexpr Limits kTokenRoom{.read_set_entries = RetryToken::kRangesMax,
                            .read_set_bytes = RetryToken::kRangeBytesMax};

}  // namespace

LockPlan::LockPlan(std::vector<std::string> keys, RetryToken token)
    : keys_(std::move(keys)), ranges_(std::move(token.ranges)), losses_(token.losses) {
  keys_.insert(keys_.end(), std::move_iterator(token.keys.begin()),
               std::move_iterator(token.keys.end()));
  for (const std::string& key : keys_) footprint_bytes_ += sizeof(std::string) + key.size();
  // These are kept here, and in the lock table.
  for (const auto& [start, end] : ranges_) {
    footprint_bytes_ += 2 * (sizeof(KeyRange) + start.size() + end.size());
  }
}

void LockPlan::Clear() {
  if (footprint_bytes_ == 0) return;
  keys_ = std::vector<std::string>();
  ranges_ = std::vector<KeyRange>();
  footprint_bytes_ = 0;
}

bool LockPlan::Overlaps(const KeyRange& range) const {
  return std::ranges::any_of(
      ranges_, [&range](const KeyRange& held) { return !held.Intersect(range).empty(); });
}

RetryToken LockPlan::After(const Status& cause, const Loser& loser) const {
  const auto& [locker, reads, writes, skipped_locks] = loser;
  RetryToken token{.born = locker.born(),
                   .keys = cause.details().keys,
                   .losses = static_cast<std::uint8_t>(std::min(losses_ + 1, UINT8_MAX))};
  // The rest of a deadlock's keys are other people's business.
  if (cause.code() == Code::kDeadlock && token.keys.size() > 1) token.keys.resize(1);

  ReadSet wanted(kTokenRoom);
  for (const KeyRange& range : ranges_) wanted.Add(range, 0);
  if (cause.code() == Code::kConflict && !token.keys.empty()) {
    // The next insert into a range is of another key, so it is no use locking the last.
    const std::string& changed = token.keys.front();
    const KeyRange* const range = reads.RangeOf(changed);
    if (range != nullptr && writes.Find(changed) == nullptr) wanted.Add(*range, 0);
  }
  if (token.losses >= kLossesBeforeLockingAll) {
    for (const KeyRange& range : reads.ranges()) wanted.Add(range, 0);
    for (const auto& [key, hint] : reads.keys()) {
      if (!skipped_locks || writes.Find(key) == nullptr) wanted.Add(key);
    }
  }
  token.ranges.assign(wanted.ranges().begin(), wanted.ranges().end());
  for (const auto& [key, hint] : wanted.keys()) token.keys.emplace_back(key);
  token.keys.insert(token.keys.end(), keys_.begin(), keys_.end());
  // A worker's job will be someone else's by then, and there is no sense in queueing for it.
  if (skipped_locks) return token;

  token.keys.reserve(std::min(token.keys.size() + writes.size(), kRetryKeysMax));
  const auto has_room = [&token] { return token.keys.size() < kRetryKeysMax; };
  for (const Record* const record : locker.held()) {
    // A written key is locked for the commit alone, unless it was read too.
    if (has_room() && record->space() == KeySpace::kUser && writes.Find(record->key()) == nullptr) {
      token.keys.emplace_back(record->key());
    }
  }
  for (const auto& [key, buffered] : writes.entries()) {
    if (has_room() && reads.Contains(key)) token.keys.emplace_back(key);
  }
  return token;
}

}  // namespace baton
