#include "txn/history/history_listing.h"

#include <utility>

#include "base/error.h"

namespace baton {

Task<Result<std::vector<KeyEvent>>> HistoryListing::Next() {
  if (!started_) {
    BATON_CO_TRY(co_await history_.ConfirmKnown(options_.until, *caller_.executor));
    // It is an error if that is in the future, and only the leader can say so.
    if (options_.after) {
      BATON_CO_TRY(co_await history_.ConfirmKnown(options_.after, *caller_.executor));
    }
  }
  const Position newest = history_.env().durable.position();
  const Status entered = co_await history_.AwaitInFiles(newest);
  co_await history_.thread().Enter();
  Result<std::vector<KeyEvent>> page = entered.ok() ? ReadPage(newest) : entered;
  co_await caller_.executor->Enter();
  co_return page;
}

Result<std::vector<KeyEvent>> HistoryListing::ReadPage(Position newest) {
  if (caller_.stop.stop_requested()) return Error(Code::kAborted, "the history was cancelled");
  if (!std::exchange(started_, true)) BATON_TRY(Start(newest));
  Result<std::vector<KeyEvent>> page = changes_ ? ReadRange() : ReadKey();
  BATON_TRY(page);
  if (page->size() > left_) page->resize(left_);
  left_ -= page->size();
  done_ = done_ || left_ == 0;
  return page;
}

Status HistoryListing::Start(Position newest) {
  const Limits& limits = *history_.env().limits;
  BATON_TRY(options_.key.empty() ? limits.CheckRange(options_.range)
                                 : limits.CheckKey(options_.key));
  if (!options_.key.empty() && options_.range != KeyRange()) {
    return Error(Code::kInvalidArgument, "a history is of a key or of a range, and not both");
  }
  BATON_TRY(history_.CheckKept(kNever));
  const auto position_of = [&](const std::optional<When>& when, Position otherwise) {
    return when ? history_.PositionOf(*when, newest) : otherwise;
  };
  const Result<Position> after = position_of(options_.after, history_.floor());
  BATON_TRY(after);
  const Result<Position> until = position_of(options_.until, newest);
  BATON_TRY(until);
  after_ = *after;
  until_ = std::max(*until, after_);
  if (options_.key.empty()) {
    changes_.emplace(history_, ChangeReader::Filter{options_.range, true, options_.writer, until_},
                     after_);
  }
  return {};
}

Result<std::vector<KeyEvent>> HistoryListing::ReadKey() {
  constexpr int kChangesEachPage = 1024;
  std::vector<KeyEvent> events;
  std::uint64_t bytes = 0;
  for (int i = 0; i < kChangesEachPage && events.size() < left_; ++i) {
    Result<std::optional<KeyEvent>> change = history_.reader()->LastChange(options_.key, until_);
    BATON_TRY(change);
    done_ = !*change || (*change)->version <= after_;
    if (done_) {
      // The floor may have risen meanwhile, and hidden some.
      if (options_.after) BATON_TRY(history_.CheckKept(after_));
      break;
    }
    const bool matches = !options_.writer || (*change)->writer == *options_.writer;
    if (matches && !TryAddToPage(**change, *history_.env().limits, bytes)) break;
    until_ = (*change)->version - 1;
    if (matches) events.push_back(**std::move(change));
  }
  return events;
}

Result<std::vector<KeyEvent>> HistoryListing::ReadRange() {
  if (!changes_->has_backlog() && changes_->gathered() < until_) {
    BATON_TRY(changes_->GatherFromDisk(history_.env().limits->page_bytes));
  }
  Result<std::vector<KeyEvent>> page = changes_->TakePage();
  done_ = changes_->given() >= until_;
  return page;
}

}  // namespace baton
