#pragma once

// Lifetimes running out. That is a commit like any other, made by whoever holds the key's lock, so
// snapshots, validation, the log and watches need to know nothing of time.

#include <span>

#include "base/task.h"
#include "baton/status.h"
#include "txn/engine.h"

namespace baton {

// Reads the clock only if there is a lifetime.
inline bool IsOverdue(const Version& version, const Clock& clock) {
  return version.expires_at != 0 && version.expires_at <= clock.SteadyTime();
}

// Commits the deletes of these records, which the caller has locked, and returns without waiting
// for the sync. Their user keys are in order.
Task<Result<Position>> CommitExpiry(Engine& engine, std::span<Record* const> overdue,
                                    Executor& here);

}  // namespace baton
