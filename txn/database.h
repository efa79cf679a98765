#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/caller.h"
#include "txn/engine.h"
#include "txn/figure.h"
#include "txn/maintenance.h"
#include "txn/options.h"
#include "txn/recovery/data_directory.h"
#include "txn/recovery/loader.h"
#include "txn/watch/change_feed.h"

namespace baton {

// A data directory, open. Requests are coroutines that never block their thread on a key lock or a
// sync. See also Transaction, Watch, and standalone.h for ranges.
//
// Threads:  any method, from any thread that is the executor which it names.
// Lifetime: outlives its transactions and requests. Destroying it closes it.
class Database {
 public:
  // Creates the directory if need be, and otherwise recovers it.
  static Result<std::unique_ptr<Database>> Open(DatabaseOptions options);

  // Makes a new directory that holds what `fill` loads. That returns the newest position which it
  // knows the data's earlier history to have reached. Versions go on from far beyond it.
  static Status Rebuild(DatabaseOptions options,
                        const std::function<Result<Position>(Loader&)>& fill);

  ~Database();

  // Flushes and seals the log. Only the destructor may follow, and a process that is ending can
  // spare itself that: it does no more than free every key.
  void Close();

  // For the requests that start from now on.
  void SetLimits(const Limits& limits) { engine_.SetLimits(limits); }

  // The newest durable value. It waits for the key's lock only if it finds the key overdue.
  Task<Result<std::optional<Entry>>> Get(std::string_view key, Executor& executor,
                                         Instant deadline = Instant::max());

  Task<Result<OneShotResult>> Apply(OneShot request, Caller caller);

  // The two halves of an Apply of one write, for a caller that would rather not build one. See
  // TryWriteAlone. Give what the second yields to OutcomeOfWrite.
  std::optional<OperationResult> TryWrite(const Operation& write);
  WaitList::Waiter UntilDurable(Position version, Executor& executor) const {
    return engine_.log->UntilDurable(version, executor);
  }

  // A hint that requests for these keys are about to start. See Index::Prefetch.
  void Prefetch(std::span<const std::string_view> keys) const {
    const EpochGuard guard;
    engine_.store.index().Prefetch(keys);
  }

  // Hold one while starting a burst of requests, so that they share a sync.
  wal::Log::FlushBatchScope BatchFlushes() const { return wal::Log::FlushBatchScope(*engine_.log); }

  std::vector<Figure> Figures() const;
  const WaitStats& waits() const { return engine_.waits; }
  const LockTable& locks() const { return engine_.locks; }
  const Clock& clock() const { return engine_.clock(); }

  // Tells one data directory's log from another's.
  wal::LogId id() const { return directory_ ? directory_->id() : 0; }

  ChangeFeed& feed() { return *feed_; }
  Maintenance& maintenance() { return *maintenance_; }
  Engine& engine() { return engine_; }

 private:
  explicit Database(DatabaseOptions options) : engine_(std::move(options)) {}

  Status OpenOnDisk();
  Status OpenArchive();

  std::optional<DataDirectory> directory_;  // Unless nothing is durable.
  Engine engine_;
  std::unique_ptr<wal::Archiver> archiver_;
  std::optional<Checkpointer> checkpointer_;
  std::optional<ChangeFeed> feed_;
  std::optional<Maintenance> maintenance_;
};

}  // namespace baton
