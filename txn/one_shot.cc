#include "txn/one_shot.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/atomics.h"
#include "base/error.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/pipeline.h"
#include "txn/common/memory_limit.h"
#include "txn/evaluation.h"
#include "txn/expiry.h"
#include "txn/write_alone.h"

namespace baton {
namespace {

// Counts an answer against its caller's ReplyMemory for as long as it lives.
class ReplyCharge {
 public:
  explicit ReplyCharge(ReplyMemory* memory) : memory_(memory) {}
  ~ReplyCharge() {
    if (bytes_ == 0) return;
    memory_->awaiting_sync -= bytes_;
    if (memory_->of_all != nullptr) *memory_->of_all -= static_cast<std::int64_t>(bytes_);
  }
  ReplyCharge(const ReplyCharge&) = delete;
  ReplyCharge& operator=(const ReplyCharge&) = delete;

  Status Take(const Result<OneShotResult>& answer) {
    std::uint64_t bytes = 0;
    if (answer.ok()) {
      for (const OperationResult& one : answer->results) bytes += one.value ? one.value->size() : 0;
    } else if (const std::optional<Entry>& current = answer.status().details().current) {
      bytes = current->value.size();
    }
    if (memory_ == nullptr || bytes < ReplyMemory::kSmallBytes) return {};
    refused_ = !memory_->HasRoom(bytes);
    if (refused_) {
      return Error(Code::kOverloaded, "this connection's unsent replies exceed the limit of {}",
                   FormatSize(memory_->bytes_max));
    }
    bytes_ = bytes;
    memory_->awaiting_sync += bytes;
    if (memory_->of_all != nullptr) *memory_->of_all += static_cast<std::int64_t>(bytes);
    return {};
  }

  // Whether Take has failed since the last call.
  bool TakeRefusal() { return std::exchange(refused_, false); }

 private:
  ReplyMemory* memory_;
  std::uint64_t bytes_ = 0;
  bool refused_ = false;
};

// A one-shot from its first lock to its last.
class Application {
 public:
  Application(Engine& engine, const OneShot& request, const CommitSite& site, ReplyCharge& charge)
      : engine_(engine), request_(request), site_(site), charge_(charge) {}
  ~Application() { engine_.locks.Release(locker_); }

  Task<Result<OneShotResult>> Run();

  // What must be durable before the answer is given.
  Position position() const { return position_; }
  bool wrote() const { return wrote_; }

 private:
  // Null if another holds a range with the key.
  Task<Result<Record*>> Lock(KeySpace space, std::string_view key) {
    return site_.LockUnlessBarred(locker_, space, key, engine_.limits().lock_timeout);
  }

  Status CheckRoom() const;
  std::uint64_t CopiedBytes() const;
  void NameCells();
  std::vector<Record*> Overdue() const;
  CommitPlan Plan(Result<OneShotResult>& answer, Record* receipt);
  // For what was read and not written.
  void StampCells();

  Engine& engine_;
  const OneShot& request_;
  const CommitSite& site_;
  ReplyCharge& charge_;
  Locker locker_;
  Cells cells_;
  std::vector<std::string> late_keys_;  // Keys with a suffix that were found locked or overdue.
  Position position_ = 0;
  bool wrote_ = false;
};

Status Application::CheckRoom() const {
  std::uint64_t bytes = 0;
  for (const auto* operations : {&request_.operations, &request_.else_operations}) {
    for (const Operation& operation : *operations) {
      if (Stores(operation)) bytes += BytesToStore(operation);
    }
  }
  if (bytes != 0) return CheckRoomToStore(engine_, bytes);
  return request_.idempotency_id.empty() ? Status() : CheckRoomToFinish(engine_, 0);
}

std::uint64_t Application::CopiedBytes() const {
  std::uint64_t bytes = 0;
  for (const auto* operations : {&request_.operations, &request_.else_operations}) {
    for (const Operation& operation : *operations) {
      if (operation.kind != Operation::Kind::kExpire) continue;
      bytes += cells_.at(operation.key).record->newest().value().size();
    }
  }
  // Beyond this it fails as too large.
  return std::min(bytes, engine_.limits().transaction_bytes);
}

void Application::NameCells() {
  cells_.clear();
  for (const Condition& condition : request_.conditions) cells_[condition.key];
  for (const auto* operations : {&request_.operations, &request_.else_operations}) {
    for (const Operation& operation : *operations) {
      if (!operation.suffix_from) cells_[operation.key];
    }
  }
  for (const std::string& key : late_keys_) cells_[key];
}

std::vector<Record*> Application::Overdue() const {
  std::vector<Record*> overdue;
  for (const auto& [key, cell] : cells_) {
    if (IsOverdue(cell.record->newest(), engine_.clock())) overdue.push_back(cell.record);
  }
  return overdue;
}

CommitPlan Application::Plan(Result<OneShotResult>& answer, Record* receipt) {
  CommitPlan plan;
  plan.writes.reserve(cells_.size() + 1);
  for (auto& [key, cell] : cells_) {
    if (answer.ok() && cell.written) plan.writes.push_back({cell.record, std::move(cell.written)});
  }
  if (receipt != nullptr) {
    const Receipt kept{Fingerprint().Add(request_).value(), false, answer};
    plan.writes.push_back(
        {receipt, EncodeReceipt(kept, engine_.limits().idempotency_ttl, engine_.clock())});
  }
  return plan;
}

void Application::StampCells() {
  for (const auto& [key, cell] : cells_) {
    if (cell.record->newest().commit < position_) RaiseTo(cell.record->read_stamp, position_);
  }
}

Task<Result<OneShotResult>> Application::Run() {
  Record* receipt = nullptr;
  if (!request_.idempotency_id.empty()) {
    const std::string key = IdempotencyKey(site_.principal(), request_.idempotency_id);
    const Result<Record*> locked = co_await Lock(KeySpace::kIdempotency, key);
    BATON_CO_TRY(locked);
    receipt = *locked;
    if (const auto stored = engine_.receipts.FindLive(key, engine_.limits().idempotency_ttl)) {
      const Receipt first = DecodeReceipt(*stored);
      position_ = stored->commit;
      if (first.of_transaction || first.fingerprint != Fingerprint().Add(request_).value()) {
        co_return IdUsedForAnotherRequest(request_.idempotency_id);
      }
      BATON_CO_TRY(charge_.Take(first.answer));
      co_return first.answer;
    }
    BATON_CO_TRY(CheckRoomForId(engine_));
  }

  BATON_CO_TRY(CheckRoom());  // Only now, since a repeat must get the first answer.

  std::string busy_key;
  const LateLock lock_late = [this, &busy_key](const std::string& key) {
    Record* const record = engine_.locks.TryAcquire(locker_, KeySpace::kUser, key);
    if (record != nullptr &&
        (cells_.contains(key) || !IsOverdue(record->newest(), engine_.clock()))) {
      return record;
    }
    busy_key = key;
    return static_cast<Record*>(nullptr);
  };
  while (true) {
    NameCells();
    for (auto cell = cells_.begin(); cell != cells_.end();) {
      const Result<Record*> locked = co_await Lock(KeySpace::kUser, cell->first);
      BATON_CO_TRY(locked);
      if (*locked != nullptr) {
        (cell++)->second.record = *locked;
        continue;
      }
      // The range's holder may want these keys next, and would lose any deadlock with a one-shot.
      engine_.locks.Release(locker_, receipt == nullptr ? 0 : 1);
      BATON_CO_TRY(co_await site_.AwaitRange(locker_, cell->first, engine_.limits().lock_timeout));
      cell = cells_.begin();
    }
    if (const std::vector<Record*> overdue = Overdue(); !overdue.empty()) {
      BATON_CO_TRY(co_await CommitExpiry(engine_, overdue, site_.executor()));
    }
    BATON_CO_TRY(CheckRoomToCopy(engine_, CopiedBytes()));
    Result<OneShotResult> answer =
        Evaluate(request_, cells_, lock_late, engine_.limits(), engine_.clock());
    if (answer.status().code() == Code::kLockBusy) {
      // Waiting for it now would be out of order, and could deadlock with another one-shot.
      cells_.clear();
      late_keys_.push_back(busy_key);
      engine_.locks.Release(locker_, receipt == nullptr ? 0 : 1);
      continue;
    }

    BATON_CO_TRY(charge_.Take(answer));
    CommitPlan plan = Plan(answer, receipt);
    if (plan.writes.empty()) {
      position_ = engine_.log->durable();
      for (const auto& [key, cell] : cells_) {
        position_ = std::max(position_, cell.record->newest().commit);
      }
    } else {
      const Result<Position> commit = co_await Publish(engine_, plan, site_.executor());
      BATON_CO_TRY(commit);
      position_ = *commit;
      wrote_ = true;
    }
    StampCells();
    if (answer.ok()) SetCommitVersion(*answer, position_);
    co_return answer;
  }
}

Task<Result<OneShotResult>> ApplyAny(Engine& engine, OneShot request, Caller caller) {
  const Result<std::uint64_t> bytes = CheckOneShot(request, engine.limits());
  BATON_CO_TRY(bytes);

  std::optional<Result<OneShotResult>> answer;
  Position position = 0;
  bool wrote = false;
  ReplyCharge charge(caller.replies);
  do {
    if (answer) {
      // It has written nothing and holds no lock, so it can start again when its reply has room.
      const Status room = co_await caller.flow_control->AwaitReplyRoom();
      co_await ReturnTo(*caller.executor);
      BATON_CO_TRY(room);
    }
    const std::size_t keys =
        request.conditions.size() + request.operations.size() + request.else_operations.size();
    const CommitSite site(engine, caller, keys, *bytes, nullptr);
    co_await site.Enter();
    Application application(engine, request, site, charge);
    answer = co_await application.Run();
    position = application.position();
    wrote = application.wrote();
  } while (charge.TakeRefusal() && caller.flow_control != nullptr);
  const bool durable = co_await engine.log->UntilDurable(position, *caller.executor);
  co_await ReturnTo(*caller.executor);
  BATON_CO_TRY(wrote ? OutcomeOfWrite(*engine.log, durable) : OutcomeOfSync(durable));
  co_return *std::move(answer);
}

Task<Result<OneShotResult>> AnswerAfterSync(Engine& engine, OperationResult written,
                                            Executor& executor) {
  const bool durable = co_await engine.log->UntilDurable(written.version, executor);
  BATON_CO_TRY(OutcomeOfWrite(*engine.log, durable));
  OneShotResult answer{.commit = {written.version}};
  answer.results.push_back(std::move(written));
  co_return answer;
}

}  // namespace

Task<Result<OneShotResult>> Apply(Engine& engine, OneShot request, Caller caller) {
  if (request.operations.size() == 1 && request.conditions.empty() &&
      request.else_operations.empty() && request.idempotency_id.empty()) {
    if (std::optional<OperationResult> written =
            TryWriteAlone(engine, request.operations.front())) {
      return AnswerAfterSync(engine, *std::move(written), *caller.executor);
    }
  }
  return ApplyAny(engine, std::move(request), std::move(caller));
}

}  // namespace baton
