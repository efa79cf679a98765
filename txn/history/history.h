#pragma once

#include <optional>
#include <string>

#include "base/background_thread.h"
#include "base/durable_horizon.h"
#include "base/task.h"
#include "storage/index/index.h"
#include "txn/common/caller.h"
#include "txn/common/leadership.h"
#include "txn/history/past_reader.h"

namespace baton {

// Reads of the past. They see the commits up to a durable position, in commit order, so they take
// no snapshot, leave no stamp and never conflict.
//
// Whatever may touch the disk runs on one thread of its own, a short step at a time.
//
// Threads:  any method, from any thread. Tasks start and end on the caller's executor.
// Lifetime: no task is under way when it is destroyed.
class History {
 public:
  struct Env {
    const Index& index;
    wal::Log& log;
    const DurableHorizon& durable;
    const Leadership& leadership;
    const CurrentLimits& limits;
    const Clock& clock;
  };

  // Without a store there are no files, and every read fails.
  History(const Env& env, HistoryStore* store, std::function<Status()> checkpoint);

  // The oldest position that can be read.
  Position floor() const { return store_ != nullptr ? store_->floor() : env_.durable.position(); }
  Status CheckKept(Position position) const;

  // Fails with HISTORY_GONE below the floor, and with OUT_OF_RANGE in the future.
  Task<Result<Position>> Resolve(When when, Caller caller);

  Task<Result<std::optional<Entry>>> Get(std::string key, When when, Caller caller);
  Task<Result<Page>> Scan(ScanOptions options, When when, Caller caller);
  Task<Result<Tally>> Count(KeyRange range, When when, Caller caller);

  // Makes sure that this node has all commits up to then, or if that is unset, up to now. Any
  // member of a cluster will do for what it has seen a later commit than. For the rest it must
  // lead.
  Task<Status> ConfirmKnown(const std::optional<When>& when, Executor& executor) const;

  // For those who read in other ways: await that and the next, and then enter the thread. Look
  // whether the result is still wanted on arrival, or work that was given up would pile up there.
  Task<Status> AwaitInFiles(Position position) { return env_.log.AwaitSynced(position, thread_); }
  Executor& thread() { return thread_; }
  // On thread(). Null if there are no files.
  PastReader* reader() { return reader_ ? &*reader_ : nullptr; }
  Result<Position> PositionOf(const When& when, Position newest);

  const Env& env() const { return env_; }

 private:
  bool IsKnown(const When& when) const;
  UnixMillis TimeOf(const When& when) const;
  Status CheckVersion(Position version, Position newest) const;
  // Runs `read(position)` on thread(), unless the caller has gone by the time its turn comes.
  template <typename T, typename Read>
  Task<Result<T>> ReadAt(When when, Caller caller, Read read);
  // On thread(): visits the range, and lets others in between steps.
  Task<Status> Walk(KeyRange range, bool reverse, Position at, std::stop_token stop,
                    std::function<bool(const Row&)> visit);
  Task<Result<Page>> FillPage(ScanOptions options, Position at, std::stop_token stop);
  Task<Result<Tally>> CountAt(KeyRange range, Position at, std::stop_token stop);
  // The key's newest version, if that is surely what it held at `at`.
  bool TryGetUnchanged(std::string_view key, Position at, std::optional<Entry>& found) const;

  const Env env_;
  HistoryStore* const store_;
  std::optional<PastReader> reader_;
  BackgroundThread thread_{"baton-history"};  // Last, so that it stops first.
};

}  // namespace baton
