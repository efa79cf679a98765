#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/durable_horizon.h"
#include "base/wait_stats.h"
#include "baton/status.h"
#include "txn/figure.h"
#include "txn/history/history.h"
#include "txn/maintenance.h"
#include "txn/one_shot.h"
#include "txn/options.h"
#include "txn/recovery/recovery.h"
#include "txn/replica.h"
#include "txn/transaction.h"
#include "txn/watch/change_feed.h"
#include "txn/watch/watch.h"

namespace baton {

// An open data directory. It owns the parts of the engine, and gives each the few others that it
// uses, in that part's `Env`. Each part is thread-safe by itself, and there is no lock over them.
//
// Requests come in through one_shots(), Transaction, autocommit.h, OpenWatch, history() and
// lessor(). They are coroutines, and never block their thread on a key lock, a sync or the disk.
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

  // Flushes and seals the log, once all transactions, requests and watches are gone. Only the
  // destructor may follow, and a process that is ending can spare itself that: it does no more than
  // free every key.
  void Close();

  // For the requests that start from now on.
  void SetLimits(Limits limits);

  const OneShotRunner& one_shots() const { return serving_->one_shots; }
  std::unique_ptr<Watch> OpenWatch(Watch::Options options, Executor& executor);
  History& history() { return serving_->history; }
  Lessor& lessor() { return serving_->lessor; }
  LeaseTable& leases() { return leases_; }
  const SnapshotSource& snapshots() const { return serving_->snapshots; }

  // A hint that requests for these keys are about to start. See Index::Prefetch.
  void Prefetch(std::span<const std::string_view> keys) const {
    const EpochGuard guard;
    store_.index().Prefetch(keys);
  }

  // Hold one while starting a burst of requests, so that they share a sync.
  wal::Log::FlushBatchScope BatchFlushes() const { return wal::Log::FlushBatchScope(*log_); }

  // To be looked at.
  std::vector<Figure> Figures() const;
  const Store& store() const { return store_; }
  const SystemTables& system_tables() const { return system_tables_; }
  const WaitQueues& lock_queues() const { return locks_.queues(); }
  const MemoryLimit& memory() const { return memory_; }
  const Limits& limits() const { return *limits_; }
  const WaitStats& waits() const { return waits_; }
  const Clock& clock() const { return *options_.clock; }
  const Leadership& leadership() const { return leadership_; }
  Position durable() const { return durable_.position(); }
  bool is_unused() const { return is_unused_; }  // It had never had a commit when it was opened.
  // Tells this data's history from any other.
  wal::LogId id() const { return directory_ ? directory_->id() : 0; }

  // For the program that runs it.
  wal::Log& log() { return *log_; }
  // Null unless it is a member of a cluster. If it is, it commits nothing by itself.
  Replica* replica() { return replica_ ? &*replica_ : nullptr; }
  Maintenance& maintenance() { return *maintenance_; }
  Executor& large_commit_thread() { return large_commits_.thread(); }

 private:
  friend Transaction::Transaction(Database& database, Executor& executor);

  // The parts that need an open log.
  struct Serving {
    explicit Serving(Database& db);

    Validator validator;
    ReadOnlyValidator read_only_validator;
    CommitPipeline pipeline;
    SnapshotSource snapshots;
    Committer committer;
    OneShotRunner one_shots;
    History history;
    Transaction::Env transactions;
    Expirer expirer;
    Lessor lessor;
    ChangeFeed feed;
  };

  explicit Database(DatabaseOptions options);

  Loader MakeLoader();
  TierWriter MakeTierWriter();
  Status OpenInMemory();
  Status OpenOnDisk();
  Status OpenLog(const wal::LogState& state);
  Status OpenReplicatedLog(Recovered& recovered);
  Status OpenReplica(Recovered& recovered);
  Status OpenArchive();
  Status OpenHistory(Tier& tier);

  const DatabaseOptions options_;
  std::optional<DataDirectory> directory_;  // Unless nothing is durable.
  CurrentLimits limits_{Limits()};
  MemoryLimit memory_{limits_, options_.memory_in_use,
                      [this] { return collector_.HelpDefragment(limits_->memory_bytes); }};
  WaitStats waits_;

  Store store_{waits_};
  IdempotencyTable ids_{limits_, clock()};
  LeaseTable leases_{limits_, clock()};
  SystemTables system_tables_{ids_, leases_};
  DurableHorizon durable_{waits_};
  Leadership leadership_{clock(), waits_};

  SnapshotRegistry snapshots_;
  RangeStamps range_stamps_{options_.range_stamps};
  WatchedKeys watched_keys_;
  Conflicts conflicts_;
  GarbageCollector collector_{{store_, snapshots_, durable_, memory_, clock(), options_.heap}};

  WorkQueues work_{store_, clock(), waits_};
  LockTable locks_{store_, work_, clock(), waits_, options_.grant_order};
  RetryGate retry_gate_{clock(), waits_};
  TransactionIds transaction_ids_;
  LargeCommits large_commits_;

  // Set, in this order, once recovery is done.
  std::unique_ptr<wal::Log> log_;
  std::unique_ptr<wal::Archiver> archiver_;
  std::optional<HistoryStore> history_store_;
  std::optional<Serving> serving_;
  std::optional<Checkpointer> checkpointer_;
  std::optional<Replica> replica_;
  std::optional<Maintenance> maintenance_;
  bool is_unused_ = false;
};

}  // namespace baton
