#include "tests/checker/serial_order.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace baton::history {
namespace {

// Depth first, with its own stack, since an order is as long as the history.
class Search {
 public:
  Search(const History& history, const Evidence& evidence, const DependencyGraph& graph)
      : history_(history),
        evidence_(evidence),
        graph_(graph),
        predecessors_(graph.CountPredecessors()),
        current_(evidence.keys.size()) {
    for (std::size_t attempt = 0; attempt < history.size(); ++attempt) {
      if (history[attempt].committed && predecessors_[attempt] == 0) ready_.insert(attempt);
    }
  }

  std::optional<Anomaly> Run() {
    // For each attempt in the order so far, and for the next: the choices not yet ruled out. The
    // last of each is the one being tried.
    std::vector<std::vector<std::size_t>> stack{Choices()};
    std::pair<std::size_t, std::set<std::size_t>> furthest;
    while (!ready_.empty()) {
      if (!stack.back().empty()) {
        Place(stack.back().back());
        stack.push_back(Choices());
        continue;
      }
      if (stack.size() > furthest.first) furthest = {stack.size(), ready_};
      dead_ends_.insert(ready_);
      stack.pop_back();
      if (stack.empty()) return Stuck(furthest.second);
      TakeBack(stack.back().back());
      stack.back().pop_back();
    }
    return std::nullopt;
  }

 private:
  bool ReadsHold(std::size_t attempt) const {
    const auto is_current = [this](const Evidence::Read& read) {
      return std::ranges::binary_search(read.candidates, current_[read.key]);
    };
    const auto is_present = [this](std::size_t key) {
      return evidence_.keys[key].versions[current_[key]].value.has_value();
    };
    const auto adds_up = [&](const Evidence::Census& census) {
      return std::ranges::count_if(census.keys, is_present) == census.present;
    };
    const Evidence::Footprint& footprint = evidence_.footprints[attempt];
    return std::ranges::all_of(footprint.reads, is_current) &&
           std::ranges::all_of(footprint.censuses, adds_up);
  }

  // The most promising comes last.
  std::vector<std::size_t> Choices() const {
    std::vector<std::size_t> choices;
    if (dead_ends_.contains(ready_)) return choices;
    for (const std::size_t attempt : ready_) {
      if (!ReadsHold(attempt)) continue;
      // One that writes nothing can spoil nothing, so there is no point in putting it off.
      if (evidence_.footprints[attempt].writes.empty()) return {attempt};
      choices.push_back(attempt);
    }
    std::ranges::sort(choices, std::greater(), [this](auto i) { return history_[i].version; });
    return choices;
  }

  void Place(std::size_t attempt) {
    ready_.erase(attempt);
    for (const Evidence::Write& write : evidence_.footprints[attempt].writes) ++current_[write.key];
    for (const DependencyGraph::Edge& edge : graph_.edges_from(attempt)) {
      if (--predecessors_[edge.to] == 0) ready_.insert(edge.to);
    }
  }

  void TakeBack(std::size_t attempt) {
    ready_.insert(attempt);
    for (const Evidence::Write& write : evidence_.footprints[attempt].writes) --current_[write.key];
    for (const DependencyGraph::Edge& edge : graph_.edges_from(attempt)) {
      if (predecessors_[edge.to]++ == 0) ready_.erase(edge.to);
    }
  }

  Anomaly Stuck(const std::set<std::size_t>& unplaced) const {
    std::string description = "no order explains every read; the longest has no place for";
    for (const std::size_t attempt : unplaced) description += " " + history_[attempt].name;
    return {Anomaly::Kind::kNoSerialOrder, description};
  }

  const History& history_;
  const Evidence& evidence_;
  const DependencyGraph& graph_;
  std::vector<std::size_t> predecessors_;  // Those not yet placed.
  std::vector<std::size_t> current_;       // Each key's version.
  // What may come next. It identifies the whole state: all else that is unplaced lies behind it,
  // and the graph fixes the order of each key's writes.
  std::set<std::size_t> ready_;
  std::set<std::set<std::size_t>> dead_ends_;
};

}  // namespace

std::optional<Anomaly> RefuteEveryOrder(const History& history, const Evidence& evidence,
                                        const DependencyGraph& graph) {
  return Search(history, evidence, graph).Run();
}

}  // namespace baton::history
