#include "txn/one_shot_attempt.h"

#include <algorithm>
#include <utility>

#include "base/atomics.h"
#include "base/error.h"
#include "txn/commit/write.h"
#include "txn/lock/lock_in_order.h"

namespace baton {
namespace {

std::vector<KeyRange> CopiesOf(const std::vector<const KeyRange*>& ranges) {
  std::vector<KeyRange> copies;
  copies.reserve(ranges.size());
  for (const KeyRange* const range : ranges) copies.push_back(*range);
  return copies;
}

}  // namespace

Task<Result<OneShotResult>> OneShotAttempt::Run() {
  if (!request_.idempotency_id.empty()) {
    claim_ = std::make_unique<IdempotencyClaim>(env_.ids, IdempotencyClaim::Kind::kOneShot,
                                                placement_.caller().principal,
                                                request_.idempotency_id, request_.idempotency);
    claim_->AddRequest(request_);
    const LockRequest id{KeySpace::kIdempotency, claim_->key(), env_.limits->lock_timeout,
                         placement_.runs_anywhere()};
    const Result<Record*> locked = co_await env_.locks.Acquire(locker_, id, placement_.caller());
    BATON_CO_TRY(locked);
    BATON_CO_TRY(claim_->Open(**locked));
    if (claim_->is_repeat()) co_return Repeat();
  }
  BATON_CO_TRY(CheckRoom());  // Only now, since a repeat must get the first answer.

  const LateLock lock_late = [this](const std::string& key) { return TryLockLate(key); };
  const LateLock lock_versioned = [this](const std::string& key) {
    return env_.locks.TryAcquireAnew(locker_, key);
  };
  LateKeyRetries retries(placement_.caller(), env_.limits->lock_timeout, env_.clock);
  while (true) {
    NameKeys();
    if (!steps_.ranges.empty()) BATON_CO_TRY(co_await LockRanges());
    BATON_CO_TRY(
        co_await LockInOrder(env_.locks, locker_, keys_, env_.limits->lock_timeout, placement_));
    if (const std::vector<Record*> overdue = Overdue(); !overdue.empty()) {
      BATON_CO_TRY(co_await env_.pipeline.CommitExpiry(overdue, placement_.executor()));
    }
    BATON_CO_TRY(env_.memory.CheckRoomToCopy(CopiedBytes()));
    const EvaluationEnv locked{keys_,
                               versioned_,
                               lock_late,
                               env_.index,
                               *env_.limits,
                               env_.clock,
                               placement_.caller().reply_bytes_max};
    Result<OneShotResult> answer =
        ranges_fit_.ok() ? EvaluateOneShot(request_, locked) : ranges_fit_;
    if (answer.status().code() == Code::kLockBusy) {
      StartOverWith(busy_key_);
      continue;
    }

    if (answer.ok()) answer->commit.result = request_.result;
    BATON_CO_TRY(charge_.Take(answer));
    WriteBatch batch = TakeWrites(answer);
    batch.lock_versioned = &lock_versioned;
    if (batch.empty()) {
      position_ = PositionOfReads();
    } else {
      const Result<Position> commit =
          co_await env_.pipeline.Commit(batch, nullptr, placement_.executor());
      if (commit.status().code() == Code::kLockBusy) {
        const std::string& key = commit.status().details().keys.front();
        BATON_CO_TRY(retries.Check(key));
        StartOverWith(key);
        continue;
      }
      BATON_CO_TRY(commit);
      position_ = *commit;
      wrote_ = true;
    }
    StampReads();
    if (answer.ok()) SetCommitVersion(*answer, position_);
    co_return answer;
  }
}

Record* OneShotAttempt::TryLockLate(const std::string& key) {
  Record* const record = env_.locks.TryAcquire(locker_, KeySpace::kUser, key);
  if (record != nullptr && (keys_.contains(key) || !record->newest().IsOverdue(env_.clock))) {
    return record;
  }
  busy_key_ = key;
  return nullptr;
}

void OneShotAttempt::StartOverWith(std::string busy_key) {
  keys_.clear();
  versioned_.Truncate(0);
  late_keys_.push_back(std::move(busy_key));
  env_.locks.Release(locker_, claim_ ? 1 : 0);
}

Result<OneShotResult> OneShotAttempt::Repeat() {
  position_ = claim_->first_version();
  BATON_TRY(claim_->CheckSameRequest());
  BATON_TRY(charge_.Take(claim_->first_answer()));
  return claim_->first_answer();
}

Status OneShotAttempt::CheckRoom() const {
  std::uint64_t bytes = 0;
  for (const Operation* const operation : steps_.operations) {
    if (Stores(*operation)) bytes += BytesToStore(*operation);
  }
  if (bytes != 0) return env_.memory.CheckRoomToStore(bytes);
  return claim_ ? env_.memory.CheckRoomToFinish(0) : Status();
}

std::uint64_t OneShotAttempt::CopiedBytes() const {
  std::uint64_t bytes = 0;
  for (const Operation* const operation : steps_.operations) {
    const bool copies = operation->kind == Operation::Kind::kExpire ||
                        (Keeps(*operation) && operation->keep_value && !operation->suffix_from);
    if (copies) bytes += keys_.at(operation->key).record->newest().value().size();
  }
  // Beyond this it fails as too large.
  return std::min(bytes, env_.limits->transaction_bytes);
}

void OneShotAttempt::NameKeys() {
  keys_.clear();
  // Keys that come in order cost one comparison each.
  const auto name = [this](std::string_view key) { keys_.try_emplace(keys_.end(), key); };
  steps_.ForEachKey(name);
  for (const std::string& key : late_keys_) name(key);
}

// Its keys are held as ranges too. Otherwise two that each had a range could want a key in the
// other's.
Task<Status> OneShotAttempt::LockRanges() {
  std::vector<KeyRange> held = CopiesOf(steps_.ranges);
  for (const auto& [key, locked] : keys_) held.push_back(KeyRange::Only(key));
  held = UnionOf(std::move(held));

  co_await placement_.executor().Enter();
  const Result<std::size_t> records = co_await env_.locks.AcquireRanges(
      locker_, held, env_.limits->lock_timeout, placement_.caller());
  BATON_CO_TRY(records);
  placement_.Grow(*records * steps_.ranges.size());
  co_await placement_.executor().Enter();
  ranges_fit_ = NameKeysInRanges();
  co_return Status();
}

Status OneShotAttempt::NameKeysInRanges() {
  std::vector<KeyRange> read = CopiesOf(steps_.ranges);
  std::vector<KeyRange> cleared;
  for (const Operation* const operation : steps_.operations) {
    if (operation->kind == Operation::Kind::kClear) cleared.push_back(operation->range);
  }
  cleared = UnionOf(std::move(cleared));

  keys_in_ranges_.clear();
  std::uint64_t bytes = 0;
  Status fits;
  auto clear = cleared.begin();
  const auto note = [&](const Record& record) {
    const Version& version = record.newest();
    newest_in_ranges_ = std::max(newest_in_ranges_, version.commit);
    while (clear != cleared.end() && !clear->EndsAfter(record.key())) ++clear;
    const bool is_cleared = clear != cleared.end() && clear->Contains(record.key());
    if (!version.present() || !(is_cleared || version.IsOverdue(env_.clock))) return true;
    if (keys_.contains(record.key())) return true;
    bytes += keys_in_ranges_.emplace_back(record.key()).size();
    fits = env_.limits->CheckWrites(keys_.size() + keys_in_ranges_.size(), bytes);
    return fits.ok();
  };
  for (const KeyRange& range : UnionOf(std::move(read))) env_.index.Walk(range, false, note);
  BATON_TRY(fits);
  for (const std::string& key : keys_in_ranges_) keys_.try_emplace(keys_.end(), key);
  return {};
}

std::vector<Record*> OneShotAttempt::Overdue() const {
  std::vector<Record*> overdue;
  for (const auto& [key, locked] : keys_) {
    if (locked.record->newest().IsOverdue(env_.clock)) overdue.push_back(locked.record);
  }
  return overdue;
}

WriteBatch OneShotAttempt::TakeWrites(const Result<OneShotResult>& answer) {
  WriteBatch batch{.writer = placement_.caller().writer,
                   .lease_rights = placement_.caller().lease_rights};
  batch.writes.reserve(keys_.size() + 1);
  for (auto& [key, locked] : keys_) {
    if (!answer.ok() || !locked.written) continue;
    batch.writes.push_back({locked.record, std::move(locked.written), locked.is_put});
  }
  if (answer.ok() && !versioned_.empty()) batch.versioned = &versioned_;
  if (claim_) batch.writes.push_back(claim_->WriteAnswer(answer));
  return batch;
}

Position OneShotAttempt::PositionOfReads() const {
  Position position = std::max(env_.durable.position(), newest_in_ranges_);
  for (const auto& [key, locked] : keys_) {
    position = std::max(position, locked.record->newest().commit);
  }
  return position;
}

void OneShotAttempt::StampReads() {
  for (const auto& [key, locked] : keys_) {
    if (locked.record->newest().commit < position_) RaiseTo(locked.record->read_stamp, position_);
  }
  for (const KeyRange* const range : steps_.ranges) env_.range_stamps.Post(*range, position_);
}

}  // namespace baton
