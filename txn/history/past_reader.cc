#include "txn/history/past_reader.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "txn/commit/commit_record.h"

namespace baton {
namespace {

Result<std::optional<Entry>> CopyOfRow(const Result<std::optional<Row>>& row) {
  BATON_TRY(row);
  if (!*row) return std::nullopt;
  return Entry{std::string(*(*row)->value), (*row)->commit, {(*row)->expires_at}, (*row)->metadata};
}

}  // namespace

Status BelowFloor(Position version, Position floor) {
  return Error(Code::kHistoryGone, "version {} is no longer kept; history starts at {}", version,
               floor);
}

KeyEvent EventOf(const Row& change) {
  using enum KeyEvent::Kind;
  return {change.value     ? kPut
          : change.expired ? kExpire
                           : kDelete,
          std::string(change.key),
          std::string(change.value.value_or("")),
          change.commit,
          change.expires_at,
          change.metadata,
          change.time,
          std::string(change.writer)};
}

Result<bool> PastReader::Extend(RecentChanges& recent) {
  if (!cursor_ || cursor_->position() != recent.end()) cursor_.emplace(env_.log, recent.end());
  const std::uint64_t bytes_max = env_.limits->run_bytes();
  bool fits = true;
  const Status read = cursor_->Advance([&](std::string_view record, Position commit) {
    fits = fits && recent.footprint_bytes() + record.size() <= bytes_max;
    if (!fits) return Status();
    BATON_TRY(CommitReader(record).Check());  // First, so that no commit is added in part.
    for (CommitReader reader(record); const std::optional<Mutation> mutation = reader.Next();) {
      if (mutation->space == KeySpace::kUser) recent.Add(reader.ChangeOf(*mutation, commit));
    }
    recent.ExtendTo(commit);
    return Status();
  });
  BATON_TRY(read);
  if (fits) recent.ExtendTo(cursor_->position());
  return fits;
}

Result<PastReader::View> PastReader::ViewWhere(
    const std::function<Result<bool>(const View&)>& is_enough) {
  while (true) {
    {
      Result<View> view = env_.store.Look();
      BATON_TRY(view);
      for (bool has_room = true;;) {
        const Result<bool> enough = is_enough(*view);
        BATON_TRY(enough);
        if (*enough) return view;
        if (!has_room) break;
        const Result<bool> extended = Extend(view->recent());
        BATON_TRY(extended);
        has_room = *extended;
      }
    }
    if (const Status moved = env_.checkpoint(); !moved.ok()) {
      return Error(Code::kUnavailable, "this part of the past needs a checkpoint, which failed: {}",
                   moved.message());
    }
  }
}

Result<PastReader::View> PastReader::ViewOf(Position at) {
  return ViewWhere([at](const View& view) -> Result<bool> {
    if (at < view.floor()) return BelowFloor(at, view.floor());
    return at <= view.recent().end();
  });
}

Result<Position> PastReader::PositionAt(UnixMillis time, Position newest) {
  Position position = 0;
  const auto find = [&](const View& view) -> Result<bool> {
    if (time < view.floor_time()) {
      return Error(Code::kHistoryGone,
                   "that time is no longer kept; history starts {}ms later, at version {}",
                   view.floor_time() - time, view.floor());
    }
    const Result<std::optional<Position>> last = view.LastBefore(time);
    BATON_TRY(last);
    // A checkpoint may have taken the floor past `newest`, and `time` is not before the floor's.
    position = std::max(view.floor(), std::min(last->value_or(newest), newest));
    return last->has_value() || newest <= view.recent().end();
  };
  BATON_TRY(ViewWhere(find));
  return position;
}

Result<std::optional<Entry>> PastReader::Get(std::string_view key, Position at) {
  const Result<View> view = ViewOf(at);
  BATON_TRY(view);
  return CopyOfRow(view->Get(key, at));
}

Result<bool> PastReader::Walk(KeyRange& rest, bool reverse, Position at,
                              const std::function<bool(const Row&)>& visit) {
  const Result<View> view = ViewOf(at);
  BATON_TRY(view);
  return view->Walk(rest, reverse, at, visit);
}

Result<std::optional<KeyEvent>> PastReader::LastChange(std::string_view key, Position at) {
  const Result<View> view =
      ViewWhere([at](const View& candidate) { return at <= candidate.recent().end(); });
  BATON_TRY(view);
  const Result<std::optional<Row>> change = view->LastChange(key, at);
  BATON_TRY(change);
  if (!*change) return std::nullopt;
  KeyEvent event = EventOf(**change);
  Result<std::optional<Entry>> previous = CopyOfRow(view->Get(key, event.version - 1));
  BATON_TRY(previous);
  event.previous = *std::move(previous);
  return event;
}

Result<std::optional<Position>> PastReader::VisitCommits(const KeyRange& range, Position after,
                                                         const HistoryFile::CommitVisitor& visit) {
  const View view = env_.store.LookAtFiles();
  HistoryFile* const file = view.FileAfter(after);
  if (file == nullptr) return std::nullopt;
  const Result<bool> may_change = file->MayChange(range, after);
  BATON_TRY(may_change);
  if (!*may_change) return file->summary().to;
  const Result<Position> through = file->VisitCommits(after, visit);
  BATON_TRY(through);
  return *through;
}

}  // namespace baton
