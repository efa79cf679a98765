#include "txn/autocommit.h"

#include <algorithm>
#include <stop_token>
#include <utility>

#include "base/error.h"
#include "txn/database.h"
#include "txn/read_once.h"

namespace baton {
namespace {

TransactionOptions ReadOnly(bool deferrable, bool stale) {
  return {.read_only = true, .deferrable = deferrable, .stale = stale};
}

}  // namespace

Task<Result<Entries>> MGetOnce(Database& database, std::vector<std::string> keys,
                               std::optional<When> at, bool stale, Caller caller) {
  TransactionOptions options = ReadOnly(false, stale);
  options.at = at;
  KeyRange range;
  if (!keys.empty()) {
    const auto [first, last] = std::ranges::minmax_element(keys);
    range = {*first, KeyAfter(*last)};
  }
  const auto read = [&] {
    return ReadOnce<Entries>(database, range, options, *caller.executor, caller.stop,
                             [&keys](Transaction& transaction) { return transaction.MGet(keys); });
  };
  const UnixMillis began = database.clock().SteadyTime();
  Result<Entries> entries = co_await read();
  if (!entries.ok() || at || (stale && database.leadership().in_cluster())) co_return entries;

  // A get commits the expiry. Keys that run out meanwhile were alive when the request came.
  std::vector<std::string_view> overdue;
  for (std::size_t i = 0; const std::optional<Entry>& entry : *entries) {
    if (entry && entry->lifetime && entry->lifetime.expires_at <= began) overdue.push_back(keys[i]);
    ++i;
  }
  if (overdue.empty()) co_return entries;
  entries = Entries();  // Nobody counts their memory while it waits.
  for (const std::string_view key : overdue) {
    BATON_CO_TRY(co_await database.one_shots().Get(key, caller));
  }
  co_return co_await read();
}

Task<Result<Page>> ScanOnce(Database& database, ScanOptions options, Executor& executor,
                            const std::stop_token& stop, RowSink* sink) {
  if (const std::optional<When> at = options.at) {
    return database.history().Scan(std::move(options), *at, {&executor, stop});
  }
  const KeyRange range = options.range;
  const bool stale = options.stale;
  return ReadOnce<Page>(database, range, ReadOnly(false, stale), executor, stop,
                        [options = std::move(options), sink](Transaction& transaction) {
                          if (sink != nullptr) sink->Clear();
                          return transaction.Scan(options, sink);
                        });
}

Task<Result<std::uint64_t>> CountOnce(Database& database, const KeyRange& range, Executor& executor,
                                      const std::stop_token& stop) {
  return ReadOnce<std::uint64_t>(
      database, range, ReadOnly(false, false), executor, stop,
      [range](Transaction& transaction) { return transaction.Count(range); });
}

Task<Result<Tally>> ClearOnce(Database& database, KeyRange range, Caller caller) {
  constexpr int kTriesMax = 32;
  TransactionOptions options;
  for (int tries = 0; tries < kTriesMax; ++tries) {
    Transaction transaction(database, *caller.executor);
    transaction.ActFor(caller);
    transaction.Prepare(caller.deadline);
    const std::stop_callback on_stop(
        caller.stop, [&transaction] { transaction.Cancel("the request was cancelled"); });

    // Locking as it goes, it can lose only to keys that appear behind it, or in a deadlock.
    Status failure = StatusOf(co_await transaction.Begin(options));
    std::uint64_t cleared = 0;
    if (failure.ok()) {
      const Result<std::uint64_t> count = co_await transaction.Clear(range, Locking::kWait);
      failure = count.status();
      if (count.ok()) cleared = *count;
    }
    if (failure.ok()) {
      const Result<Commit> commit = co_await transaction.Commit();
      if (commit.ok()) co_return Tally{cleared, commit->version};
      failure = commit.status();
    }
    if (!IsRetryable(failure.code())) co_return failure;
    if (database.clock().Now() >= caller.deadline) break;
    options.retry_token = failure.details().retry_token;
    co_await caller.executor->Yield();
  }
  co_return Error(Code::kOverloaded,
                  "keys keep appearing in the range while it is cleared; clear it in batches");
}

Task<Result<Page>> PagedScan::Next(RowSink* sink) {
  if (!fenced_) {
    const std::stop_token never;
    Result<Page> page = co_await ScanOnce(database_, options_, executor_, never, sink);
    if (!page.ok() || !page->more) co_return page;
    if (options_.at) {
      options_.at = When::Version(page->version);
      ResumeAfter(*page, nullptr);
      co_return page;
    }
    if (sink != nullptr) sink->Clear();
    fenced_.emplace(database_, executor_).ConfineTo(options_.range);
    BATON_CO_TRY(co_await fenced_->Begin(ReadOnly(true, options_.stale)));
  }
  Result<Page> page = co_await fenced_->Scan(options_, sink);
  if (page.ok() && page->more) ResumeAfter(*page, sink);
  co_return page;
}

void PagedScan::ResumeAfter(const Page& page, const RowSink* sink) {
  options_.range.ResumeAfter(sink ? sink->last_key : page.items.back().key, options_.reverse);
  if (options_.limit != 0) options_.limit -= sink ? sink->rows : page.items.size();
}

}  // namespace baton
