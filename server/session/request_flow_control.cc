#include "server/session/request_flow_control.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "server/session/worker.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// The largest of all the key's versions, since the request's snapshot may see any of them.
std::size_t LargestValueOf(Database& database, std::string_view key) {
  const EpochGuard guard;
  const Record* const record = database.store().index().Find(key);
  if (record == nullptr) return 0;
  std::size_t bytes = record->newest().value().size();
  for (const Overwrite* next = record->overwrites(); next != nullptr; next = next->older.load()) {
    if (next->commit() != kNever) bytes = std::max(bytes, next->replaced().value().size());
  }
  return bytes;
}

// A condition that fails tells what the key holds.
std::size_t FailureBytesOf(Database& database, const Operation& write) {
  return write.if_absent || write.if_version ? LargestValueOf(database, write.key) : 0;
}

// Gives 0 for one-shots and standalone writes, whose replies the engine counts.
std::size_t ExpectedReplyBytes(Database& database, const DecodedRequest& request) {
  if (request.reads_page()) return kPageMemoryBytes;
  const auto* const begin = std::get_if<TransactionOptions>(&request.arguments);
  if (begin != nullptr && !begin->idempotency_id.empty()) return kResultBytesMax;
  if (request.verb == v1::Request::kGet) return LargestValueOf(database, request.key());
  if (request.transaction == 0) return 0;
  if (const auto* const write = std::get_if<wire::Write>(&request.arguments)) {
    return FailureBytesOf(database, write->operation);
  }
  std::size_t bytes = 0;
  if (const auto* const writes = std::get_if<wire::Writes>(&request.arguments)) {
    for (wire::WritesReader reader(*writes); reader.Next();) {
      bytes = std::max(bytes, FailureBytesOf(database, reader.operation()));
    }
  }
  return bytes;
}

}  // namespace

Caller RequestFlowControl::MakeCaller(std::stop_token stop, Instant deadline) {
  return {.executor = &call_.worker,
          .stop = std::move(stop),
          .deadline = deadline,
          .replies = &call_.quota().replies,
          .budget = &call_.memory_budget(),
          .principal = call_.principal().name,
          .flow_control = this,
          .writer = call_.writer(),
          .lease_rights = &call_.lease_rights()};
}

Task<Status> RequestFlowControl::Prepare(const DecodedRequest& request,
                                         std::size_t reserved_bytes) {
  if (request.verb == v1::Request::kCount || request.verb == v1::Request::kClear) return Status();
  // In a cluster, any number of them wait for the lead to be confirmed, and then all read at once.
  if (request.reads_page() && request.transaction == 0 && call_.worker.cluster() != nullptr) {
    reserved_bytes = kPageMemoryBytes;
  }
  if (!call_.quota().replies.HasRoom(kPageMemoryBytes)) {
    const std::size_t expected = ExpectedReplyBytes(call_.worker.database(), request);
    return AwaitRoomFor(std::max(expected, reserved_bytes), reserved_bytes);
  }
  if (reserved_bytes != 0) reply_reservation_.Set(reserved_bytes);
  return Status();
}

Task<Status> RequestFlowControl::AwaitRoomFor(std::size_t reply_bytes, std::size_t reserved_bytes) {
  // Other threads take room too, so a second look could find it gone, though nothing was cancelled.
  bool has_room = false;
  const auto may_go = [this, reply_bytes, &has_room] {
    has_room = call_.HasReplyRoom(reply_bytes);
    return has_room || interrupted() || !call_.why_stopped().ok();
  };
  co_await call_.worker.reply_queue().Await(may_go);
  if (!has_room) co_return Error(Code::kAborted, "cancelled while waiting for room for the reply");
  reply_reservation_.Set(reserved_bytes);
  co_return Status();
}

Task<Status> RequestFlowControl::AwaitReplyRoom() {
  co_await call_.worker.Yield();  // Out of whatever handed it a lock.
  co_return co_await AwaitRoomFor(kPageMemoryBytes, 0);
}

void RequestFlowControl::OnWait() {
  if (std::exchange(waited_, true)) return;
  park_scheduled_ = true;
  ParkOnWorker();
}

Detached RequestFlowControl::ParkOnWorker() {
  co_await call_.worker.Enter();
  park_scheduled_ = false;
  ReleaseReplyMemory();  // A page that is held through a wait is charged to its transaction.
  Park();
}

Task<Status> RequestFlowControl::Finish(Task<Status> run) {
  if (!run.done() || park_scheduled_) return FinishLater(std::move(run));
  waited_ = false;
  ReleaseReplyMemory();
  return run;
}

Task<Status> RequestFlowControl::FinishLater(Task<Status> run) {
  Status status = co_await run;
  while (park_scheduled_) co_await call_.worker.Yield();
  waited_ = false;
  ReleaseReplyMemory();
  co_return status;
}

void RequestFlowControl::ReleaseReplyMemory() {
  if (reply_reservation_.amount() == 0) return;
  reply_reservation_.Set(0);
  call_.worker.reply_queue().WakeWaiters();
}

}  // namespace baton::server
