#pragma once

#include "baton/one_shot.h"
#include "etcd/rpc.pb.h"

namespace baton::server::etcd {

// `compare` has been checked.
Condition ConditionOf(const etcdserverpb::Compare& compare);

}  // namespace baton::server::etcd
