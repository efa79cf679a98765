#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tests/checker/evidence.h"

namespace baton::history {

// Which committed attempts must come before which, in any serial order that respects real time.
// Every edge is certain: a read with several candidates gives only the edges that all imply.
//
// Lifetime: the history and the evidence outlive it.
class DependencyGraph {
 public:
  struct Edge {
    enum class Kind : std::uint8_t { kWriteWrite, kWriteRead, kReadWrite, kRealTime };

    std::size_t from;
    std::size_t to;
    Kind kind;
    std::size_t key = 0;
    bool by_range = false;
  };

  DependencyGraph(const History& history, const Evidence& evidence);

  const std::vector<Edge>& edges_from(std::size_t attempt) const { return edges_[attempt]; }

  // For each attempt, how many edges lead to it.
  std::vector<std::size_t> CountPredecessors() const;

  // A shortest cycle, one edge a line.
  std::optional<Anomaly> FindCycle() const;

 private:
  void AddRead(std::size_t reader, const Evidence::Read& read);
  void AddRealTime(std::size_t later);

  // Empty if there is none.
  std::vector<Edge> ShortestCycleThrough(std::size_t start) const;
  std::string Describe(const Edge& edge) const;

  const History& history_;
  const Evidence& evidence_;
  std::vector<std::vector<Edge>> edges_;
};

}  // namespace baton::history
