#include "txn/common/memory_limit.h"

#include <algorithm>

#include "base/error.h"
#include "txn/engine.h"

namespace baton {
namespace {

Status CheckRoom(const Engine& engine, std::uint64_t bytes, std::uint64_t beyond_limit) {
  const std::uint64_t limit = engine.limits().memory_bytes;
  if (engine.options.memory_in_use() + bytes <= limit + beyond_limit) return {};
  return Error(Code::kOutOfMemory,
               "the write does not fit under the memory limit of {}; reads and deletes go on",
               FormatSize(limit));
}

}  // namespace

Status CheckRoomToStore(const Engine& engine, std::uint64_t bytes) {
  return CheckRoom(engine, bytes, 0);
}

Status CheckRoomToFinish(const Engine& engine, std::uint64_t bytes) {
  return CheckRoom(engine, bytes, engine.limits().memory_bytes / 32);
}

Status CheckRoomToCopy(const Engine& engine, std::uint64_t bytes) {
  return bytes <= 64 * kKiB ? Status() : CheckRoomToFinish(engine, 2 * bytes);
}

std::uint64_t ReceiptBudget(const Engine& engine) { return engine.limits().memory_bytes / 4; }

Status CheckRoomForId(const Engine& engine) {
  if (engine.receipts.bytes() < ReceiptBudget(engine)) return {};
  return Error(Code::kTooManyIds,
               "the {} stored idempotency ids fill their quarter of the memory limit, {}; lower "
               "idempotency-ttl, or raise max-memory",
               engine.receipts.count(), FormatSize(ReceiptBudget(engine)));
}

std::uint64_t OldVersionBudget(const Engine& engine) {
  const Limits& limits = engine.limits();
  // Writes fail a little short of the limit, by their own size.
  const bool full = engine.options.memory_in_use() > limits.memory_bytes - limits.memory_bytes / 16;
  return std::min(limits.old_version_bytes, limits.memory_bytes / (full ? 32 : 4));
}

}  // namespace baton
