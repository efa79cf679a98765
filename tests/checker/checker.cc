#include "tests/checker/checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "tests/checker/dependency_graph.h"
#include "tests/checker/evidence.h"
#include "tests/checker/serial_order.h"

namespace baton::history {
namespace {

// Each also makes a cycle, but `snapshot` permits some cycles and none of these.
std::optional<Anomaly> FindLostUpdate(const History& history, const Evidence& evidence) {
  for (std::size_t attempt = 0; attempt < history.size(); ++attempt) {
    const Evidence::Footprint& footprint = evidence.footprints[attempt];
    for (const Evidence::Write& write : footprint.writes) {
      const auto is_stale = [&write](const Evidence::Read& read) {
        return read.key == write.key && read.candidates.front() < write.version &&
               !std::ranges::binary_search(read.candidates, write.version - 1);
      };
      if (!write.replaces || std::ranges::none_of(footprint.reads, is_stale)) continue;
      const Evidence::Key& key = evidence.keys[write.key];
      return Anomaly{Anomaly::Kind::kLostUpdate,
                     fmt::format("{} read {} and replaced it, but {} wrote it in between",
                                 history[attempt].name, key.name,
                                 history[*key.versions[write.version - 1].writer].name)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Anomaly> FindAnomalies(const History& history) {
  const Evidence evidence = GatherEvidence(history);
  std::vector<Anomaly> anomalies = evidence.anomalies;
  if (const auto lost = FindLostUpdate(history, evidence)) anomalies.push_back(*lost);

  const DependencyGraph graph(history, evidence);
  std::optional<Anomaly> refutation = graph.FindCycle();
  if (!refutation) refutation = RefuteEveryOrder(history, evidence, graph);
  if (refutation) anomalies.push_back(*std::move(refutation));
  return anomalies;
}

std::string DescribeAnomalies(const History& history) {
  std::string text;
  for (const Anomaly& anomaly : FindAnomalies(history)) text += anomaly.description + "\n";
  return text;
}

}  // namespace baton::history
