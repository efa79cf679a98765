#include "tests/checker/worker.h"

#include <fmt/core.h>

#include <utility>

namespace baton::history {
namespace {

// Every value is a number, so that any key can be added to, and no two puts are alike. They lie far
// enough apart that sums seldom are.
constexpr std::int64_t kValueStride = 100'000;

}  // namespace

std::string Mix::KeyAt(int index) const { return fmt::format("{}{:03}", prefix, index); }

Worker::Worker(int number, Driver& driver, Mix mix, std::uint64_t seed)
    : mix_(std::move(mix)),
      recorder_(fmt::format("w{}", number), driver),
      random_(seed),
      last_value_(number * kValueStride / 100) {}

KeyRange Worker::AnyRange() {
  const int first = Below(mix_.keys);
  return {mix_.KeyAt(first), mix_.KeyAt(first + 1 + Below(mix_.keys / 2))};
}

ScanOptions Worker::AnyScan(Locking locking) {
  return {.range = AnyRange(), .limit = random_() % 3, .reverse = OneIn(3), .locking = locking};
}

Operation Worker::AnyWrite() {
  if (OneIn(3)) return Operation::Delete(AnyKey());
  if (!mix_.plain && OneIn(4)) return Operation::Add(AnyKey(), 1 + Below(9));
  return Operation::Put(AnyKey(), std::to_string(last_value_ += kValueStride));
}

Operation Worker::AnyRangeRead() {
  if (OneIn(3)) return Operation::Count(AnyRange());
  const ScanOptions options = AnyScan(Locking::kNone);
  Operation scan = Operation::Scan(options.range, options.limit);
  scan.reverse = options.reverse;
  return scan;
}

OneShot Worker::AnyOneShot() {
  OneShot request;
  if (OneIn(12)) {
    const KeyRange range = AnyRange();
    request.operations = {Operation::Scan(range), Operation::Clear(range)};
  }
  for (auto* const operations : {&request.operations, &request.else_operations}) {
    for (int left = 1 + Below(3); left > 0; --left) {
      operations->push_back(OneIn(2) ? Operation::Get(AnyKey()) : AnyWrite());
      if (OneIn(6)) operations->back() = AnyRangeRead();
    }
  }
  if (OneIn(8)) {
    request.conditions = {Condition::ForAll(AnyRange(), Condition::Absent(""))};
    return request;
  }
  if (OneIn(2)) {
    request.conditions = {OneIn(2) ? Condition::Exists(AnyKey()) : Condition::Absent(AnyKey())};
    return request;
  }
  request.else_operations.clear();
  Operation& first = request.operations.front();
  first.if_absent = first.kind == Operation::Kind::kPut;
  return request;
}

Status Worker::Step() {
  Status verdict;
  if (recorder_.in_transaction()) {
    verdict = Recover(Proceed());
  } else if (mix_.plain || !retry_token_.empty() || !OneIn(3)) {
    verdict = Recover(Begin());
  } else if (const Status alone = Standalone();
             alone.code() != Code::kConditionFailed && !IsExcused(alone)) {
    verdict = alone;
  }
  if (!recorder_.in_transaction()) ++attempts_ended_;
  return verdict;
}

Status Worker::Proceed() {
  if (requests_left_-- == 0) return recorder_.Commit();
  return options_.read_only ? Read() : ReadOrWrite();
}

Status Worker::Standalone() {
  if (OneIn(2)) return Read();
  if (OneIn(8)) return recorder_.ClearKey(AnyKey());
  return recorder_.Apply(AnyOneShot()).status();
}

Status Worker::Begin() {
  options_ = {.isolation = mix_.isolation, .retry_token = std::exchange(retry_token_, {})};
  options_.read_only = options_.retry_token.empty() && OneIn(5);
  options_.deferrable = options_.read_only && !mix_.plain && OneIn(3);
  if (mix_.locks && !options_.read_only && OneIn(8)) options_.lock_keys = {AnyKey(), AnyKey()};
  requests_left_ = 2 + Below(mix_.plain ? 3 : 4);
  savepoints_ = 0;
  return recorder_.Begin(options_);
}

Status Worker::Read() {
  if (!OneIn(3)) return recorder_.Get(AnyKey()).status();
  if (!mix_.plain && OneIn(4)) return recorder_.Count(AnyRange()).status();
  return recorder_.Scan(AnyScan(Locking::kNone)).status();
}

Status Worker::ReadOrWrite() {
  if (mix_.plain || !OneIn(4)) return OneIn(2) ? Read() : recorder_.Write(AnyWrite());
  if (mix_.locks && OneIn(2)) return LockingRead();
  if (savepoints_ > 0 && OneIn(2)) {
    savepoints_ = 1 + Below(savepoints_);
    return recorder_.RollBackTo(std::to_string(savepoints_));
  }
  if (OneIn(2)) {
    requests_left_ += 2;  // Or there would seldom be anything to roll back.
    return recorder_.Savepoint(std::to_string(++savepoints_));
  }
  if (OneIn(2)) return OneIn(2) ? recorder_.ClearKey(AnyKey()) : recorder_.ClearRange(AnyRange());
  Operation write = AnyWrite();
  write.if_absent = write.kind == Operation::Kind::kPut;
  return recorder_.Write(write);
}

Status Worker::LockingRead() {
  const Locking locking = OneIn(3) ? Locking::kNoWait : Locking::kWait;
  if (OneIn(2)) return recorder_.Get(AnyKey(), locking).status();
  return recorder_.Scan(AnyScan(OneIn(2) ? Locking::kSkipLocked : locking)).status();
}

bool Worker::IsExcused(const Status& failure) const { return mix_.outages && IsOutage(failure); }

Status Worker::Recover(const Status& outcome) {
  if (outcome.ok()) return {};
  const Code code = outcome.code();
  const bool lost = code == Code::kConflict || code == Code::kDeadlock;
  const bool refused =
      code == Code::kLockBusy || code == Code::kLockTimeout || code == Code::kConditionFailed;
  const bool allowed = ((lost || refused) && !options_.deferrable) || IsExcused(outcome);

  if (code == Code::kConflict) ++conflicts_;
  if (lost && mix_.locks && OneIn(2)) retry_token_ = outcome.details().retry_token;
  if (recorder_.in_transaction()) {
    if (refused && savepoints_ > 0) {
      const Status revived = recorder_.RollBackTo(std::to_string(savepoints_));
      if (revived.ok()) return {};
      recorder_.RollBack();
      return IsExcused(revived) ? Status() : revived;
    }
    recorder_.RollBack();
  }
  return allowed ? Status() : outcome;
}

}  // namespace baton::history
