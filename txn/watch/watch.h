#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "base/durable_horizon.h"
#include "base/executor.h"
#include "base/task.h"
#include "baton/status.h"
#include "baton/types.h"
#include "txn/common/limits.h"
#include "txn/ssi/watched_keys.h"
#include "txn/watch/change_feed.h"

namespace baton {

// The synced changes to a range, in commit order: from the disk while it is behind, and from
// the change feed once it has caught up.
//
// Threads:  its executor, except Stop. One Next at a time.
// Lifetime: no Next is under way when it is destroyed.
class Watch {
 public:
  struct Env {
    ChangeFeed& feed;
    History& history;
    WatchedKeys& watched_keys;
    wal::Log& log;
    const DurableHorizon& durable;
    const CurrentLimits& limits;
    const Clock& clock;
  };

  struct Options {
    KeyRange range;
    std::optional<Position> after;  // If unset, from now on.
    std::chrono::milliseconds progress{5000};
    std::uint64_t history = 0;  // That `after` came with. If 0, it is taken on trust.
    bool with_previous = false;
    // `after` is a mere bound: it may lie in the future, or where a restart has left a gap.
    bool after_is_bound = false;
  };

  Watch(const Env& env, Options options, Executor& executor);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // Before the first Next. `gather` is awaited, on its executor, before more than a little
  // memory is taken for a result, and with 0 if that comes to nothing. So a caller can make watches
  // take turns.
  void OnGather(std::function<Task<>(std::uint64_t bytes)> gather);

  // The next changes, or a progress mark if there have been none for a while. The first result is a
  // mark. A transaction is split only if it exceeds a page. Not to be called after a failure.
  Task<Result<Changes>> Next();

  // Asks for a mark as soon as all changes up to `version` have been given. Others may come first.
  void RequestProgress(Position version);

  // Any thread. Makes Next fail with ABORTED.
  void Stop();

 private:
  class State;  // Lives on the feed's thread.

  const std::shared_ptr<State> state_;
  Executor& executor_;
};

}  // namespace baton
