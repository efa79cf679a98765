#include "server/available_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace baton::server {

std::uint64_t AvailableMemory(const Path& root) {
  std::uint64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(root / "proc/self/cgroup");
  // "0::/path" in version 2, and "4:memory:/path" in version 1.
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) continue;
    const Path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    // A parent's limit binds too. In a container, only the topmost may be there.
    for (Path group = Path(line.substr(line.find('/') + 1));; group = group.parent_path()) {
      std::ifstream file(mount / group / (unified ? "memory.max" : "memory.limit_in_bytes"));
      if (std::uint64_t limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace baton::server
