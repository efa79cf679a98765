#pragma once

// The figures are the named counters and gauges that `baton status` shows. Each is also a metric.

#include <cstdint>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "replication/view.h"
#include "server/monitoring/request_stats.h"
#include "server/monitoring/stall_monitor.h"
#include "server/quota/connection_limiter.h"
#include "server/quota/limits.h"
#include "server/quota/resource.h"
#include "txn/figure.h"

namespace baton {
class Database;
}  // namespace baton

namespace baton::server {

// What the figures and metrics are made from. Collect it anew for each report.
struct FigureSources {
  const ServerLimits& limits;
  const Usage& usage;
  const ConnectionLimiter& connections;
  const StallMonitor& disk;
  Instant started;
  std::uint64_t memory_in_use;
  std::uint64_t memory_resident;
  std::uint64_t failed_reloads;
  UnixMillis certificate_expiry;
  RequestStats::Totals requests;                     // Of all workers together.
  const Database* database;                          // Null until recovery has ended.
  std::shared_ptr<const replication::View> cluster;  // Likewise, and on a lone server.
};

// The front end's figures, and then the database's once it is open. Any thread.
std::vector<Figure> AllFigures(const FigureSources& sources);

}  // namespace baton::server
