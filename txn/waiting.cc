#include "txn/waiting.h"

#include "base/error.h"
#include "base/run_loop.h"

namespace baton {

Task<Status> AwaitDurable(Engine& engine, Position position, Executor& executor) {
  const bool durable = co_await engine.log->UntilDurable(position, executor);
  co_return durable ? Status() : Error(Code::kUnavailable, "the log has failed");
}

Task<Status> AwaitSynced(Engine& engine, Position position, Executor& executor) {
  const bool synced = co_await engine.log->UntilSynced(position, executor);
  co_return synced ? Status() : Error(Code::kUnavailable, "the log has failed");
}

Status BlockUntilSynced(Engine& engine, Position position) {
  RunLoop loop;
  return loop.Wait(AwaitSynced(engine, position, loop));
}

}  // namespace baton
