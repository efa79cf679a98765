#pragma once

#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/caller.h"
#include "txn/engine.h"

namespace baton {

// Runs a one-shot. It locks every key that it names, in order, and works on the newest versions.
// With no snapshot it has nothing to conflict on, so every waiter in a queue commits.
//
// The answer, even a failed condition, comes only once all that it shows is durable.
Task<Result<OneShotResult>> Apply(Engine& engine, OneShot request, Caller caller);

}  // namespace baton
