#include "server/monitoring/figures.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "server/monitoring/logging.h"
#include "txn/database.h"

namespace baton::server {

std::vector<Figure> AllFigures(const FigureSources& sources) {
  using enum Figure::Kind;
  const auto used = [&sources](Resource resource) -> std::uint64_t {
    return std::max<std::int64_t>(0, sources.usage.of(resource).load());
  };
  const auto sum = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };

  const RequestStats::Totals& totals = sources.requests;
  std::uint64_t requests = 0;
  for (const auto& buckets : totals.latencies) requests += sum(buckets);
  const auto uptime = Clock::System().Now() - sources.started;
  const std::uint64_t uptime_ms = uptime / std::chrono::milliseconds(1);
  const std::uint64_t expiry_ms = sources.certificate_expiry;
  const std::uint64_t stall_ms = sources.disk.waited().count();
  const bool recovering = sources.database == nullptr;

  std::vector<Figure> figures = {
      {kLevel, "uptime_ms", uptime_ms, "Time since the start"},
      {kCount, "requests", requests, "Requests answered"},
      {kCount, "failed_requests", sum(totals.failures), "Requests and calls that failed"},
      {kCount, "request_us", sum(totals.nanoseconds) / 1000, "Time that requests took"},
      {kLevel, "connections", sources.connections.count(), "Open connections"},
      {kLevel, "max_connections", sources.limits.connections, "The limit on connections"},
      {kCount, "surplus_connections", sources.connections.surplus_total(),
       "Connections that came beyond the limit"},
      {kLevel, "calls", used(Resource::kCalls), "Open calls and streams"},
      {kLevel, "transactions", used(Resource::kTransactions), "Open transactions"},
      {kLevel, "memory_bytes", sources.memory_in_use, "Memory that counts against the limit"},
      {kLevel, "resident_bytes", sources.memory_resident, "Resident memory"},
      {kLevel, "max_memory_bytes", sources.limits.memory_bytes, "The limit on memory"},
      {kLevel, "transaction_bytes", used(Resource::kTransactionBytes), "Held by open transactions"},
      {kLevel, "waiting_bytes", used(Resource::kWaitingBytes) + used(Resource::kPlaceholderBytes),
       "Requests that wait for locks"},
      {kLevel, "buffer_bytes", used(Resource::kBufferBytes),
       "Requests in flight, and unsent replies"},
      {kCount, "failed_reloads", sources.failed_reloads, "Reloads that were refused"},
      {kLevel, "certificate_expiry_ms", expiry_ms,
       "When the first certificate ends, since 1970; or 0"},
      {kLevel, "recovering", recovering, "1 until the data is loaded"},
      {kLevel, "disk_stall_ms", stall_ms, "How long writes have waited for a silent disk"},
      {kCount, "disk_stalls", sources.disk.stalls(), "Times that the disk was silent for 5s"},
      {kCount, "dropped_log_lines", DroppedLogLines(), "Lines that standard error did not take"},
  };
  if (!recovering) {
    std::ranges::copy(sources.database->Figures(), std::back_inserter(figures));
  }
  if (sources.cluster) std::ranges::copy(sources.cluster->Figures(), std::back_inserter(figures));
  return figures;
}

}  // namespace baton::server
