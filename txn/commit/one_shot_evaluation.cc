#include "txn/commit/one_shot_evaluation.h"

#include <utility>
#include <vector>

#include "base/error.h"
#include "base/key_suffix.h"
#include "base/quote.h"
#include "txn/commit/condition.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/write.h"

namespace baton {
namespace {

// So that many operations on one large range cannot keep its writers out for long.
constexpr std::uint64_t kVisitsEachKeyAllowed = 16;

// What the one-shot itself sees of a key, with what the commit will add to a version of its own.
std::optional<EntryView> OwnViewOf(const LockedKey& key) {
  std::optional<EntryView> entry = ViewOf(&key.current());
  if (!entry || !key.written) return entry;
  const std::optional<EntryView> stored = ViewOf(&key.record->newest());
  entry->version = kThisCommit;
  entry->metadata.created = stored ? stored->metadata.created : kThisCommit;
  entry->metadata.writes = stored ? stored->metadata.writes + 1 : 1;
  return entry;
}

// Nothing will be written, so a failure shows what is stored rather than what the request had made.
Status WithStoredValue(const Status& failure, const LockedKey& locked) {
  if (failure.code() != Code::kConditionFailed || !locked.written) return failure;
  FailureDetails details = failure.details();
  details.current = CopyOf(ViewOf(&locked.record->newest()));
  return {failure.code(), failure.message(), std::move(details)};
}

class Evaluation {
 public:
  explicit Evaluation(const EvaluationEnv& env) : env_(env), next_(env.keys.begin()) {}

  // `answer` is a OneShotResult, or for a nested one an OperationResult.
  template <typename Answer>
  Status Run(const OneShot& request, Answer& answer) {
    answer.succeeded = true;
    for (const Condition& condition : request.conditions) {
      const Result<bool> holds = Test(condition);
      BATON_TRY(holds);
      answer.succeeded = *holds;
      if (!answer.succeeded) break;
    }
    const auto& operations = answer.succeeded ? request.operations : request.else_operations;
    answer.results.reserve(operations.size());
    for (const Operation& operation : operations) BATON_TRY(Run(operation, answer.results));
    return {};
  }

 private:
  Result<bool> Test(const Condition& condition) {
    if (!condition.range) {
      return Holds(condition, condition.key, ViewOf(&env_.keys.at(condition.key).record->newest()));
    }
    std::optional<Result<bool>> holds;
    BATON_TRY(Walk(*condition.range, false, [&](const Record& record, LockedKey*) {
      if (!record.newest().present()) return true;
      holds = Holds(condition, record.key(), ViewOf(&record.newest()));
      return holds->ok() && **holds;
    }));
    return holds ? *holds : Holds(condition, {}, std::nullopt);
  }

  // Adds its result to those of the operations before it.
  Status Run(const Operation& operation, std::vector<OperationResult>& results) {
    OperationResult& result = results.emplace_back();
    BATON_TRY(AddToReply(0));
    switch (operation.kind) {
      case Operation::Kind::kScan:
        return Scan(operation, result.items);
      case Operation::Kind::kCount:
        return Walk(operation.range, false, [&result](const Record& record, LockedKey* locked) {
          result.count += (locked ? locked->current() : record.newest()).present() ? 1 : 0;
          return true;
        });
      case Operation::Kind::kClear:
        return Clear(operation.range, result);
      case Operation::Kind::kNested:
        return Run(*operation.nested, result);
      case Operation::Kind::kFail:
        return FailedOnRequest(operation.value);
      default:
        break;
    }
    if (operation.append_version) return PutVersioned(operation, result);
    const Result<LockedKey*> locked =
        operation.suffix_from ? LockSuffixed(operation.key, *results[*operation.suffix_from].value)
                              : Find(operation.key);
    BATON_TRY(locked);
    return RunOnKey(operation, **locked, result);
  }

  Status RunOnKey(const Operation& operation, LockedKey& locked, OperationResult& result) {
    if (const Status ran = EvaluateOperation(operation, env_.clock, locked, result); !ran.ok()) {
      return WithStoredValue(ran, locked);
    }
    if (operation.suffix_from) result.key = locked.record->key();
    if (operation.kind != Operation::Kind::kGet && operation.kind != Operation::Kind::kAdd) {
      // An expire writes the value again, so only now is its size known.
      written_bytes_ += operation.key.size() + locked.written->value().size();
      BATON_TRY(env_.limits.CheckWrites(0, written_bytes_));
    }
    reply_bytes_ += result.key.size() + (result.value ? result.value->size() : 0);
    return CheckReply();
  }

  Status PutVersioned(const Operation& operation, OperationResult& result) {
    const VersionedPuts::Put& put = env_.versioned.Add(operation, env_.clock);
    BATON_TRY(env_.limits.CheckKeyToStore(put.stand_in));
    written_bytes_ += put.stand_in.size() + operation.value.size();
    BATON_TRY(env_.limits.CheckWrites(0, written_bytes_));
    result.key = UnresolvedKeyOf(put);
    result.version = kThisCommit;
    result.lifetime = {put.version->expires_at()};
    reply_bytes_ += put.stand_in.size();
    return CheckReply();
  }

  Status Scan(const Operation& scan, std::vector<Item>& items) {
    Status fits;
    BATON_TRY(Walk(scan.range, scan.reverse, [&](const Record& record, LockedKey* locked) {
      const std::optional<EntryView> entry = locked ? OwnViewOf(*locked) : ViewOf(&record.newest());
      if (!entry) return true;
      items.push_back(ItemOf(record.key(), *entry, scan.keys_only));
      fits = AddToReply(items.back().key.size() + items.back().value.size());
      return fits.ok() && items.size() != scan.limit;
    }));
    return fits;
  }

  Status Clear(const KeyRange& range, OperationResult& result) {
    BATON_TRY(Walk(range, false, [&](const Record& record, LockedKey* locked) {
      if (locked == nullptr || !locked->current().present()) return true;
      // A key that only this one-shot has made is simply not written.
      locked->written = record.newest().present() ? Version::Make(std::nullopt) : nullptr;
      written_bytes_ += record.key().size();
      ++result.count;
      return true;
    }));
    return env_.limits.CheckWrites(0, written_bytes_);
  }

  // Calls `visit(record, locked)` until it returns false. `locked` is null unless the one-shot has
  // the key's own lock. All such keys have a record, whether they exist or not.
  template <typename Visit>
  Status Walk(const KeyRange& range, bool reverse, Visit visit) {
    if (range.is_one_key()) {
      LockedKey* const locked = Find(range.start);
      visit(*locked->record, locked);
      return {};
    }
    env_.index.Walk(range, reverse, [&](const Record& record) {
      ++visits_;
      const bool is_held = Record::IsHeld(record.lock.load());
      const auto locked = is_held ? env_.keys.find(record.key()) : env_.keys.end();
      return visit(record, locked == env_.keys.end() ? nullptr : &locked->second);
    });
    const std::uint64_t visits_max = kVisitsEachKeyAllowed * env_.limits.transaction_keys;
    if (visits_ <= visits_max) return {};
    return Error(Code::kTooLarge, "this request's ranges exceed the limit of {} keys in all",
                 visits_max);
  }

  // Operations often come in the order of their keys.
  LockedKey* Find(std::string_view key) {
    if (next_ == env_.keys.end() || next_->first != key) next_ = env_.keys.find(key);
    return &(next_++)->second;
  }

  Result<LockedKey*> LockSuffixed(std::string key, const std::string& sum) {
    if (sum.starts_with('-')) {
      return Error(Code::kOutOfRange, "the sum {} is negative, and cannot end a key", sum);
    }
    key.append(kSuffixDigits - sum.size(), '0').append(sum);
    BATON_TRY(env_.limits.CheckKeyToStore(key));
    Record* const record = env_.lock_late(key);
    if (record == nullptr) return Status(Code::kLockBusy, "");
    LockedKey& locked = env_.keys[record->key()];
    locked.record = record;
    return &locked;
  }

  Status AddToReply(std::uint64_t item_bytes) {
    reply_bytes_ += kReplyItemOverheadBytes + item_bytes;
    return CheckReply();
  }

  Status CheckReply() const {
    const std::uint64_t bytes_max =
        env_.reply_bytes_max != 0 ? env_.reply_bytes_max : env_.limits.one_shot_reply_bytes;
    return reply_bytes_ <= bytes_max ? Status() : ReplyTooLarge(bytes_max);
  }

  const EvaluationEnv& env_;
  LockedKeys::iterator next_;
  std::uint64_t reply_bytes_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t visits_ = 0;
};

}  // namespace

Status EvaluateOperation(const Operation& operation, const Clock& clock, LockedKey& key,
                         OperationResult& result) {
  if (operation.kind == Operation::Kind::kGet) {
    if (const std::optional<EntryView> entry = OwnViewOf(key)) {
      result.value = entry->value;
      result.version = entry->version;
      result.lifetime = {entry->expires_at};
      result.metadata = entry->metadata;
    }
    return {};
  }

  const std::optional<EntryView> entry = ViewOf(&key.current());
  BATON_TRY(CheckCondition(operation, key.record->key(), entry));
  auto version = Keeps(operation) ? PutKeeping(operation, *entry, clock)
                                  : KeyWrite(operation, clock, entry.has_value())
                                        .Evaluate(key.record->key(), key.current());
  BATON_TRY(version);
  key.written = *std::move(version);
  key.is_put = key.is_put || (operation.kind == Operation::Kind::kPut && !operation.keep_lifetime);
  if (operation.kind == Operation::Kind::kAdd) result.value = key.written->value();
  result.version = kThisCommit;
  result.lifetime = {key.written->expires_at()};
  return {};
}

Result<OneShotResult> EvaluateOneShot(const OneShot& request, const EvaluationEnv& env) {
  OneShotResult answer;
  BATON_TRY(Evaluation(env).Run(request, answer));
  return answer;
}

Status FailedOnRequest(std::string_view reason) {
  return Error(Code::kConditionFailed, "the request asked to fail: {}", QuoteBriefly(reason));
}

}  // namespace baton
