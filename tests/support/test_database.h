#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/run_loop.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"
#include "tests/support/temp_dir.h"
#include "txn/database.h"
#include "txn/transaction.h"

namespace baton {

// The real engine on a fake clock, with its log and real RocksDB on a fake disk.
// Nothing is pruned, timed out or checkpointed unless the test asks for it, or turns that on in the
// options.
//
// Threads: the constructing one. Others use database() with a RunLoop of their own.
class TestDatabase {
 public:
  static DatabaseOptions DefaultOptions();

  explicit TestDatabase(DatabaseOptions options = DefaultOptions());

  // Both stop the engine and open it again. After a failure there is no database().
  Status Restart() { return RestartOn(nullptr); }
  Status RestartOn(std::unique_ptr<FakeDisk> disk);

  Database& database() { return *database_; }
  Maintenance& maintenance() { return database_->maintenance(); }
  FakeDisk& disk() { return *disk_; }
  FakeClock& clock() { return clock_; }
  RunLoop& loop() { return loop_; }
  const Path& path() const { return directory_.path(); }
  std::uint64_t Figure(std::string_view name) const;

  template <typename T>
  T Wait(Task<T> task) {
    return loop_.Wait(std::move(task));
  }

  Task<Result<OneShotResult>> StartApply(OneShot request);
  Result<OneShotResult> Apply(OneShot request) { return Wait(StartApply(std::move(request))); }

  // These must succeed.
  Position Put(std::string key, std::string value);
  Position Delete(std::string key);
  std::optional<std::string> Get(std::string_view key);
  std::unique_ptr<Transaction> Begin(TransactionOptions options = {});

 private:
  Status Open();

  TempDir directory_;
  FakeClock clock_;
  std::unique_ptr<FakeDisk> disk_ = std::make_unique<FakeDisk>();
  DatabaseOptions options_;
  RunLoop loop_;
  std::unique_ptr<Database> database_;
};

}  // namespace baton
