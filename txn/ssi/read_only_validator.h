#pragma once

#include <string_view>

#include "base/durable_horizon.h"
#include "base/task.h"
#include "baton/key_range.h"
#include "baton/status.h"
#include "storage/store.h"
#include "txn/ssi/conflicts.h"
#include "txn/ssi/range_stamps.h"
#include "wal/inserter.h"

namespace baton {

// The SSI check for requests that write nothing. docs/serializability.md argues why it is enough.
//
// Such a reader is ordered at its snapshot `s`. It stamps what it reads with `s`, so that no later
// writer of that can be ordered before it, and fails if an earlier one already was. It stamps and
// then loads the commit intent, while a writer sets its intent and then loads the stamps, so at
// least one of them sees the other.
//
// Threads: any method, from any thread. None blocks it.
class ReadOnlyValidator {
 public:
  struct Env {
    Store& store;
    RangeStamps& range_stamps;
    wal::Inserter& inserter;
    const DurableHorizon& durable;
    Conflicts& conflicts;
    WaitStats& waits;
  };

  // What a reader finds on a record that it has stamped.
  struct Verdict {
    bool valid() const { return intent == kNever && overwriter == kNever; }

    const Version* version = nullptr;  // What the snapshot sees; null without a record.
    Position intent = kNever;          // If set, the verdict must wait for this commit.
    Position overwriter = kNever;      // If set, a commit that is ordered before the snapshot.
  };

  explicit ReadOnlyValidator(const Env& env) : env_(env) {}

  // Both need the snapshot to be pinned, and checked afterwards. A CONFLICT is reported only once
  // its cause is durable, so that a new snapshot will not meet it again.
  Task<Status> ValidateKey(std::string_view key, Position snapshot, Executor& executor);
  Task<Status> ValidateRange(const KeyRange& range, Position snapshot, Executor& executor);

  // Reads one key at D, without pinning a snapshot. Under an EpochGuard.
  Verdict ReadAtDurable(std::string_view key);
  // Waits until what made such a read invalid is out of the way. Then read again.
  Task<Status> AwaitObstacle(Verdict verdict, Executor& executor);

 private:
  // These two under an EpochGuard.
  static Verdict ValidateRead(const Record& record, Position snapshot);
  Verdict StampAndValidate(std::string_view key, Position snapshot);

  const Env env_;
};

}  // namespace baton
