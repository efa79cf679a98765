#pragma once

#include <deque>
#include <memory>

#include "txn/commit/lease_table.h"
#include "txn/common/leadership.h"
#include "txn/follower_applier.h"
#include "txn/recovery/checkpointer.h"
#include "txn/recovery/data_directory.h"
#include "txn/recovery/member_file.h"
#include "wal/replicated_log.h"

namespace baton {

// The parts of a Database that consensus drives, when its directory is a member of a cluster.
//
// Lifetime: that of the database, until it is closed.
struct Replica {
  DataDirectory& directory;
  std::unique_ptr<MemberFile> member_file;
  wal::ReplicatedLog& log;
  Leadership& leadership;
  FollowerApplier applier;
  LeaseTable& leases;
  Checkpointer& checkpointer;

  // As recovery left them: the last entry that is in memory, and those in the files beyond it.
  wal::LogIndex applied;
  std::deque<wal::LogEntry> in_doubt;
};

}  // namespace baton
