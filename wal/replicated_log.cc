#include "wal/replicated_log.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "wal/flush_reader.h"

namespace baton::wal {
namespace {

// An entry ends with the record that takes it past this. Checkpoints and messages take entries
// whole, and this keeps them near their own sizes.
constexpr std::uint64_t kEntryBytes = 512 * kKiB;

}  // namespace

ReplicatedLog::ReplicatedLog(Log& log, EntryIndex index, EntrySummary checkpoint)
    : log_(log),
      writer_(*log.writer_),
      checkpoint_(std::move(checkpoint)),
      taken_(log.synced()),
      index_(std::move(index)) {}

void ReplicatedLog::Open() {
  const Position tail = log_.inserter_.tail();
  taken_.store(tail);
  log_.credited_end_.store(tail);
}

Position ReplicatedLog::Close() {
  return log_.credited_end_.fetch_or(Log::kClosed) & ~Log::kClosed;
}

std::string ReplicatedLog::TakeRecords() {
  Inserter& inserter = log_.inserter_;
  const Position from = taken();
  const bool is_closed = (log_.credited_end_.load() & Log::kClosed) != 0;
  Position to = is_closed ? inserter.Visible() : log_.flush_target_.load();
  if (to <= from) return {};
  if (to - from > kEntryBytes) {
    for (to = from; to - from < kEntryBytes;) {
      RecordHeader header = 0;
      inserter.CopyOut(to, sizeof header, reinterpret_cast<char*>(&header));
      to += sizeof header + (header & ~kSkipFlag);
    }
  }
  std::string records(to - from, '\0');
  inserter.CopyOut(from, records.size(), records.data());
  inserter.Discard(to);
  taken_.store(to);
  return records;
}

bool ReplicatedLog::TryAppendFence() {
  if (!log_.TryGrantCredit(0, Log::Priority::kEssential)) return false;
  {
    Inserter::Slot slot = log_.inserter_.Claim();
    slot.Reserve(0);
    slot.Write({});
  }
  log_.RequestFlush();
  return true;
}

void ReplicatedLog::AwaitWork(std::chrono::milliseconds timeout,
                              const std::function<bool()>& has_work) {
  log_.AwaitWork(timeout, has_work);
}

// A leader's records have taken credit, which leaves them more room than this.
bool ReplicatedLog::MakeRoom(std::uint64_t bytes) {
  const std::uint64_t wanted =
      bytes + bytes / (kSegmentBytesMin / kBlockBytes) + log_.options_.segment_bytes / 4;
  const std::uint64_t needed = wanted - std::min(wanted, writer_.segment_limit() - writer_.end());
  if (needed <= writer_.segments().spare_bytes()) return true;
  writer_.segments().Demand(needed);
  return false;
}

Status ReplicatedLog::Write(LogIndex previous, std::vector<LogEntry> entries, LogIndex commit) {
  if (log_.lost()) return log_.refusal();
  std::unique_lock lock(mutex_);
  const EntryBatch batch{index_.last(), index_.IdOf(previous), index_.EndOf(previous), commit,
                         std::move(entries)};
  const Position kept_until = index_.NeededUntil(previous);
  lock.unlock();

  const bool ends_empty = !batch.entries.empty() && batch.entries.back().length() == 0;
  const Position needed_until =
      batch.entries.empty() ? kept_until : batch.end() + (ends_empty ? 1 : 0);
  if (log_.TakeRequestToLeave()) writer_.LeaveSegment();
  const Writer::Entries flush{batch.Encode(), batch.start, batch.end(), needed_until};
  Place place;
  BATON_TRY(log_.WriteToFiles([&](const Writer::AwaitRoom& await_room) {
    return writer_.FlushEntries(flush, place, await_room);
  }));
  if (log_.lost()) return log_.refusal();
  log_.syncs_.fetch_add(1, std::memory_order_relaxed);
  // Superseded entries may have reached positions that the live ones will not for a long time.
  if (batch.previous != batch.before) writer_.segments().NeedNoneBeyond(needed_until);

  lock.lock();
  index_.Add(batch, place);
  index_.DropThrough(writer_.segments().earliest());
  lock.unlock();
  log_.Throttle(flush.bytes.size());
  return {};
}

void ReplicatedLog::TakeLive(EntryBatch batch, Place place, LogIndex first, LogIndex last,
                             std::vector<LogEntry>& entries) const {
  const std::scoped_lock lock(mutex_);
  for (LogIndex next = first + entries.size();
       next > std::max(batch.previous.index, index_.base().index) &&
       next <= std::min({last, batch.previous.index + batch.entries.size(), index_.last().index}) &&
       index_.PlaceOf(next) == place;
       ++next) {
    entries.push_back(std::move(batch.entries[next - batch.previous.index - 1]));
  }
}

Result<std::vector<LogEntry>> ReplicatedLog::Read(LogIndex first, LogIndex last) const {
  const auto check_kept = [&] {
    return first > base() ? Status() : Error(Code::kHistoryGone, "entry {} has been cut", first);
  };
  BATON_TRY(check_kept());
  Place start;
  {
    const std::scoped_lock lock(mutex_);
    if (first <= index_.base().index || first > index_.last().index) {
      return Error(Code::kHistoryGone, "entry {} is not in the log", first);
    }
    start = index_.PlaceOf(first);
  }

  std::vector<LogEntry> entries;
  FlushReader flushes(writer_, start);
  Status read = flushes.ReadSome([&](const Flush& flush) {
    if (std::optional<EntryBatch> batch = EntryBatch::Decode(flush.bytes)) {
      TakeLive(*std::move(batch), flush.place, first, last, entries);
    }
    return Status();
  });
  if (!entries.empty()) return entries;
  BATON_TRY(check_kept());  // A segment that is recycled under us looks damaged.
  if (read.ok()) read = writer_.location().Damage(start, "synced records are damaged");
  if (read.code() != Code::kOverloaded) {
    writer_.segments().NeverReuseThrough(flushes.place().segment);
  }
  return read;
}

Status ReplicatedLog::Advance(Position& position, const RecordVisitor& visit) const {
  const Position published = log_.synced();
  if (position >= published) return {};
  BATON_TRY(log_.CheckRetained(position));
  std::unique_lock lock(mutex_);
  // The base may be the first to reach beyond, if the log has been cut just now.
  const LogIndex first = std::max(index_.FirstReaching(position + 1), index_.base().index + 1);
  const LogIndex last = index_.FirstReaching(published);
  Position start = index_.EndOf(first - 1);
  lock.unlock();

  const Result<std::vector<LogEntry>> entries = Read(first, last);
  if (!entries.ok() || start > position) {
    BATON_TRY(log_.CheckRetained(position));
    return entries.status();
  }
  for (const LogEntry& entry : *entries) {
    if (entry.kind == LogEntry::Kind::kData) {
      BATON_TRY(VisitRecords(entry.bytes(), start, position, visit));
    }
    position = start += entry.length();
  }
  return {};
}

void ReplicatedLog::Publish(const LogEntry& entry) {
  const Position from = log_.synced();
  const Position to = from + entry.length();
  if (to == from) return;
  if (to > log_.inserter_.tail()) log_.inserter_.Claim().SkipTo(to);
  const bool jumps = entry.kind == LogEntry::Kind::kOpening;
  if (jumps) log_.NoteEndOfRun(static_cast<RunId>(entry.term), from);
  log_.Publish(jumps ? to : from, to, [&](Position at, std::size_t bytes, char* out) {
    entry.bytes().copy(out, bytes, at - from);
  });
}

void ReplicatedLog::SetWaitsFail(bool fail) {
  if (fail) {
    log_.durable_.Close(DurableHorizon::Cause::kDeposed);
    log_.synced_waiters_.Close();
  } else {
    log_.durable_.Reopen();
    log_.synced_waiters_.Reopen();
  }
}

EntryIndex ReplicatedLog::CopyIndex() const {
  const std::scoped_lock lock(mutex_);
  return index_;
}

LogIndex ReplicatedLog::base() const {
  const Position earliest = writer_.segments().earliest();
  const std::scoped_lock lock(mutex_);
  // As DropThrough would make it, which the next write calls.
  LogIndex base = std::min(index_.FirstReaching(earliest), index_.last().index);
  while (base > index_.base().index && index_.NeededUntil(base) > earliest) --base;
  return base;
}

Position ReplicatedLog::EndOf(LogIndex index) const {
  const std::scoped_lock lock(mutex_);
  return index_.EndOf(std::clamp(index, index_.base().index, index_.last().index));
}

Position ReplicatedLog::NeededUntil() const {
  const std::scoped_lock lock(mutex_);
  return index_.NeededUntil(index_.last().index);
}

// Of the entries that end there, only the first is sure to have committed.
EntrySummary ReplicatedLog::SummaryAt(Position position) const {
  EntrySummary summary = checkpoint_;
  const std::scoped_lock lock(mutex_);
  index_.Summarize(index_.FirstReaching(position), summary);
  return summary;
}

EntrySummary ReplicatedLog::SummaryThrough(LogIndex index) const {
  EntrySummary summary = checkpoint_;
  const std::scoped_lock lock(mutex_);
  index_.Summarize(index, summary);
  return summary;
}

}  // namespace baton::wal
