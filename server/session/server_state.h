#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>

#include "base/background_thread.h"
#include "base/cache_line.h"
#include "base/clock.h"
#include "base/reloadable.h"
#include "server/access/tokens.h"
#include "server/monitoring/stall_monitor.h"
#include "server/quota/connection_limiter.h"
#include "server/quota/limits.h"
#include "server/quota/resource.h"
#include "server/session/cluster.h"

namespace baton::server {

// What all the workers share, apart from the database.
//
// Threads:  any, except where a member's own type says otherwise.
// Lifetime: outlives the workers.
struct ServerState {
  Reloadable<ServerLimits> limits{ServerLimits()};
  Reloadable<Tokens> tokens{Tokens()};
  std::function<std::uint64_t()> memory_in_use = [] { return 0; };
  std::function<std::uint64_t()> memory_resident = [] { return 0; };
  std::chrono::microseconds busy_poll{0};  // Set before there are workers.
  Cluster* cluster = nullptr;              // Likewise. Null on a lone server.
  const Instant started = Clock::System().Now();

  ConnectionLimiter connections;
  Padded<Usage> usage{};
  std::atomic<int> awaiting_reply_room = 0;  // Requests in any worker's ReplyMemoryQueue.

  // For the events that no worker counts.
  std::atomic<std::uint64_t> failed_reloads = 0;
  std::atomic<UnixMillis> certificate_expiry = 0;
  StallMonitor disk;

  // Decodes and runs the one-shots that would keep a worker from its other requests.
  BackgroundThread large_apply_thread{"baton-bulk"};
};

}  // namespace baton::server
