#pragma once

// Runs a one-shot's conditions and operations in order, on keys and ranges that are locked. What
// each write does to its key is in write.h.

#include <cstdint>
#include <string_view>

#include "base/recycler.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "storage/index/index.h"
#include "txn/commit/versioned_puts.h"
#include "txn/common/limits.h"
#include "txn/common/locked_key.h"

namespace baton {

using LockedKeys = RecycledMap<std::string_view, LockedKey>;

// Runs a get or a write of one key, leaves what it writes in `key`, and fills in `result`.
Status EvaluateOperation(const Operation& operation, const Clock& clock, LockedKey& key,
                         OperationResult& result);

// What a one-shot is evaluated on.
struct EvaluationEnv {
  LockedKeys& keys;  // All that it names, and all that it may clear.
  VersionedPuts& versioned;
  const LateLock& lock_late;
  const Index& index;  // For its ranges, in which nobody else can write.
  const Limits& limits;
  const Clock& clock;
  std::uint64_t reply_bytes_max;  // 0 for what the limits say.
};

// Runs a one-shot on the newest versions, and leaves its writes in `env.keys` and `env.versioned`.
// Its own versions are kThisCommit. Fails with LOCK_BUSY if `env.lock_late` does.
Result<OneShotResult> EvaluateOneShot(const OneShot& request, const EvaluationEnv& env);

// What Operation::Fail gives.
Status FailedOnRequest(std::string_view reason);

}  // namespace baton
