#include "tests/replication/simulated_disk.h"

namespace baton::replication {
namespace {

void Supersede(std::map<LogIndex, LogEntry>& log, const LogWrite& write, std::size_t count) {
  if (count > 0) log.erase(log.lower_bound(write.first), log.end());
  for (std::size_t i = 0; i < count; ++i) log.emplace(write.first + i, write.entries[i]);
}

}  // namespace

void SimulatedDisk::Append(LogWrite write) {
  Supersede(written_, write, write.entries.size());
  pending_.push_back({now_, std::move(write)});
}

std::vector<LogEntry> SimulatedDisk::Read(LogIndex first, LogIndex last, std::uint64_t bytes_max) {
  std::vector<LogEntry> entries;
  if (dice_.Percent(read_miss_percent)) {
    missed_read_ = true;
    return entries;
  }
  for (std::uint64_t bytes = 0; first <= last && bytes < bytes_max; ++first) {
    bytes += entries.emplace_back(EntryAt(first)).bytes().size();
    if (dice_.Percent(read_miss_percent)) break;
  }
  return entries;
}

template <typename Change>
Status SimulatedDisk::WriteAndWait(Change change) {
  const bool fails = std::exchange(fails_next_blocking_write, false);
  if (!fails || dice_.OneIn(2)) change();
  return fails ? Status(Code::kIoError, "the disk has failed") : Status();
}

Status SimulatedDisk::SaveVote(const Vote& vote) {
  return WriteAndWait([&] { stored_.vote = vote; });
}

Status SimulatedDisk::Install(const Snapshot& snapshot) {
  return WriteAndWait([&] {
    stored_.log = LogOutline(snapshot);
    digest_ = staged_digest_;
    synced_.clear();
    written_.clear();
    pending_.clear();
  });
}

void SimulatedDisk::MakeDurable(const LogWrite& write, std::size_t count) {
  Supersede(synced_, write, count);
  for (std::size_t i = 0; i < count; ++i) {
    EXPECT_OK(stored_.log.Append(write.first + i, write.entries[i]));
  }
}

std::optional<std::uint64_t> SimulatedDisk::Sync() {
  std::optional<std::uint64_t> last;
  while (now_ >= stalled_until && !pending_.empty() &&
         pending_.front().started_at + sync_time <= now_) {
    const LogWrite& write = pending_.front().write;
    MakeDurable(write, write.entries.size());
    last = write.number;
    pending_.pop_front();
    if (syncs_one_at_a_time) break;
  }
  return last;
}

void SimulatedDisk::CutPower() {
  for (const auto& [started_at, write] : pending_) {
    if (!keeps_unsynced) break;
    const bool is_whole = dice_.OneIn(2);
    MakeDurable(write, is_whole ? write.entries.size() : dice_.Below(std::ssize(write.entries)));
    if (!is_whole) break;
  }
  pending_.clear();
  written_ = synced_;
}

void SimulatedDisk::Found(const Membership& membership) {
  MakeDurable({.first = 1, .entries = {membership.ToEntry(1)}}, 1);
  written_ = synced_;
}

void SimulatedDisk::Checkpoint(LogIndex through, LogIndex keep_after, std::uint64_t digest) {
  stored_.log.Compact(through, keep_after);
  digest_ = digest;
  for (Entries* const log : {&synced_, &written_}) {
    log->erase(log->begin(), log->upper_bound(stored_.log.base().index));
  }
}

bool SimulatedDisk::HasSynced(EntryId id) const {
  return id.index < stored_.log.base().index || stored_.log.IdOf(id.index) == id;
}

}  // namespace baton::replication
