#pragma once

#include <optional>

#include "tests/checker/dependency_graph.h"

namespace baton::history {

// Searches the orders that an acyclic graph allows for one in which every read and count comes out
// as it did, and gives an anomaly if there is none. This settles what the graph had to leave open.
//
// The problem is NP-complete, but real time leaves a choice only among attempts that overlap, and
// the order of commit versions is nearly always right.
std::optional<Anomaly> RefuteEveryOrder(const History& history, const Evidence& evidence,
                                        const DependencyGraph& graph);

}  // namespace baton::history
