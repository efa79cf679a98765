#pragma once

#include <string_view>

#include "baton/status.h"
#include "txn/commit/commit_record.h"
#include "txn/commit/pipeline.h"
#include "txn/lock/lock_table.h"
#include "wal/entry.h"

namespace baton {

// Installs the commits that another node has made, while this one is being read.
//
// Each goes in as it did on the leader: under its keys' locks and a log slot, and over the versions
// that it replaces, which snapshots go on seeing. So a follower can become the leader as it stands.
//
// Threads: one at a time, while the log takes no records.
class FollowerApplier {
 public:
  struct Env {
    LockTable& locks;
    CommitPipeline& pipeline;
    const wal::Inserter& inserter;
    const Clock& clock;
  };

  explicit FollowerApplier(const Env& env) : env_(env) {}

  // Fails unless the entry is one that Apply could take. Any thread.
  static Status Check(const wal::LogEntry& entry);

  // For the next committed entry, which begins at `start`. Fails with LOCK_BUSY if a request from
  // when this node led still holds a key. A later call with the same entry goes on from there.
  Status Apply(const wal::LogEntry& entry, Position start);

  // The latest stamp of all that it has applied.
  UnixMillis newest_stamp() const { return newest_stamp_; }

 private:
  Status ApplyRecord(std::string_view record, Position commit);
  Status LockAndMakeVersions(CommitReader& reader, Position commit, Locker& locker,
                             WriteBatch& batch) const;

  const Env env_;
  UnixMillis newest_stamp_ = 0;
};

}  // namespace baton
