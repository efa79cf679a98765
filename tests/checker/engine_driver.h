#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "base/run_loop.h"
#include "tests/checker/driver.h"
#include "txn/database.h"
#include "txn/transaction.h"

namespace baton::history {

// Calls the engine directly. `loop` is the calling thread's.
class EngineDriver final : public Driver {
 public:
  EngineDriver(Database& database, RunLoop& loop)
      : EngineDriver(database, loop, [&loop] { loop.RunOnce(); }) {}
  // `run_once` waits until something has been posted to `loop`, and runs that.
  EngineDriver(Database& database, Executor& loop, std::function<void()> run_once)
      : database_(database), loop_(loop), run_once_(std::move(run_once)) {}

  // Begins, and tells whether the transaction's id has committed before.
  Result<baton::Commit> Start(const TransactionOptions& options);
  Status Begin(const TransactionOptions& options) override { return Start(options).status(); }
  void End() override { transaction_.reset(); }
  Result<std::optional<Entry>> Get(const std::string& key, Locking locking) override;
  Result<std::vector<Item>> Scan(const ScanOptions& options) override;
  Result<std::uint64_t> Count(const KeyRange& range) override;
  Result<Tally> Clear(const KeyRange& range) override;
  Status Write(const Operation& write) override;
  Status Savepoint(const std::string& name) override { return transaction_->Savepoint(name); }
  Status RollBackTo(const std::string& name) override { return transaction_->RollBackTo(name); }
  Result<baton::Commit> Commit() override;
  Result<OneShotResult> Apply(const OneShot& request) override;

 private:
  template <typename T>
  T Wait(Task<T> task);

  Database& database_;
  Executor& loop_;
  const std::function<void()> run_once_;
  std::optional<Transaction> transaction_;
};

}  // namespace baton::history
