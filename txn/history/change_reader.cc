#include "txn/history/change_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace baton {

std::uint64_t ReplyBytesOf(const KeyEvent& event) {
  return kReplyItemOverheadBytes + event.key.size() + event.value.size() + event.writer.size() +
         (event.previous ? kReplyItemOverheadBytes + event.previous->value.size() : 0);
}

bool TryAddToPage(const KeyEvent& event, const Limits& limits, std::uint64_t& bytes) {
  const std::uint64_t with_it = bytes + ReplyBytesOf(event);
  if (bytes > 0 && (bytes >= limits.page_bytes || with_it > 3 * limits.page_bytes)) return false;
  bytes = with_it;
  return true;
}

Status ChangeReader::GatherFromDisk(std::uint64_t bytes_max) {
  constexpr std::uint64_t kReadBytesMax = 8 * kMiB;
  PastReader* const past = history_.reader();
  if (past == nullptr) return history_.env().log.CheckRetained(gathered_);

  Gathering gathering{bytes_max, kReadBytesMax};
  const Result<std::optional<Position>> through = past->VisitCommits(
      filter_.range, gathered_, [&](std::string_view record, Position position, UnixMillis) {
        return Offer(record, position, gathering);
      });
  BATON_TRY(through);
  if (*through) {
    cursor_.reset();
    if (!gathering.full) gathered_ = std::min(**through, filter_.until);
  } else {
    BATON_TRY(GatherFromLog(gathering));
  }
  return gathering.failure;
}

Status ChangeReader::GatherFromLog(Gathering& gathering) {
  const wal::Log& log = history_.env().log;
  if (!cursor_) cursor_.emplace(log, log.BeforeGap(gathered_));
  const wal::Cursor before = *cursor_;
  gathering.unread_bytes = UINT64_MAX;  // The cursor reads only so much.
  Status read = cursor_->Advance([&](std::string_view record, Position position) {
    Offer(record, position, gathering);
    return Status();
  });
  if (gathering.full) {
    cursor_.emplace(before);  // A flush may be far larger than that, and is read again.
  } else {
    gathered_ = std::clamp(cursor_->position(), gathered_, filter_.until);
  }
  if (read.code() != Code::kHistoryGone || log.earliest() <= gathered_) return read;
  // The log has been cut. Unless it is lost, a checkpoint has put those commits into a file.
  cursor_.reset();
  return log.lost() ? read : history_.CheckKept(gathered_);
}

bool ChangeReader::Offer(std::string_view record, Position position, Gathering& gathering) {
  if (position <= gathered_) return true;
  if (!gathering.full && position > filter_.until) gathered_ = filter_.until;
  gathering.full = gathering.full || position > filter_.until || gathering.bytes_left == 0 ||
                   gathering.unread_bytes == 0 || !gathering.failure.ok();
  if (gathering.full) return false;
  gathering.unread_bytes -= std::min(gathering.unread_bytes, record.size());

  CommitReader reader(record);
  const bool is_wanted = !filter_.writer || reader.writer() == *filter_.writer;
  // A commit that is split must have room to get on, and few should be split.
  const std::uint64_t bytes_max =
      std::max(gathering.bytes_left, history_.env().limits->page_bytes * 2);
  std::string matching;
  std::uint64_t taken = 0;
  while (const std::optional<Mutation> mutation = is_wanted ? NextMatch(reader) : std::nullopt) {
    gathering.full = matching.size() >= bytes_max;
    if (gathering.full) break;
    if (++taken <= gathered_of_next_) continue;
    if (matching.empty()) BeginCommitRecord(matching, reader.time(), reader.writer());
    AppendMutation(matching, *mutation);
  }
  gathering.failure = reader.Check();
  gathered_of_next_ = gathering.full ? taken : 0;
  if (!gathering.full) gathered_ = position;
  if (matching.empty()) return true;
  matching.shrink_to_fit();
  constexpr std::size_t kBytesEachCommit = 96;
  gathering.bytes_left -= std::min(gathering.bytes_left, kBytesEachCommit + matching.size());
  backlog_.push_back(
      {position, std::make_shared<const std::string>(std::move(matching)), gathering.full});
  return !gathering.full;
}

void ChangeReader::Gather(std::deque<SharedCommit>& commits, Position through) {
  cursor_.reset();
  backlog_.swap(commits);
  while (!backlog_.empty() && backlog_.front().position <= gathered_) backlog_.pop_front();
  gathered_ = std::max(gathered_, through);
}

std::optional<Mutation> ChangeReader::NextMatch(CommitReader& reader) const {
  while (const std::optional<Mutation> mutation = reader.Next()) {
    if (mutation->space == KeySpace::kUser && filter_.range.Contains(mutation->key)) {
      return mutation;
    }
  }
  return std::nullopt;
}

std::uint64_t ChangeReader::NextPageBytes() const {
  const Limits& limits = *history_.env().limits;
  // Nothing tells how large the previous values are.
  if (filter_.with_previous && has_backlog()) return limits.page_bytes;
  std::uint64_t bytes = 0;
  for (auto next = backlog_.begin(); next != backlog_.end() && bytes < limits.page_bytes; ++next) {
    bytes += kReplyItemOverheadBytes + next->record->size();
  }
  return std::min(bytes, limits.page_bytes + limits.value_bytes);
}

Result<std::vector<KeyEvent>> ChangeReader::TakePage() {
  constexpr std::size_t kEventsExpectedMax = 4096;
  std::vector<KeyEvent> events;
  events.reserve(std::min(backlog_.size(), kEventsExpectedMax));
  std::uint64_t bytes = 0;
  for (; !backlog_.empty(); backlog_.pop_front()) {
    const auto& [position, record, goes_on] = backlog_.front();
    const std::size_t whole = events.size();
    CommitReader reader = std::exchange(split_, {}).value_or(CommitReader(*record));
    for (CommitReader rest = reader; const auto mutation = NextMatch(reader); rest = reader) {
      KeyEvent event = EventOf(reader.ChangeOf(*mutation, position));
      if (filter_.with_previous) {
        Result<std::optional<Entry>> previous = history_.reader()->Get(event.key, position - 1);
        BATON_TRY(previous);
        event.previous = *std::move(previous);
      }
      if (!TryAddToPage(event, *history_.env().limits, bytes)) {
        // A transaction that does not fit starts the next page, unless it started this one.
        if (whole == 0) {
          split_ = rest;
        } else {
          events.resize(whole);
        }
        return events;
      }
      events.push_back(std::move(event));
    }
    if (!goes_on) given_ = position;
  }
  given_ = gathered_;
  return events;
}

}  // namespace baton
