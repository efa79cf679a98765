#include "txn/commit/one_shot_evaluation.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/write.h"

namespace baton {
namespace {

constexpr std::size_t kSuffixDigits = 20;

Status CheckOperations(const std::vector<Operation>& operations, const Limits& limits,
                       std::uint64_t& bytes) {
  for (std::size_t i = 0; i < operations.size(); ++i) {
    const Operation& operation = operations[i];
    BATON_TRY(limits.CheckOperation(operation));
    bytes += operation.key.size() + operation.value.size();
    if (!operation.suffix_from) continue;
    const std::size_t source = *operation.suffix_from;
    if (source >= i || operations[source].kind != Operation::Kind::kAdd) {
      return Error(Code::kInvalidArgument,
                   "operation {} takes its suffix from operation {}, which is not an earlier add",
                   i, source);
    }
  }
  return {};
}

Result<bool> Holds(const Condition& condition, const std::optional<EntryView>& entry) {
  switch (condition.kind) {
    case Condition::Kind::kExists:
      return entry.has_value();
    case Condition::Kind::kAbsent:
      return !entry.has_value();
    case Condition::Kind::kVersion:
      return (entry ? entry->version : 0) == condition.version;
    case Condition::Kind::kValue:
      return entry && entry->value == condition.value;
    case Condition::Kind::kCounter:
      break;
  }
  const Result<std::int64_t> counter = CounterOf(condition.key, entry);
  BATON_TRY(counter);
  return condition.bounds.Allow(*counter);
}

// Nothing will be written, so a failure shows what is stored rather than what the request had made.
Status WithStoredValue(const Status& failure, const LockedKey& locked) {
  if (failure.code() != Code::kConditionFailed || !locked.written) return failure;
  FailureDetails details = failure.details();
  details.current = CopyOf(ViewOf(&locked.record->newest()));
  return {failure.code(), failure.message(), std::move(details)};
}

Result<LockedKey*> LockSuffixed(std::string key, const std::string& sum, LockedKeys& keys,
                                const LateLock& lock_late, const Limits& limits) {
  if (sum.starts_with('-')) {
    return Error(Code::kOutOfRange, "the sum {} is negative, and cannot end a key", sum);
  }
  key.append(kSuffixDigits - sum.size(), '0').append(sum);
  BATON_TRY(limits.CheckKeyToStore(key));
  Record* const record = lock_late(key);
  if (record == nullptr) return Status(Code::kLockBusy, "");
  LockedKey& locked = keys[record->key()];
  locked.record = record;
  return &locked;
}

}  // namespace

Result<std::uint64_t> CheckOneShot(const OneShot& request, const Limits& limits) {
  BATON_TRY(limits.CheckIdempotencyId(request.idempotency_id));
  for (const Condition& condition : request.conditions) {
    BATON_TRY(limits.CheckKey(condition.key));
    BATON_TRY(limits.CheckValue(condition.value));
  }
  std::uint64_t bytes = 0;
  BATON_TRY(CheckOperations(request.operations, limits, bytes));
  BATON_TRY(CheckOperations(request.else_operations, limits, bytes));
  BATON_TRY(limits.CheckWrites(
      request.conditions.size() + request.operations.size() + request.else_operations.size(),
      bytes));
  return bytes;
}

Status EvaluateOperation(const Operation& operation, const Clock& clock, LockedKey& key,
                         OperationResult& result) {
  const std::optional<EntryView> entry = ViewOf(&key.current());
  if (operation.kind == Operation::Kind::kGet) {
    if (!entry) return {};
    result = {.value = std::string(entry->value),
              .version = key.written ? kThisCommit : entry->version,
              .lifetime = {entry->expires_at},
              .metadata = entry->metadata};
    return {};
  }

  BATON_TRY(CheckCondition(operation, key.record->key(), entry));
  auto version =
      KeyWrite(operation, clock, entry.has_value()).Evaluate(key.record->key(), key.current());
  BATON_TRY(version);
  key.written = *std::move(version);
  key.is_put = key.is_put || operation.kind == Operation::Kind::kPut;
  if (operation.kind == Operation::Kind::kAdd) result.value = key.written->value();
  result.version = kThisCommit;
  result.lifetime = {key.written->expires_at()};
  return {};
}

Result<OneShotResult> EvaluateOneShot(const OneShot& request, LockedKeys& keys,
                                      const LateLock& lock_late, const Limits& limits,
                                      const Clock& clock) {
  OneShotResult answer;
  for (const Condition& condition : request.conditions) {
    const Result<bool> holds = Holds(condition, ViewOf(&keys.at(condition.key).current()));
    BATON_TRY(holds);
    answer.succeeded = *holds;
    if (!answer.succeeded) break;
  }

  const auto& operations = answer.succeeded ? request.operations : request.else_operations;
  answer.results.reserve(operations.size());
  std::uint64_t reply_bytes = 0;
  std::uint64_t written_bytes = 0;
  auto next = keys.begin();
  // Operations often come in the order of their keys.
  const auto find = [&](std::string_view key) {
    if (next == keys.end() || next->first != key) next = keys.find(key);
    return &(next++)->second;
  };
  for (const Operation& operation : operations) {
    const Result<LockedKey*> locked =
        operation.suffix_from
            ? LockSuffixed(operation.key, *answer.results[*operation.suffix_from].value, keys,
                           lock_late, limits)
            : find(operation.key);
    BATON_TRY(locked);
    OperationResult& result = answer.results.emplace_back();
    if (const Status ran = EvaluateOperation(operation, clock, **locked, result); !ran.ok()) {
      return WithStoredValue(ran, **locked);
    }
    if (operation.suffix_from) result.key = (*locked)->record->key();
    if (operation.kind != Operation::Kind::kGet && operation.kind != Operation::Kind::kAdd) {
      // An expire writes the value again, so only now is its size known.
      written_bytes += operation.key.size() + (*locked)->written->value().size();
      BATON_TRY(limits.CheckWrites(0, written_bytes));
    }

    reply_bytes +=
        kReplyItemOverheadBytes + result.key.size() + (result.value ? result.value->size() : 0);
    if (reply_bytes > limits.one_shot_reply_bytes) {
      return Error(Code::kTooLarge, "the reply to this request would exceed the limit of {}",
                   FormatSize(limits.one_shot_reply_bytes));
    }
  }
  return answer;
}

}  // namespace baton
