#pragma once

#include <cstdint>
#include <functional>

#include "base/background_thread.h"
#include "base/cache_line.h"
#include "base/clock.h"
#include "base/reloadable.h"
#include "server/access/tokens.h"
#include "server/connections.h"
#include "server/limits.h"
#include "server/monitoring/stall_monitor.h"
#include "server/quota.h"

namespace baton::server {

// What the workers share beside the database. Each part says which threads may use it.
struct Commons {
  Reloadable<ServerLimits> limits{ServerLimits()};
  Reloadable<Tokens> tokens{Tokens()};
  std::function<std::uint64_t()> memory_in_use = [] { return 0; };
  std::function<std::uint64_t()> memory_resident = [] { return 0; };
  std::chrono::microseconds busy_poll{0};  // Set before there are workers.
  const Instant started = Clock::System().Now();

  Connections connections;
  Padded<Usage> usage{};
  std::atomic<int> awaiting_reply_room = 0;

  // For the events that no worker counts.
  std::atomic<std::uint64_t> failed_reloads = 0;
  std::atomic<UnixMillis> certificate_expiry = 0;
  StallMonitor disk;

  // Decodes and runs the one-shots that would keep a worker from its other requests.
  BackgroundThread bulk{"baton-bulk"};
};

}  // namespace baton::server
