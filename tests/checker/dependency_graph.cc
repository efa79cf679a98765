#include "tests/checker/dependency_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

namespace baton::history {

using Kind = DependencyGraph::Edge::Kind;

DependencyGraph::DependencyGraph(const History& history, const Evidence& evidence)
    : history_(history), evidence_(evidence), edges_(history.size()) {
  for (std::size_t attempt = 0; attempt < history.size(); ++attempt) {
    if (!history[attempt].committed) continue;
    for (const Evidence::Read& read : evidence.footprints[attempt].reads) AddRead(attempt, read);
    for (const Evidence::Write& write : evidence.footprints[attempt].writes) {
      if (const auto earlier = evidence.keys[write.key].versions[write.version - 1].writer) {
        edges_[*earlier].push_back({*earlier, attempt, Kind::kWriteWrite, write.key});
      }
    }
    AddRealTime(attempt);
  }
}

void DependencyGraph::AddRead(std::size_t reader, const Evidence::Read& read) {
  const std::vector<Evidence::Version>& versions = evidence_.keys[read.key].versions;
  const Attempt& attempt = history_[reader];
  const auto gone_before = [&](std::size_t i) {
    return i + 1 < versions.size() && history_[*versions[i + 1].writer].returned < attempt.invoked;
  };
  const auto made_after = [&](std::size_t i) {
    if (!versions[i].writer) return false;
    const Attempt& writer = history_[*versions[i].writer];
    const auto& own = evidence_.footprints[reader].writes;
    return writer.invoked > attempt.returned ||
           (writer.version > attempt.version &&
            std::ranges::count(own, read.key, &Evidence::Write::key) > 0);
  };

  // Drop the candidates that it cannot have seen. If that is all of them, the one that is left
  // closes a cycle.
  auto first = read.candidates.begin();
  auto last = read.candidates.end() - 1;
  while (first != last && made_after(*last)) --last;
  while (first != last && gone_before(*first)) ++first;

  if (const auto writer = versions[*first].writer) {
    edges_[*writer].push_back({*writer, reader, Kind::kWriteRead, read.key, read.by_range});
  }
  if (*last + 1 < versions.size() && versions[*last + 1].writer != reader) {
    const std::size_t overwriter = *versions[*last + 1].writer;
    edges_[reader].push_back({reader, overwriter, Kind::kReadWrite, read.key, read.by_range});
  }
}

// Leaves out the edges that follow from two others, which keeps their number near linear.
void DependencyGraph::AddRealTime(std::size_t later) {
  const auto precedes = [&](const Attempt& attempt) {
    return attempt.committed && attempt.returned < history_[later].invoked;
  };
  std::int64_t latest_start = std::numeric_limits<std::int64_t>::min();
  for (const Attempt& attempt : history_) {
    if (precedes(attempt)) latest_start = std::max(latest_start, attempt.invoked);
  }
  for (std::size_t earlier = 0; earlier < history_.size(); ++earlier) {
    if (precedes(history_[earlier]) && history_[earlier].returned >= latest_start) {
      edges_[earlier].push_back({earlier, later, Kind::kRealTime});
    }
  }
}

std::vector<std::size_t> DependencyGraph::CountPredecessors() const {
  std::vector<std::size_t> predecessors(edges_.size());
  for (const std::vector<Edge>& edges : edges_) {
    for (const Edge& edge : edges) ++predecessors[edge.to];
  }
  return predecessors;
}

std::optional<Anomaly> DependencyGraph::FindCycle() const {
  // A topological sort leaves over only what lies on a cycle or behind one.
  std::vector<std::size_t> predecessors = CountPredecessors();
  std::vector<std::size_t> sorted;
  for (std::size_t attempt = 0; attempt < edges_.size(); ++attempt) {
    if (predecessors[attempt] == 0) sorted.push_back(attempt);
  }
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    for (const Edge& edge : edges_[sorted[i]]) {
      if (--predecessors[edge.to] == 0) sorted.push_back(edge.to);
    }
  }

  std::vector<Edge> shortest;
  for (std::size_t attempt = 0; attempt < edges_.size() && shortest.size() != 2; ++attempt) {
    if (predecessors[attempt] == 0) continue;
    std::vector<Edge> cycle = ShortestCycleThrough(attempt);
    if (!cycle.empty() && (shortest.empty() || cycle.size() < shortest.size())) {
      shortest = std::move(cycle);
    }
  }
  if (shortest.empty()) return std::nullopt;
  std::string description = "each of these must come before the next:";
  for (const Edge& edge : shortest) description += "\n  " + Describe(edge);
  return Anomaly{Anomaly::Kind::kCycle, description};
}

std::vector<DependencyGraph::Edge> DependencyGraph::ShortestCycleThrough(std::size_t start) const {
  std::vector<const Edge*> reached_by(edges_.size());
  std::vector<std::size_t> queue{start};
  for (std::size_t i = 0; i < queue.size() && reached_by[start] == nullptr; ++i) {
    for (const Edge& edge : edges_[queue[i]]) {
      if (reached_by[edge.to] != nullptr) continue;
      reached_by[edge.to] = &edge;
      queue.push_back(edge.to);
    }
  }
  if (reached_by[start] == nullptr) return {};
  std::vector<Edge> cycle{*reached_by[start]};
  while (cycle.back().from != start) cycle.push_back(*reached_by[cycle.back().from]);
  std::ranges::reverse(cycle);
  return cycle;
}

std::string DependencyGraph::Describe(const Edge& edge) const {
  const std::string& from = history_[edge.from].name;
  const std::string& to = history_[edge.to].name;
  if (edge.kind == Kind::kRealTime) return fmt::format("time: {} ended before {} began", from, to);

  const std::string& key = evidence_.keys[edge.key].name;
  const char* const read = edge.by_range ? "scanned over" : "read";
  if (edge.kind == Kind::kWriteWrite) {
    return fmt::format("ww: {} wrote {} before {} did", from, key, to);
  }
  if (edge.kind == Kind::kWriteRead) {
    return fmt::format("wr: {} wrote {} before {} {} it", from, key, to, read);
  }
  return fmt::format("rw: {} {} {} before {} wrote it", from, read, key, to);
}

}  // namespace baton::history
