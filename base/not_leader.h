#pragma once

#include <string>
#include <utility>

#include "baton/status.h"

namespace baton {

// The failure of a request that only a cluster's leader can run, on a node that does not lead. The
// request has done nothing, so it may be sent elsewhere. `leader` is where, if that is known.
inline Status NotLeader(std::string leader = {}) {
  std::string message = leader.empty() ? "this node does not lead its cluster, and knows no leader"
                                       : "this node does not lead its cluster; " + leader + " does";
  return {Code::kUnavailable, std::move(message), {.leader = std::move(leader)}};
}

inline bool IsNotLeader(const Status& status) {
  return !status.ok() && status.details().leader.has_value();
}

}  // namespace baton
