#pragma once

#include <absl/container/inlined_vector.h>

#include "txn/common/locked_key.h"

namespace baton {

// What one commit installs: the evaluated versions of keys whose locks the committer holds.
struct WriteBatch {
  absl::InlinedVector<LockedKey, 2> writes;  // Each has a version. User keys are in key order.
  bool is_expiry = false;                    // Its deletes are lifetimes running out.
};

}  // namespace baton
