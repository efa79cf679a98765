#include "txn/write_alone.h"

#include <utility>

#include "txn/commit/pipeline.h"
#include "txn/common/memory_limit.h"
#include "txn/evaluation.h"
#include "txn/expiry.h"

namespace baton {
namespace {

constexpr std::uint64_t kLoneBytesMax = 64 * kKiB;  // Far from being a large commit.

bool MayWriteAlone(const Engine& engine, const Operation& write) {
  if (!Stores(write) && write.kind != Operation::Kind::kDelete) return false;
  const std::uint64_t bytes = write.key.size() + write.value.size();
  if (write.suffix_from || bytes > kLoneBytesMax) return false;
  const Limits& limits = engine.limits();
  return limits.CheckOperation(write).ok() && limits.CheckWrites(1, bytes).ok() &&
         (!Stores(write) || CheckRoomToStore(engine, BytesToStore(write)).ok());
}

std::optional<OperationResult> WriteLocked(Engine& engine, const Operation& write, Record& record) {
  if (IsOverdue(record.newest(), engine.clock())) return std::nullopt;
  Cell cell{&record};
  OperationResult result;
  if (!Perform(write, engine.clock(), cell, result).ok()) return std::nullopt;
  CommitPlan plan;
  plan.writes.push_back({&record, std::move(cell.written)});
  const std::optional<Position> commit = TryPublish(engine, plan);
  if (!commit) return std::nullopt;
  result.version = *commit;
  return result;
}

}  // namespace

std::optional<OperationResult> TryWriteAlone(Engine& engine, const Operation& write) {
  if (!MayWriteAlone(engine, write)) return std::nullopt;
  Locker locker;
  Record* const record = engine.locks.TryAcquire(locker, KeySpace::kUser, write.key);
  if (record == nullptr) return std::nullopt;
  std::optional<OperationResult> result = WriteLocked(engine, write, *record);
  engine.locks.Release(locker);
  return result;
}

}  // namespace baton
