#pragma once

#include <map>
#include <string>
#include <string_view>

#include "baton/status.h"
#include "replication/node.h"

namespace baton::server {

// How a server takes its place in a cluster.
struct ClusterOptions {
  std::string name;
  // At most one of these, and they matter only until the data directory is a member.
  std::map<std::string, std::string> founders;  // Their addresses, by name. This node is one.
  std::string join;                             // The address of any member.

  std::string address;       // At which others reach this node. Empty if it cannot tell.
  std::string etcd_address;  // At which etcd's clients do. Empty for none.
  replication::NodeOptions node;

  bool has_any() const { return !name.empty() || !founders.empty() || !join.empty(); }
};

// All fail with INVALID_ARGUMENT.
Status CheckMemberName(std::string_view name);
Status CheckMemberAddress(std::string_view address);
// From NAME=HOST:PORT,NAME=HOST:PORT.
Result<std::map<std::string, std::string>> ParseFounders(std::string_view text);

}  // namespace baton::server
