#pragma once

#include <optional>

#include "baton/one_shot.h"
#include "txn/engine.h"

namespace baton {

// The commonest one-shot, which is one put, delete or add, in the case that nothing stands in its
// way. It never waits, and needs no coroutine.
//
// The result must not be told to anyone before its version is durable. If there is none then
// nothing has been written, and Apply will wait for what was in the way or say what is wrong.
std::optional<OperationResult> TryWriteAlone(Engine& engine, const Operation& write);

}  // namespace baton
