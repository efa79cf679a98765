#include "server/quota/available_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/control_groups.h"

namespace baton::server {

std::uint64_t AvailableMemory(const Path& root) {
  std::uint64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const Path& group : ControlGroups("memory", root)) {
    for (const char* const file : {"memory.max", "memory.limit_in_bytes"}) {  // Versions 2 and 1.
      std::uint64_t limit = 0;
      if (std::ifstream(group / file) >> limit) least = std::min(least, limit);
    }
  }
  return least;
}

}  // namespace baton::server
