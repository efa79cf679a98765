#pragma once

// A Txn that cannot write needs no locks. It runs on a snapshot, and so waits for nobody and holds
// up nobody.

#include "server/etcd/handlers.h"

namespace baton::server::etcd {

bool IsReadOnly(const pb::TxnRequest& txn);

// Fails as NotLeader unless this node leads.
Answer<pb::TxnResponse> RunReadOnly(Context& context, const pb::TxnRequest& txn);

}  // namespace baton::server::etcd
