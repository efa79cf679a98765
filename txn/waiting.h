#pragma once

// Where a request gives up its thread: for the log, and for other requests.

#include "base/task.h"
#include "baton/status.h"
#include "txn/common/pacer.h"
#include "txn/engine.h"

namespace baton {

// Both fail with UNAVAILABLE if the log fails first.
Task<Status> AwaitDurable(Engine& engine, Position position, Executor& executor);
Task<Status> AwaitSynced(Engine& engine, Position position, Executor& executor);
// For a background thread.
Status BlockUntilSynced(Engine& engine, Position position);

}  // namespace baton
