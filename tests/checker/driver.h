#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::history {

// One client's way to a database, in this process or behind a server. Calls block. Between Begin
// and End they belong to that transaction, and otherwise each stands alone.
//
// Threads: the one that made it.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual Status Begin(const TransactionOptions& options) = 0;
  // Follows every Begin, even a failed one. Rolls back what has not committed.
  virtual void End() = 0;

  virtual Result<std::optional<Entry>> Get(const std::string& key, Locking locking) = 0;
  virtual Result<std::vector<Item>> Scan(const ScanOptions& options) = 0;
  virtual Result<std::uint64_t> Count(const KeyRange& range) = 0;
  virtual Result<Tally> Clear(const KeyRange& range) = 0;

  // Only in a transaction.
  virtual Status Write(const Operation& write) = 0;
  virtual Status Savepoint(const std::string& name) = 0;
  virtual Status RollBackTo(const std::string& name) = 0;
  virtual Result<baton::Commit> Commit() = 0;

  // Only outside one.
  virtual Result<OneShotResult> Apply(const OneShot& request) = 0;
};

}  // namespace baton::history
