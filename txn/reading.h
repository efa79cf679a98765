#pragma once

// Serializable reads for those who write nothing. docs/transactions.md argues why this is enough.
//
// Such a reader is ordered at its snapshot `s`. It stamps what it reads with `s`, so that no later
// writer of that can be ordered before it, and fails if an earlier one already was. It stamps and
// then loads the mark, while a writer marks and then loads the stamps, so one sees the other.

#include <optional>
#include <string_view>

#include "base/task.h"
#include "baton/key_range.h"
#include "baton/status.h"
#include "txn/engine.h"

namespace baton {

// Both need the snapshot to be pinned, and checked afterwards. A CONFLICT is reported only once its
// cause is durable, so that a new snapshot will not meet it again.
Task<Status> CertifyKey(Engine& engine, std::string_view key, Position snapshot,
                        Executor& executor);
Task<Status> CertifyRange(Engine& engine, const KeyRange& range, Position snapshot,
                          Executor& executor);

// A read that is its own transaction, at the durable horizon. It pins nothing and never conflicts.
// If it finds the key overdue it becomes a one-shot, which may wait for the lock.
Task<Result<std::optional<Entry>>> ReadDurable(Engine& engine, std::string_view key,
                                               const Caller& caller);
// Returns false if that would fail or wait.
bool TryReadDurable(Engine& engine, std::string_view key, std::optional<Entry>& found);

// A snapshot of `range` that needs no certifying. It commits an empty record whose stamp keeps
// every later writer of the range from being ordered before it, and waits until that is durable.
Task<Result<Snapshot>> Fence(Engine& engine, const KeyRange& range, Executor& executor);

}  // namespace baton
