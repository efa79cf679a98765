#include "replication/log_outline.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"

namespace baton::replication {
namespace {

// In a map by where things begin: the one that holds at `index`.
template <typename Map>
auto InForceAt(Map& map, LogIndex index) {
  return std::prev(map.upper_bound(index));
}

}  // namespace

LogOutline::LogOutline(Snapshot snapshot)
    : snapshot_(std::move(snapshot)),
      base_(snapshot_.last.index),
      last_(base_),
      terms_{{base_, snapshot_.last.term}},
      memberships_{{snapshot_.membership_index, snapshot_.membership}} {}

Status LogOutline::Append(LogIndex index, const LogEntry& entry) {
  const bool brings_members = entry.kind == LogEntry::Kind::kMembership;
  if (index <= snapshot_.last.index || index > last_ + 1 ||
      entry.term < std::max<Term>(IdOf(index - 1)->term, 1) || (index == 1 && !brings_members)) {
    return Error(Code::kCorruption, "entry {} of term {} does not follow the log before it", index,
                 entry.term);
  }
  Result<Membership> membership = brings_members ? Membership::Decode(entry.bytes()) : Membership();
  if (!membership.ok()) {
    return Error(Code::kCorruption, "entry {}: {}", index, membership.status().message());
  }

  terms_.erase(terms_.lower_bound(index), terms_.end());
  memberships_.erase(memberships_.lower_bound(index), memberships_.end());
  if (terms_.rbegin()->second != entry.term) terms_.emplace(index, entry.term);
  if (brings_members) memberships_.emplace(index, *std::move(membership));
  last_ = index;
  return {};
}

void LogOutline::Compact(LogIndex through, LogIndex keep_after) {
  snapshot_ = SnapshotAt(through);
  base_ = std::clamp(keep_after, base_, through);
  terms_.erase(terms_.begin(), InForceAt(terms_, base_));
  memberships_.erase(memberships_.begin(), InForceAt(memberships_, through));
}

std::optional<EntryId> LogOutline::IdOf(LogIndex index) const {
  if (index < base_ || index > last_) return std::nullopt;
  return EntryId{index, InForceAt(terms_, index)->second};
}

LogIndex LogOutline::BeforeTermOf(LogIndex index) const {
  return std::max(InForceAt(terms_, index)->first, base_ + 1) - 1;
}

Snapshot LogOutline::SnapshotAt(LogIndex index) const {
  BATON_CHECK(index >= snapshot_.last.index && index <= last_);
  const auto& [since, membership] = *InForceAt(memberships_, index);
  return {*IdOf(index), membership, since};
}

}  // namespace baton::replication
