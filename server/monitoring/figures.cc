#include "server/monitoring/figures.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "server/monitoring/logging.h"
#include "txn/database.h"

namespace baton::server {

RequestStats::Totals RequestTotals(const Workers& workers) {
  RequestStats::Totals totals{};
  for (const std::unique_ptr<Worker>& worker : workers) worker->stats().AddTo(totals);
  return totals;
}

std::vector<Figure> AllFigures(const Workers& workers) {
  using enum Figure::Kind;
  const Worker& any = *workers.front();
  const Commons& commons = any.commons();
  const auto used = [&commons](Resource resource) -> std::uint64_t {
    return std::max<std::int64_t>(0, commons.usage.of(resource).load());
  };
  const auto sum = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };

  const RequestStats::Totals totals = RequestTotals(workers);
  std::uint64_t requests = 0;
  for (const auto& buckets : totals.latencies) requests += sum(buckets);
  const auto uptime = Clock::System().Now() - commons.started;
  const std::uint64_t uptime_ms = uptime / std::chrono::milliseconds(1);
  const std::uint64_t expiry_ms = commons.certificate_expiry.load();
  const std::uint64_t stall_ms = commons.disk.waited().count();
  const bool recovering = !any.CheckOpen().ok();

  std::vector<Figure> figures = {
      {kLevel, "uptime_ms", uptime_ms, "Time since the start"},
      {kCount, "requests", requests, "Requests answered"},
      {kCount, "failed_requests", sum(totals.failures), "Requests and calls that failed"},
      {kCount, "request_us", sum(totals.nanoseconds) / 1000, "Time that requests took"},
      {kLevel, "connections", commons.connections.count(), "Open connections"},
      {kLevel, "max_connections", commons.limits->connections, "The limit on connections"},
      {kCount, "surplus_connections", commons.connections.surplus_total(),
       "Connections that came beyond the limit"},
      {kLevel, "calls", used(Resource::kCalls), "Open calls and streams"},
      {kLevel, "transactions", used(Resource::kTransactions), "Open transactions"},
      {kLevel, "memory_bytes", commons.memory_in_use(), "Memory that counts against the limit"},
      {kLevel, "resident_bytes", commons.memory_resident(), "Resident memory"},
      {kLevel, "max_memory_bytes", commons.limits->memory_bytes, "The limit on memory"},
      {kLevel, "transaction_bytes", used(Resource::kTransactionBytes), "Held by open transactions"},
      {kLevel, "waiting_bytes", used(Resource::kWaitingBytes) + used(Resource::kPlaceBytes),
       "Requests that wait for locks"},
      {kLevel, "buffer_bytes", used(Resource::kBufferBytes),
       "Requests in flight, and unsent replies"},
      {kCount, "failed_reloads", commons.failed_reloads.load(), "Reloads that were refused"},
      {kLevel, "certificate_expiry_ms", expiry_ms,
       "When the first certificate ends, since 1970; or 0"},
      {kLevel, "recovering", recovering, "1 until the data is loaded"},
      {kLevel, "disk_stall_ms", stall_ms, "How long writes have waited for a silent disk"},
      {kCount, "disk_stalls", commons.disk.stalls(), "Times that the disk was silent for 5s"},
      {kCount, "dropped_log_lines", DroppedLogLines(), "Lines that standard error did not take"},
  };
  if (!recovering) {
    std::ranges::copy(any.database().Figures(), std::back_inserter(figures));
  }
  return figures;
}

}  // namespace baton::server
