#pragma once

// Many connections that each do a little of everything. A crowd keeps no journal, so it may be
// killed at any moment, and then leaves a lock, a snapshot and watches for the server to clear up.

#include <chrono>
#include <cstdint>

#include "baton/client.h"

namespace baton::stress {

struct CrowdOptions {
  client::ClientOptions client;
  std::uint64_t seed = 1;
  std::chrono::seconds duration{60};
  int rate = 25;  // Operations a second, over all connections.
};

// Fails if the server is ever away.
Status RunCrowd(const CrowdOptions& options);

}  // namespace baton::stress
