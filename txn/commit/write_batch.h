#pragma once

#include <absl/container/inlined_vector.h>

#include <string_view>

#include "base/recycler.h"
#include "txn/commit/versioned_puts.h"
#include "txn/common/caller.h"
#include "txn/common/locked_key.h"

namespace baton {

// What one commit installs: the evaluated versions of keys whose locks the committer holds.
struct WriteBatch {
  bool empty() const { return writes.empty() && versioned == nullptr; }

  // Each has a version. User keys are in key order.
  absl::InlinedVector<LockedKey, 2, RecyclingAllocator<LockedKey>> writes;
  bool is_expiry = false;   // Its deletes are lifetimes running out.
  bool unhurried = false;   // Its sync may wait a moment for other commits to share it.
  std::string_view writer;  // For the history.
  const LeaseRights* lease_rights = nullptr;
  // Null if there are none. They join `writes` once `lock_versioned` has locked their keys.
  VersionedPuts* versioned = nullptr;
  const LateLock* lock_versioned = nullptr;
};

}  // namespace baton
