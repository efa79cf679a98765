#include "tests/checker/recorder.h"

#include <chrono>

#include "base/error.h"

namespace baton::history {
namespace {

// A shared counter would do, but would order the threads and so hide races from the sanitizer.
std::int64_t Now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

}  // namespace

void Recorder::Open() {
  history_.push_back({.name = fmt::format("{}.{}", name_, history_.size() + 1), .invoked = Now()});
}

void Recorder::Close(bool committed, Position version) {
  Attempt& attempt = history_.back();
  attempt.returned = Now();
  attempt.committed = committed;
  attempt.version = version;
}

template <typename Request>
auto Recorder::Attempting(Request request) {
  if (in_transaction_) return request();
  Open();
  auto outcome = request();
  Close(outcome.ok());
  return outcome;
}

Status Recorder::Begin(const TransactionOptions& options) {
  Open();
  in_transaction_ = true;
  return driver_.Begin(options);
}

Status Recorder::Commit() {
  const Result<baton::Commit> commit = driver_.Commit();
  Close(commit.ok(), commit.ok() ? commit->version : 0);
  driver_.End();
  in_transaction_ = false;
  return commit.status();
}

void Recorder::RollBack() {
  Close(false);
  driver_.End();
  in_transaction_ = false;
}

Result<std::optional<Entry>> Recorder::Get(const std::string& key, Locking locking) {
  return Attempting([&] {
    Result<std::optional<Entry>> found = driver_.Get(key, locking);
    if (found.ok()) Note(history::Get{key, *found});
    return found;
  });
}

Result<std::vector<Item>> Recorder::Scan(const ScanOptions& options) {
  return Attempting([&] {
    Result<std::vector<Item>> items = driver_.Scan(options);
    if (items.ok()) Note(history::Scan{options, *items});
    return items;
  });
}

Result<std::uint64_t> Recorder::Count(const KeyRange& range) {
  return Attempting([&] {
    Result<std::uint64_t> count = driver_.Count(range);
    if (count.ok()) Note(history::Count{range, *count});
    return count;
  });
}

Status Recorder::ClearKey(const std::string& key) {
  const Result<Tally> tally = Attempting([&] { return driver_.Clear(KeyRange::Only(key)); });
  BATON_TRY(tally);
  Note(history::Count{KeyRange::Only(key), tally->count});
  if (tally->count > 0) Note(Delete{key});
  history_.back().version = tally->version;
  return {};
}

Status Recorder::ClearRange(const KeyRange& range) {
  const Result<std::vector<Item>> items = Scan({.range = range});
  BATON_TRY(items);
  const Result<Tally> tally = driver_.Clear(range);
  BATON_TRY(tally);
  Note(history::Count{range, tally->count});
  for (const Item& item : *items) Note(Delete{item.key});
  return {};
}

void Recorder::NoteWrite(const Operation& write) {
  if (write.if_absent) Note(history::Get{write.key, std::nullopt});
  if (write.kind == Operation::Kind::kPut) Note(Put{write.key, write.value});
  if (write.kind == Operation::Kind::kDelete) Note(Delete{write.key});
  if (write.kind == Operation::Kind::kAdd) Note(Add{write.key, write.delta});
}

void Recorder::NoteResult(const Operation& operation, std::span<const OperationResult> so_far) {
  using enum Operation::Kind;
  const OperationResult& result = so_far.back();
  if (operation.kind == kGet || operation.kind == kAdd) {
    std::optional<Entry> found;
    if (result.value) found = Entry{*result.value, result.version};
    Note(history::Get{operation.key, found});
  } else if (operation.kind == kScan) {
    Note(history::Scan{{operation.range, operation.limit, operation.reverse}, result.items});
  } else if (operation.has_range()) {
    Note(history::Count{operation.range, result.count});
  }
  if (operation.kind != kClear) return;
  for (const Item& item : so_far[so_far.size() - 2].items) Note(Delete{item.key});
}

void Recorder::NoteFailedCondition(const Status& failure) {
  Note(history::Get{failure.details().keys.at(0), failure.details().current});
}

Status Recorder::Write(const Operation& write) {
  Status status = driver_.Write(write);
  if (status.ok()) NoteWrite(write);
  if (status.code() == Code::kConditionFailed) NoteFailedCondition(status);
  return status;
}

Status Recorder::Savepoint(const std::string& name) {
  BATON_TRY(driver_.Savepoint(name));
  Note(history::Savepoint{name});
  return {};
}

Status Recorder::RollBackTo(const std::string& name) {
  BATON_TRY(driver_.RollBackTo(name));
  Note(history::RollBack{name});
  return {};
}

Result<OneShotResult> Recorder::Apply(const OneShot& request) {
  Open();
  Result<OneShotResult> answer = driver_.Apply(request);
  if (!answer.ok()) {
    // A failed condition is a read like any other, and needs its place in the order.
    const bool is_read = answer.status().code() == Code::kConditionFailed;
    Close(is_read);
    if (is_read) NoteFailedCondition(answer.status());
    return answer;
  }

  Close(true, answer->commit.version);
  for (const Condition& condition : request.conditions) {
    const bool exists = (condition.kind == Condition::Kind::kExists) == answer->succeeded;
    if (condition.range && exists) continue;  // That does not tell how many keys it has.
    Note(history::Count{condition.range.value_or(KeyRange::Only(condition.key)), exists ? 1U : 0U});
  }
  const auto& operations = answer->succeeded ? request.operations : request.else_operations;
  BATON_CHECK(answer->results.size() == operations.size());
  for (std::size_t i = 0; i < operations.size(); ++i) {
    NoteWrite(operations[i]);
    NoteResult(operations[i], std::span(answer->results).first(i + 1));
  }
  return answer;
}

}  // namespace baton::history
