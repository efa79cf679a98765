#include "base/durable_horizon.h"

#include "base/atomics.h"
#include "base/error.h"

namespace baton {

Task<Status> DurableHorizon::Await(Position target, Executor& executor) const {
  const bool reached = co_await Until(target, executor);
  co_return reached ? Status() : Error(Code::kUnavailable, "the log has failed");
}

void DurableHorizon::AdvanceTo(Position position) {
  RaiseTo(position_, position);
  waiters_.Wake();
}

}  // namespace baton
