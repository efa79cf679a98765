#pragma once

#include <sys/resource.h>

namespace baton {

// The usual soft limit of 1,024 is too low for a program with a socket for each client.
inline void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace baton
