#pragma once

#include "server/cluster/options.h"
#include "server/cluster/peers.h"
#include "txn/options.h"

namespace baton::server {

// Makes a data directory that is no member yet into one, by founding a cluster or by joining one.
// It blocks for as long as the others take to appear, and logs what it waits for.
//
// Founders learn each other's ids before any of them begins. So each knows the others by their data
// directories from the start, and one that comes back with an empty disk is refused.
Status Enroll(const DatabaseOptions& database, const ClusterOptions& options, Peers& peers);

}  // namespace baton::server
