#pragma once

// Deciding whether a transaction that writes can be given a place in the serial order.
// docs/transactions.md argues why this is enough.
//
// A writer is ordered at its commit position `c`, unless something that it read has been
// overwritten: then it must come no later than the overwriter, at `p < c`. That is possible only if
// everything that must come before it lies below `p`: its snapshot, the versions that it
// overwrites, and the stamps of all who read those.
//
// Versions and watches show the order of commits, so `p < c` is also refused wherever somebody
// relies on that order: the writer itself if it is strict, the next holder of a key with a
// lifetime, and an open watch.

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "baton/status.h"
#include "storage/versions/record.h"
#include "txn/ssi/read_set.h"

namespace baton {

struct CommitPlan;
struct Engine;

// A new version for a record whose lock the committer holds.
struct PendingWrite {
  Record* record;
  std::unique_ptr<Version> version;
};

// What has become of the versions that a transaction read.
struct Staleness {
  // Of several overwriters, the earliest in the serial order.
  struct Overwrite {
    void Note(std::string_view overwritten, Position overwriter_serial) {
      if (overwriter_serial >= serial) return;
      serial = overwriter_serial;
      key = overwritten;
    }

    Position serial = kNever;
    std::string key;
  };

  Overwrite any;
  Overwrite of_lifetime;  // Among the versions that had one.
};

// Finds the staleness of a writer that has reserved `commit` and holds its slot. Waits for marks of
// earlier commits, never of later ones, so two committers cannot wait for each other.
Staleness RevisitReads(Engine& engine, const ReadSet& reads, Position snapshot, Position commit);

// Fails with CONFLICT unless the writer can be ordered at `stale.any.serial`, which is below
// `commit`. Waits until every commit before `start` has posted its stamps.
Status CheckOrder(Engine& engine, const CommitPlan& plan, const Staleness& stale, Position start,
                  Position commit);

// Keeps every later writer of what was read from being ordered at or before `serial`.
void StampReads(Engine& engine, const ReadSet& reads, Position serial);

// Takes the place of RevisitReads for a large read set, which would hold back V, and with it every
// other commit, for the whole walk. The walk is done before the slot is claimed, and from then on
// the other committers report their own overwrites. That costs them one load while nobody watches.
//
// Threads: Report on any. Begin and End on the large commits' thread, with no wait in between.
class OverwriteWatch {
 public:
  void Begin(Engine& engine, const ReadSet& reads, Position snapshot);
  // Waits until every commit before `start` has reported.
  Staleness End(Engine& engine, Position start);

  // For a committer that has reserved its position and not yet freed its slot.
  void Report(std::span<const PendingWrite> writes, Position serial);

 private:
  Padded<std::atomic<const ReadSet*>> reads_{nullptr};
  std::mutex mutex_;       // A leaf. Keeps the read set alive for reporters.
  Position snapshot_ = 0;  // Set before the read set.
  Staleness found_;
};

}  // namespace baton
