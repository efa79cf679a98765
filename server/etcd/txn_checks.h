#pragma once

// What etcd refuses of a request on keys without looking at the data.

#include "baton/status.h"
#include "etcd/rpc.pb.h"

namespace baton::server::etcd {

Status Check(const etcdserverpb::RangeRequest& request);
Status Check(const etcdserverpb::PutRequest& request);
Status Check(const etcdserverpb::DeleteRangeRequest& request);
Status Check(const etcdserverpb::TxnRequest& request);

}  // namespace baton::server::etcd
