#include "server/monitoring/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <chrono>
#include <limits>
#include <utility>
#include <vector>

#include "txn/database.h"

namespace baton::server {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Families = std::vector<MetricFamily>;

MetricFamily Family(MetricType type, std::string_view name, std::string_view help) {
  return {.name = "baton_" + std::string(name) + (type == MetricType::Counter ? "_total" : ""),
          .help = std::string(help),
          .type = type};
}

template <typename Number>
ClientMetric& AddSample(MetricFamily& family, Number value, std::string_view label = {},
                        std::string_view label_value = {}) {
  ClientMetric& sample = family.metric.emplace_back();
  sample.counter.value = sample.gauge.value = static_cast<double>(value);
  if (!label.empty()) sample.label.push_back({std::string(label), std::string(label_value)});
  return sample;
}

// Prometheus has all times in seconds.
void AddFigure(const Figure& figure, Families& families) {
  std::string name(figure.name);
  auto value = static_cast<double>(figure.value);
  if (name.ends_with("_ms") || name.ends_with("_us")) {
    value /= name.ends_with("_ms") ? 1e3 : 1e6;
    name.replace(name.size() - 2, 2, "seconds");
  }
  const MetricType type = figure.kind == Figure::kCount ? MetricType::Counter : MetricType::Gauge;
  AddSample(families.emplace_back(Family(type, name, figure.meaning)), value);
}

void AddLatencies(const RequestStats::Totals& totals, Families& families) {
  MetricFamily& family = families.emplace_back(Family(
      MetricType::Histogram, "request_duration_seconds", "From reading a request to its answer"));
  for (std::size_t operation = 0; operation < RequestStats::kOperations; ++operation) {
    const std::string_view name = OperationName(operation);
    if (name.empty() || name == "commit_writes") continue;  // That counts as a `commit`.
    ClientMetric::Histogram& histogram = AddSample(family, 0, "operation", name).histogram;
    histogram.sample_sum = static_cast<double>(totals.nanoseconds[operation]) / 1e9;
    for (std::size_t i = 0; const std::uint64_t count : totals.latencies[operation]) {
      const double end = i < RequestStats::kBucketEndsUs.size()
                             ? static_cast<double>(RequestStats::kBucketEndsUs[i++]) / 1e6
                             : std::numeric_limits<double>::infinity();
      histogram.bucket.push_back({histogram.sample_count += count, end});
    }
  }
}

void AddOutcomes(const RequestStats::Totals& totals, Families& families) {
  MetricFamily errors = Family(MetricType::Counter, "errors", "Failed requests and calls");
  MetricFamily ended = Family(MetricType::Counter, "ended_transactions", "Interactive ones");
  AddSample(ended, totals.transactions.front(), "outcome", "COMMITTED");
  AddSample(ended, totals.transactions.back(), "outcome", "ROLLED_BACK");
  for (std::size_t code = 1; code < RequestStats::kCodes; ++code) {
    const std::string_view name = CodeName(static_cast<Code>(code));
    AddSample(errors, totals.failures[code], "code", name);
    AddSample(ended, totals.transactions[code], "outcome", name);
  }
  families.insert(families.end(), {std::move(errors), std::move(ended)});
}

void AddWaits(const Database& database, Families& families) {
  MetricFamily calls =
      Family(MetricType::Counter, "wait_calls", "Times that one might have waited");
  MetricFamily waits = Family(MetricType::Counter, "waits", "Times that a request waited");
  MetricFamily waited = Family(MetricType::Counter, "wait_seconds", "Time waited");
  for (int i = 0; i < static_cast<int>(WaitKind::kCount); ++i) {
    const auto kind = static_cast<WaitKind>(i);
    const WaitStats::Totals totals = database.waits()[kind];
    AddSample(calls, totals.calls, "kind", WaitKindName(kind));
    AddSample(waits, totals.waits, "kind", WaitKindName(kind));
    AddSample(waited, std::chrono::duration<double>(totals.waited).count(), "kind",
              WaitKindName(kind));
  }
  families.insert(families.end(), {std::move(calls), std::move(waits), std::move(waited)});

  const std::vector<LockReport> queues = database.lock_queues().ListContended(0);
  const std::size_t longest = queues.empty() ? 0 : queues.front().queue_length;
  AddFigure({Figure::kLevel, "lock_queues", queues.size(), "Keys that are waited for"}, families);
  AddFigure({Figure::kLevel, "longest_lock_queue", longest, "Waiters for one key"}, families);
}

}  // namespace

std::string RenderMetrics(const FigureSources& sources) {
  Families families;
  AddSample(families.emplace_back(Family(MetricType::Gauge, "build_info", "Always 1")), 1,
            "version", BATON_VERSION);
  for (const Figure& figure : AllFigures(sources)) AddFigure(figure, families);
  AddLatencies(sources.requests, families);
  AddOutcomes(sources.requests, families);
  if (sources.database != nullptr) AddWaits(*sources.database, families);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace baton::server
