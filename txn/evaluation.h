#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "storage/versions/record.h"
#include "txn/common/limits.h"

namespace baton {

// A key that a one-shot has locked, and what the one-shot will write to it.
struct Cell {
  Record* record = nullptr;
  std::unique_ptr<Version> written;
};

using Cells = std::map<std::string_view, Cell>;

// Checks all that does not depend on the data, and returns the bytes that it may write.
Result<std::uint64_t> CheckOneShot(const OneShot& request, const Limits& limits);

// Runs one operation on its key's cell, and fills in `result`.
Status Perform(const Operation& operation, const Clock& clock, Cell& cell, OperationResult& result);

// Locks a key that is known only now, or returns null if that would mean waiting.
using LateLock = std::function<Record*(const std::string& key)>;

// Runs a one-shot on the newest versions of `cells`, which hold every key that it names, and leaves
// its writes there. Its own versions are kThisCommit. Fails with LOCK_BUSY if `lock_late` does.
Result<OneShotResult> Evaluate(const OneShot& request, Cells& cells, const LateLock& lock_late,
                               const Limits& limits, const Clock& clock);

}  // namespace baton
