#include "server/monitoring/request_stats.h"

#include "baton/v1/baton.pb.h"

namespace baton::server {

std::string_view OperationName(std::size_t number) {
  const auto* const field = v1::Request::descriptor()->FindFieldByNumber(static_cast<int>(number));
  if (field == nullptr || field->containing_oneof() == nullptr) return {};
  return field->name();
}

void RequestStats::AddTo(Totals& totals) const {
  const auto add = [](const auto& counts, auto& sums) {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] += counts[i].load(std::memory_order_relaxed);
    }
  };
  for (std::size_t i = 0; i < kOperations; ++i) add(counts_.latencies[i], totals.latencies[i]);
  add(counts_.nanoseconds, totals.nanoseconds);
  add(counts_.failures, totals.failures);
  add(counts_.transactions, totals.transactions);
}

}  // namespace baton::server
