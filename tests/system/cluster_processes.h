#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/system/server_process.h"

namespace baton {

// Real servers that have founded a cluster on loopback. Their names are "a", "b", "c" and so on.
//
// Threads: as ServerProcess.
class ClusterProcesses {
 public:
  // Returns once all of them listen, and one leads.
  explicit ClusterProcesses(int size = 3, std::vector<std::string> flags = {});

  ServerProcess& operator[](const std::string& name) { return servers_.at(name); }
  std::vector<std::string> names() const;
  std::string addresses() const;  // With commas between them.

  // Each waits until a running server says that it leads, and gives a name.
  std::string Leader();
  std::string Follower();  // One that runs.

  // A new server, which has yet to be launched with --join.
  ServerProcess& Add(const std::string& name);

 private:
  const std::vector<std::string> flags_;
  std::map<std::string, ServerProcess> servers_;
};

}  // namespace baton
