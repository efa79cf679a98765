#pragma once

// Where a request gives up its thread: for the log, and for other requests.

#include "base/status.h"
#include "base/task.h"
#include "txn/engine.h"
#include "txn/pacer.h"

namespace baton {

// Both fail with UNAVAILABLE if the log fails first.
Task<Status> AwaitDurable(Engine& engine, Position position, Executor& home);
Task<Status> AwaitSynced(Engine& engine, Position position, Executor& home);
// For a background thread.
Status BlockUntilSynced(Engine& engine, Position position);

}  // namespace baton
