#include "txn/history/history.h"

#include <utility>

#include "base/error.h"
#include "txn/common/entry_view.h"
#include "txn/read/page_builder.h"

namespace baton {

History::History(const Env& env, HistoryStore* store, std::function<Status()> checkpoint)
    : env_(env), store_(store) {
  if (store != nullptr) {
    reader_.emplace(PastReader::Env{*store, env.log, env.limits, std::move(checkpoint)});
  }
}

Status History::CheckKept(Position position) const {
  if (store_ == nullptr) {
    return Error(Code::kHistoryGone, "with durability none there is no history");
  }
  const Position oldest = floor();
  return position < oldest ? BelowFloor(position, oldest) : Status();
}

Status History::CheckVersion(Position version, Position newest) const {
  BATON_TRY(CheckKept(version));
  if (version <= newest) return {};
  return Error(Code::kOutOfRange, "version {} is in the future; the newest is {}", version, newest);
}

UnixMillis History::TimeOf(const When& when) const {
  return when.kind == When::Kind::kTime ? when.time : env_.leadership.Time() - when.ago.count();
}

bool History::IsKnown(const When& when) const {
  if (!env_.leadership.in_cluster()) return true;
  if (when.kind == When::Kind::kVersion) return when.version <= env_.durable.position();
  return TimeOf(when) < env_.leadership.newest_stamp();
}

Task<Status> History::ConfirmKnown(const std::optional<When>& when, Executor& executor) const {
  if (when && IsKnown(*when)) return Status();
  return env_.leadership.Confirm(executor);
}

Result<Position> History::PositionOf(const When& when, Position newest) {
  if (when.kind == When::Kind::kVersion) {
    BATON_TRY(CheckVersion(when.version, newest));
    return when.version;
  }
  BATON_TRY(CheckKept(kNever));
  const UnixMillis time = TimeOf(when);
  if (const UnixMillis now = env_.leadership.Time(); time > now) {
    return Error(Code::kOutOfRange, "that time is {}ms in the future, by the server's clock",
                 time - now);
  }
  return reader_->PositionAt(std::max<UnixMillis>(time, 0), newest);
}

template <typename T, typename Read>
Task<Result<T>> History::ReadAt(When when, Caller caller, Read read) {
  const std::optional<When> needed = when;
  BATON_CO_TRY(co_await ConfirmKnown(needed, *caller.executor));
  const Position newest = env_.durable.position();
  Status entered = co_await AwaitInFiles(newest);
  co_await thread_.Enter();
  if (caller.stop.stop_requested()) entered = Error(Code::kAborted, "the read was cancelled");
  const Result<Position> at = entered.ok() ? PositionOf(when, newest) : Result<Position>(entered);
  std::optional<Result<T>> result;
  if (at.ok()) result.emplace(co_await Task<Result<T>>(read(*at)));
  // Those who came together go back together, so that one wake-up and one reply serve them all.
  co_await thread_.Yield();
  co_await caller.executor->Enter();
  BATON_CO_TRY(at);
  co_return *std::move(result);
}

Task<Result<Position>> History::Resolve(When when, Caller caller) {
  return ReadAt<Position>(when, std::move(caller), [](Position at) { return at; });
}

// A record that is absent or new may have been pruned and made again since, so that proves nothing.
bool History::TryGetUnchanged(std::string_view key, Position at,
                              std::optional<Entry>& found) const {
  const EpochGuard guard;
  const Record* const record = env_.index.Find(key);
  if (record == nullptr) return false;
  const Version& newest = record->newest();
  if (!newest.present() || newest.commit > at) return false;
  found = CopyOf(ViewOf(&newest));
  return true;
}

Task<Result<std::optional<Entry>>> History::Get(std::string key, When when, Caller caller) {
  using Found = std::optional<Entry>;
  BATON_TRY(env_.limits->CheckKey(key));
  if (when.kind == When::Kind::kVersion && IsKnown(when)) {
    BATON_TRY(CheckVersion(when.version, env_.durable.position()));
    if (Found found; TryGetUnchanged(key, when.version, found)) return found;
  }
  const auto get = [this, key = std::move(key)](Position at) -> Result<Found> {
    if (Found found; TryGetUnchanged(key, at, found)) return found;
    Result<Found> found = reader_->Get(key, at);
    if (found.ok() && *found) {
      Entry& entry = **found;
      entry.lifetime.expires_at = env_.clock.ToSteady(entry.lifetime.expires_at);
      entry.metadata = ToSteady(entry.metadata, env_.clock);
    }
    return found;
  };
  return ReadAt<Found>(when, std::move(caller), get);
}

Task<Status> History::Walk(KeyRange range, bool reverse, Position at, std::stop_token stop,
                           std::function<bool(const Row&)> visit) {
  bool wants_more = true;
  const std::function<bool(const Row&)> note = [&](const Row& row) {
    return wants_more = visit(row);
  };
  while (!stop.stop_requested()) {
    const Result<bool> has_more = reader_->Walk(range, reverse, at, note);
    if (!has_more.ok() || !*has_more || !wants_more) co_return has_more.status();
    co_await thread_.Yield();
  }
  co_return Error(Code::kAborted, "the scan was cancelled");
}

Task<Result<Page>> History::FillPage(ScanOptions options, Position at, std::stop_token stop) {
  PageBuilder builder(options, *env_.limits);
  const auto add = [this, &builder](const Row& row) {
    return builder.Add(row.key, {*row.value, row.commit, env_.clock.ToSteady(row.expires_at),
                                 ToSteady(row.metadata, env_.clock)});
  };
  BATON_CO_TRY(co_await Walk(options.range, options.reverse, at, stop, add));
  builder.page.version = at;
  co_return std::move(builder.page);
}

Task<Result<Page>> History::Scan(ScanOptions options, When when, Caller caller) {
  BATON_TRY(env_.limits->CheckRange(options.range));
  if (options.locking != Locking::kNone || options.wait.count() != 0) {
    return Error(Code::kInvalidArgument, "a scan of the past cannot lock or wait");
  }
  const auto fill = [this, options = std::move(options), stop = caller.stop](Position at) {
    return FillPage(options, at, stop);
  };
  return ReadAt<Page>(when, std::move(caller), fill);
}

Task<Result<Tally>> History::CountAt(KeyRange range, Position at, std::stop_token stop) {
  Tally tally{0, at};
  const auto count = [&tally](const Row& /*row*/) {
    ++tally.count;
    return true;
  };
  BATON_CO_TRY(co_await Walk(range, false, at, stop, count));
  co_return tally;
}

Task<Result<Tally>> History::Count(KeyRange range, When when, Caller caller) {
  BATON_TRY(env_.limits->CheckRange(range));
  const auto count = [this, range = std::move(range), stop = caller.stop](Position at) {
    return CountAt(range, at, stop);
  };
  return ReadAt<Tally>(when, std::move(caller), count);
}

}  // namespace baton
