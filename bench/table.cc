#include "bench/table.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace baton::bench {
namespace {

constexpr std::uint32_t kBatchRows = 1000;
constexpr std::size_t kBatchesInFlight = 8;  // So that building, applying and syncing overlap.

}  // namespace

const std::string& FillerValue() {
  static const std::string value(100, 'x');
  return value;
}

Task<Status> Table::Fill(Session& session, std::string value) const {
  Status failure;
  std::deque<Task<Status>> in_flight;
  std::uint32_t row = 0;
  do {
    while (failure.ok() && row < rows_ && in_flight.size() < kBatchesInFlight) {
      OneShot batch;
      for (const std::uint32_t end = std::min(rows_, row + kBatchRows); row < end; ++row) {
        batch.operations.push_back(Operation::Put(At(row).str(), value));
      }
      in_flight.push_back(session.Apply(std::move(batch)));
    }
    Task<Status>& oldest = in_flight.front();
    const Status applied = co_await oldest;
    in_flight.pop_front();
    if (failure.ok()) failure = applied;
  } while (!in_flight.empty() || (failure.ok() && row < rows_));
  co_return failure;
}

Task<Status> Table::Provide(Session& session, bool loaded) const {
  if (!loaded) co_return co_await Fill(session, FillerValue());
  const Key last = At(rows_ - 1);
  const Found found = co_await session.Get(last.view());
  BATON_CO_TRY(found);
  if (found->has_value()) co_return Status();
  co_return Error(Code::kInvalidArgument, "no earlier run loaded \"{}\": leave out --loaded",
                  last.view());
}

Task<Result<std::int64_t>> Table::Sum(Session& session) const {
  std::int64_t sum = 0;
  const Visitor add = [&sum](const Item& item) {
    const Result<std::int64_t> counter = ParseInteger(item.value);
    if (counter.ok()) sum += *counter;
    return counter.status();
  };
  BATON_CO_TRY(co_await Walk(session, All(), add));
  co_return sum;
}

Status CheckPresent(std::string_view key, const Found& found) {
  BATON_TRY(found);
  if (found->has_value()) return {};
  return Error(Code::kCorruption, "key \"{}\" was loaded and is gone", key);
}

Result<std::int64_t> CounterIn(std::string_view key, const Found& found) {
  BATON_TRY(CheckPresent(key, found));
  return ParseInteger((*found)->value);
}

Task<Status> Rewrite(Attempt& attempt, Table::Key key) {
  Found found = co_await attempt.Get(key.view(), Locking::kNone);
  BATON_CO_TRY(CheckPresent(key.view(), found));
  std::string& value = (*found)->value;
  if (!value.empty()) value.front() ^= 1;
  co_return co_await attempt.Put(key.view(), value);
}

Task<Status> Walk(Attempt& attempt, KeyRange range, const Visitor& visit) {
  ScanOptions scan{.range = std::move(range)};
  while (true) {
    const Result<Page> page = co_await attempt.ScanPage(scan);
    BATON_CO_TRY(page);
    for (const Item& item : page->items) BATON_CO_TRY(visit(item));
    if (!page->more) co_return Status();
    scan.range.ResumeAfter(page->items.back().key, false);
    scan.continues = true;
  }
}

Task<Status> Walk(Session& session, KeyRange range, const Visitor& visit) {
  const TransactionOptions reader{.read_only = true, .deferrable = true};
  const Body body = [&](Attempt& attempt) { return Walk(attempt, range, visit); };
  // No retries, or `visit` could see an item twice.
  const Outcome outcome = co_await session.Run(reader, body, 0);
  co_return outcome.status;
}

}  // namespace baton::bench
