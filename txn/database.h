#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/one_shot.h"
#include "base/status.h"
#include "base/task.h"
#include "txn/caller.h"
#include "txn/data_directory.h"
#include "txn/engine.h"
#include "txn/maintenance.h"
#include "txn/options.h"

namespace baton {

// A data directory, open. Requests are coroutines that never block their thread on a key lock or a
// sync. See also Transaction, and standalone.h for ranges.
//
// Threads:  any method, from any thread that is the executor which it names.
// Lifetime: outlives its transactions and requests. Destroying it flushes and seals the log.
class Database {
 public:
  struct Figure {
    std::string_view name;
    std::uint64_t value;
  };

  // Creates the directory if need be, and otherwise recovers it.
  static Result<std::unique_ptr<Database>> Open(DatabaseOptions options);

  // The newest durable value. `key` must outlive the task.
  Task<Result<std::optional<Entry>>> Get(std::string_view key, Executor& home);

  Task<Result<OneShotResult>> Apply(OneShot request, Caller caller);

  // Hold one while starting a burst of requests, so that they share a sync.
  wal::Log::Plug Plug() const { return wal::Log::Plug(*engine_.log); }

  // Counts since the start, and present levels.
  std::vector<Figure> Figures() const;
  const WaitStats& waits() const { return engine_.waits; }
  const LockTable& locks() const { return engine_.locks; }
  const Clock& clock() const { return engine_.clock(); }

  Maintenance& maintenance() { return *maintenance_; }
  Engine& engine() { return engine_; }

 private:
  Database(DataDirectory directory, DatabaseOptions options)
      : directory_(std::move(directory)), engine_(std::move(options)) {}

  DataDirectory directory_;
  Engine engine_;
  std::optional<Maintenance> maintenance_;
};

}  // namespace baton
