#include "base/durable_horizon.h"

#include "base/atomics.h"
#include "base/error.h"
#include "base/not_leader.h"

namespace baton {

Task<Status> DurableHorizon::Await(Position target, Executor& executor) const {
  const bool reached = co_await Until(target, executor);
  co_return reached ? Status() : failure();
}

void DurableHorizon::Close(Cause cause) {
  cause_.store(cause);
  waiters_.Close();
}

Status DurableHorizon::failure() const {
  if (cause_.load() == Cause::kDeposed) return NotLeader();
  return Error(Code::kUnavailable, "the log has failed");
}

void DurableHorizon::AdvanceTo(Position position) {
  RaiseTo(position_, position);
  waiters_.Wake();
}

}  // namespace baton
