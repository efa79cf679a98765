#include "client/shell/transfer/loader.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace baton::shell {
namespace {

constexpr std::size_t kBatchRows = 1000;
constexpr std::size_t kBatchBytes = kMiB;
constexpr std::size_t kBatchesInFlight = 8;

// PutAll and PutAbsent give the number of rows written.

std::future<Result<std::size_t>> PutAll(client::Client& client, std::vector<Operation> puts,
                                        const client::CallOptions& call) {
  const auto written = std::make_shared<std::promise<Result<std::size_t>>>();
  std::future<Result<std::size_t>> future = written->get_future();
  const auto done = [written, rows = puts.size()](const Result<OneShotResult>& applied) {
    applied.ok() ? written->set_value(rows) : written->set_value(applied.status());
  };
  client.ApplyAsync({.operations = std::move(puts)}, done, call);
  return future;
}

// Moves to `absent` the puts whose keys do not exist.
Status SelectAbsent(client::Client& client, std::span<Operation> puts,
                    std::vector<Operation>& absent, const client::CallOptions& call) {
  OneShot gets;
  for (const Operation& put : puts) gets.operations.push_back(Operation::Get(put.key));
  const Result<OneShotResult> found = client.Apply(std::move(gets), call);
  if (found.status().code() == Code::kTooLarge && puts.size() > 1) {  // The values, for one reply.
    BATON_TRY(SelectAbsent(client, puts.first(puts.size() / 2), absent, call));
    return SelectAbsent(client, puts.subspan(puts.size() / 2), absent, call);
  }
  BATON_TRY(found);
  for (std::size_t i = 0; i < puts.size(); ++i) {
    if (!found->results.at(i).value) absent.push_back(std::move(puts[i]));
  }
  return {};
}

// The conditions decide, so a key that someone creates meanwhile is kept too. Reading only saves a
// trip for each key that exists.
Result<std::size_t> PutAbsent(client::Client& client, std::vector<Operation> puts,
                              const client::CallOptions& call) {
  std::ranges::stable_sort(puts, {}, &Operation::key);
  puts.erase(std::ranges::unique(puts, {}, &Operation::key).begin(), puts.end());
  for (Operation& put : puts) put.if_absent = true;
  while (!puts.empty()) {
    Result<std::size_t> written = PutAll(client, puts, call).get();
    if (written.status().code() != Code::kConditionFailed) return written;
    std::vector<Operation> absent;
    BATON_TRY(SelectAbsent(client, puts, absent, call));
    puts = std::move(absent);
  }
  return 0U;
}

}  // namespace

Status Loader::Add(Row row) {
  // The largest value and a batch's worth beside it would not fit one request.
  if (row.put.value.size() > kBatchBytes) BATON_TRY(Flush());
  if (next_puts_.empty()) next_.line = row.line;
  next_.key_hashes.push_back(std::hash<std::string_view>()(row.put.key));
  next_bytes_ += row.put.key.size() + row.put.value.size();
  next_puts_.push_back(std::move(row.put));
  return next_puts_.size() < kBatchRows && next_bytes_ < kBatchBytes ? Status() : Flush();
}

Status Loader::Flush() {
  if (next_puts_.empty()) return {};
  if (in_flight_.size() == kBatchesInFlight) AwaitOldest();
  for (const std::size_t hash : next_.key_hashes) {
    while (hashes_in_flight_.contains(hash)) AwaitOldest();
  }
  BATON_TRY(failure_);

  hashes_in_flight_.insert(next_.key_hashes.begin(), next_.key_hashes.end());
  std::vector<Operation> puts = std::exchange(next_puts_, {});
  const client::CallOptions call{.stop = stop_};
  // PutAbsent may take several trips, so it gets a thread to wait on.
  next_.written = keep_existing_ ? std::async(std::launch::async, PutAbsent, std::ref(client_),
                                              std::move(puts), call)
                                 : PutAll(client_, std::move(puts), call);
  in_flight_.push_back(std::exchange(next_, {}));
  next_puts_.reserve(kBatchRows);
  next_bytes_ = 0;
  return {};
}

Status Loader::Drain() {
  while (!in_flight_.empty()) AwaitOldest();
  return failure_;
}

std::uint64_t Loader::unfinished_line() const { return failure_.ok() ? next_.line : failed_line_; }

void Loader::AwaitOldest() {
  Batch& batch = in_flight_.front();
  const Result<std::size_t> written = batch.written.get();
  if (written.ok()) {
    totals_.written += *written;
    totals_.kept += batch.key_hashes.size() - *written;
    totals_.batches += *written != 0 ? 1 : 0;
  } else if (failure_.ok()) {
    failure_ = written.status();
    failed_line_ = batch.line;
  }
  for (const std::size_t hash : batch.key_hashes) hashes_in_flight_.erase(hash);
  in_flight_.pop_front();
}

}  // namespace baton::shell
