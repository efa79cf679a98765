#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "base/cache_line.h"
#include "txn/common/locked_key.h"
#include "txn/ssi/stale_reads.h"
#include "wal/inserter.h"

namespace baton {

// Finds the stale reads of a transaction that has read very much.
//
// A commit usually revisits its reads while it holds a log slot. A long walk there would hold back
// V, and with it every other commit. So this walk is done before the slot is claimed, and from its
// start the other committers report their own overwrites. That costs them one load while no such
// walk is under way.
//
// Threads: NoteWrites on any. Begin and End on the large commits' thread, with no wait in between.
class LargeReadValidator {
 public:
  LargeReadValidator(const Index& index, wal::Inserter& inserter)
      : index_(index), inserter_(inserter) {}

  void Begin(const ReadSet& reads, Position snapshot);
  // Waits until every commit before `start` has reported.
  StaleReads End(Position start);

  // For a committer that has reserved its position and not yet freed its slot.
  void NoteWrites(std::span<const LockedKey> writes, Position serial);

 private:
  const Index& index_;
  wal::Inserter& inserter_;
  Padded<std::atomic<const ReadSet*>> reads_{nullptr};
  std::mutex mutex_;       // A leaf. Keeps the read set alive for reporters.
  Position snapshot_ = 0;  // Set before the read set.
  StaleReads found_;
};

}  // namespace baton
