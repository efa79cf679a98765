#include "replication/node_storage.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace baton::replication {
namespace {

constexpr std::uint64_t kFlushBytes = 4 * kMiB;
// What an entry takes beside its payload, in memory and in a flush.
constexpr std::uint64_t kEntryOverheadBytes = 64;

std::uint64_t BytesOf(const LogEntry& entry) { return kEntryOverheadBytes + entry.bytes().size(); }

}  // namespace

Result<Snapshot> SnapshotOf(const wal::EntrySummary& checkpoint) {
  if (checkpoint.last.index == 0) return Snapshot();
  Result<Membership> membership = Membership::Decode(checkpoint.membership);
  if (!membership.ok() || checkpoint.membership_index == 0) {
    return Error(Code::kCorruption, "the tier's list of members is malformed");
  }
  return Snapshot{checkpoint.last, *std::move(membership), checkpoint.membership_index};
}

NodeStorage::NodeStorage(Replica& replica, std::function<void()> before_vote)
    : replica_(replica),
      before_vote_(std::move(before_vote)),
      recent_base_(replica.applied),
      written_(replica.applied + replica.in_doubt.size()) {
  for (LogEntry& entry : std::exchange(replica.in_doubt, {})) Remember(std::move(entry));
}

Result<StoredState> NodeStorage::Load() const {
  const Result<Snapshot> snapshot = SnapshotOf(replica_.log.SummaryThrough(0));
  BATON_TRY(snapshot);
  // The files reach back beyond the checkpoint. Who the members were back then is not known, and
  // does not matter: Compact forgets it.
  const wal::EntryIndex index = replica_.log.CopyIndex();
  const EntryId base = index.base();
  LogOutline log({base, snapshot->membership, std::min(snapshot->membership_index, base.index)});
  for (LogIndex next = base.index + 1; next <= index.last().index; ++next) {
    BATON_TRY(log.Append(next, index.Outline(next)));
  }
  log.Compact(std::max(snapshot->last.index, base.index), base.index);
  const MemberFile::State state = replica_.member_file->state();
  return StoredState{{state.term, state.candidate}, std::move(log)};
}

void NodeStorage::Remember(LogEntry entry) {
  const std::uint64_t bytes_through = BytesThrough(recent_base_ + recent_.size()) + BytesOf(entry);
  recent_.push_back({std::move(entry), bytes_through});
}

std::uint64_t NodeStorage::BytesThrough(LogIndex index) const {
  index = std::min(index, recent_base_ + recent_.size());
  return index <= recent_base_ ? bytes_through_base_
                               : recent_[index - recent_base_ - 1].bytes_through;
}

std::uint64_t NodeStorage::BytesBetween(LogIndex after, LogIndex through) const {
  return BytesThrough(std::max(after, through)) - BytesThrough(after);
}

void NodeStorage::ForgetThrough(LogIndex index) {
  for (; recent_base_ < index; ++recent_base_, recent_.pop_front()) {
    bytes_through_base_ = recent_.front().bytes_through;
  }
}

void NodeStorage::Append(LogWrite write) {
  if (write.first <= recent_base_ + recent_.size()) {
    superseded_ = std::min(superseded_.value_or(write.first), write.first);
    if (write.first <= recent_base_) return;  // That has been applied, so the owner will stop.
    recent_.resize(write.first - recent_base_ - 1);
  }
  for (const LogEntry& entry : write.entries) Remember(entry);
  writes_.push_back(std::move(write));
}

std::vector<LogEntry> NodeStorage::Read(LogIndex first, LogIndex last, std::uint64_t bytes_max) {
  std::vector<LogEntry> entries;
  std::uint64_t bytes = 0;
  const auto wants_more = [&] { return first + entries.size() <= last && bytes < bytes_max; };
  if (first > recent_base_) {
    while (wants_more()) bytes += entries.emplace_back(At(first + entries.size())).bytes().size();
    return entries;
  }

  auto fetched = fetched_.extract(first);
  if (!fetched) {
    wanted_[first] = recent_base_;
    return entries;
  }
  std::vector<LogEntry>& rest = fetched.mapped();
  while (wants_more() && entries.size() < rest.size()) {
    bytes += entries.emplace_back(std::move(rest[entries.size()])).bytes().size();
  }
  rest.erase(rest.begin(), rest.begin() + std::ssize(entries));
  OnFetched(first + entries.size(), std::move(rest));
  return entries;
}

std::optional<NodeStorage::Wanted> NodeStorage::TakeWanted() {
  if (wanted_.empty()) return std::nullopt;
  const auto next = wanted_.extract(wanted_.begin());
  return Wanted{next.key(), next.mapped()};
}

void NodeStorage::OnFetched(LogIndex first, std::vector<LogEntry> entries) {
  if (entries.empty()) return;
  wanted_.erase(first);
  fetched_[first] = std::move(entries);
  // Each follower needs one. The rest are of followers that have gone, or gone on.
  if (fetched_.size() > Membership::kMembersMax) {
    fetched_.erase(fetched_.begin()->first == first ? std::next(fetched_.begin())
                                                    : fetched_.begin());
  }
}

void NodeStorage::ForgetFetched() {
  wanted_.clear();
  fetched_.clear();
}

Status NodeStorage::SaveVote(const Vote& vote) {
  before_vote_();
  return replica_.member_file->SaveVote(vote.term, vote.candidate);
}

Status NodeStorage::Install(const Snapshot& snapshot) {
  BATON_TRY(replica_.directory.Install());
  is_installed_ = true;
  return Error(Code::kAborted, "it has received a snapshot through entry {}", snapshot.last.index);
}

NodeStorage::Flush NodeStorage::Seal(LogIndex commit) const {
  // An entry that a queued write supersedes has not committed, whatever has under its index.
  for (const LogWrite& write : writes_) commit = std::min(commit, write.first - 1);
  return {.previous = written_, .commit = std::min(commit, written_)};
}

NodeStorage::Flush NodeStorage::NextFlush(LogIndex commit) const {
  if (writes_.empty()) return Seal(commit);
  Flush flush{.previous = writes_.front().first - 1};
  auto write = writes_.begin();
  for (; write != writes_.end() && flush.bytes < kFlushBytes &&
         write->first == flush.previous + flush.entries.size() + 1;
       ++write) {
    for (const LogEntry& entry : write->entries) flush.bytes += BytesOf(entry);
    flush.entries.insert(flush.entries.end(), write->entries.begin(), write->entries.end());
    flush.last_write = write->number;
  }
  for (; write != writes_.end(); ++write) commit = std::min(commit, write->first - 1);
  flush.commit = std::min(commit, flush.previous + flush.entries.size());
  return flush;
}

void NodeStorage::OnFlushed(LogIndex last, std::uint64_t last_write) {
  written_ = last;
  while (!writes_.empty() && writes_.front().number <= last_write) writes_.pop_front();
}

}  // namespace baton::replication
