#include "txn/waiting.h"

#include "base/error.h"
#include "base/run_loop.h"

namespace baton {

Task<Status> AwaitDurable(Engine& engine, Position position, Executor& home) {
  const bool durable = co_await engine.log->UntilDurable(position, home);
  co_return durable ? Status() : Error(Code::kUnavailable, "the log has failed");
}

Task<Status> AwaitSynced(Engine& engine, Position position, Executor& home) {
  const bool synced = co_await engine.log->UntilSynced(position, home);
  co_return synced ? Status() : Error(Code::kUnavailable, "the log has failed");
}

Status BlockUntilSynced(Engine& engine, Position position) {
  RunLoop loop;
  return loop.Wait(AwaitSynced(engine, position, loop));
}

}  // namespace baton
