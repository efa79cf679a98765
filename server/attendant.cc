#include "server/attendant.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "server/worker.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// Whichever version the request's snapshot sees.
std::size_t LargestValueOf(Database& database, std::string_view key) {
  const EpochGuard guard;
  const Record* const record = database.engine().store.index().Find(key);
  if (record == nullptr) return 0;
  std::size_t bytes = 0;
  for (const Version* version = &record->newest(); version != nullptr;
       version = version->older.load()) {
    bytes = std::max(bytes, version->value().size());
  }
  return bytes;
}

// But for one-shots and standalone writes, whose replies the engine counts.
std::size_t ExpectedReplyBytes(Database& database, const Incoming& request) {
  if (request.verb == v1::Request::kScan) return kPageWeightBytes;
  const auto* const write = std::get_if<wire::Write>(&request.arguments);
  // A condition that fails tells what the key holds.
  const bool tests = write != nullptr && request.transaction != 0 &&
                     (write->operation.if_absent || write->operation.if_version);
  return tests || request.verb == v1::Request::kGet ? LargestValueOf(database, request.key()) : 0;
}

}  // namespace

Caller Attendant::CallerWith(std::stop_token stop, Instant deadline) {
  return {.executor = &call_.worker,
          .stop = std::move(stop),
          .deadline = deadline,
          .replies = &call_.share().replies,
          .budget = &call_.allowance(),
          .principal = call_.principal().name,
          .flow_control = this};
}

Task<Status> Attendant::Prepare(const Incoming& request, std::size_t gathering_bytes) {
  if (request.verb == v1::Request::kCount || request.verb == v1::Request::kClear) return Status();
  if (!call_.share().replies.HasRoom(kPageWeightBytes)) {
    return AwaitRoomFor(ExpectedReplyBytes(call_.worker.database(), request), gathering_bytes);
  }
  if (gathering_bytes != 0) gathering_.Set(gathering_bytes);
  return Status();
}

Task<Status> Attendant::AwaitRoomFor(std::size_t reply_bytes, std::size_t gathering_bytes) {
  const auto may_go = [this, reply_bytes] {
    return call_.HasReplyRoom(reply_bytes) || interrupted() || !call_.why_stopped().ok();
  };
  co_await call_.worker.reply_line().Await(may_go);
  if (!call_.HasReplyRoom(reply_bytes)) {
    co_return Error(Code::kAborted, "cancelled while waiting for room for the reply");
  }
  gathering_.Set(gathering_bytes);
  co_return Status();
}

Task<Status> Attendant::AwaitReplyRoom() {
  co_await call_.worker.Yield();  // Out of whatever handed it a lock.
  co_return co_await AwaitRoomFor(kPageWeightBytes, 0);
}

void Attendant::OnWait() {
  if (std::exchange(waited_, true)) return;
  notice_under_way_ = true;
  Notice();
}

Detached Attendant::Notice() {
  co_await call_.worker.Enter();
  notice_under_way_ = false;
  EndGathering();  // A page that is held through a wait is charged to its transaction.
  Park();
}

Task<Status> Attendant::Settle(Task<Status> run) {
  if (!run.done() || notice_under_way_) return SettleLater(std::move(run));
  waited_ = false;
  EndGathering();
  return run;
}

Task<Status> Attendant::SettleLater(Task<Status> run) {
  Status status = co_await run;
  while (notice_under_way_) co_await call_.worker.Yield();
  waited_ = false;
  EndGathering();
  co_return status;
}

void Attendant::EndGathering() {
  if (gathering_.amount() == 0) return;
  gathering_.Set(0);
  call_.worker.reply_line().Advance();
}

}  // namespace baton::server
