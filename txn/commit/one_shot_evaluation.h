#pragma once

// Runs a one-shot's conditions and operations in order, on keys that are locked. What each write
// does to its key is in write.h.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/recycler.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/limits.h"
#include "txn/common/locked_key.h"

namespace baton {

using LockedKeys = RecycledMap<std::string_view, LockedKey>;

// Checks all that does not depend on the data, and returns the bytes that it may write.
Result<std::uint64_t> CheckOneShot(const OneShot& request, const Limits& limits);

// Runs one operation, leaves what it writes in `key`, and fills in `result`.
Status EvaluateOperation(const Operation& operation, const Clock& clock, LockedKey& key,
                         OperationResult& result);

// Locks a key that is known only now, or returns null if that would mean waiting.
using LateLock = std::function<Record*(const std::string& key)>;

// Runs a one-shot on the newest versions of `keys`, which are all that it names, and leaves its
// writes there. Its own versions are kThisCommit. Fails with LOCK_BUSY if `lock_late` does.
Result<OneShotResult> EvaluateOneShot(const OneShot& request, LockedKeys& keys,
                                      const LateLock& lock_late, const Limits& limits,
                                      const Clock& clock);

}  // namespace baton
