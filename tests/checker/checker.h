#pragma once

// Decides whether a history is strictly serializable, knowing nothing of how the engine works.
//
//   1. evidence.h          Which versions there were, and which of them each read may have seen.
//   2. dependency_graph.h  What must come before what. A cycle is the most legible refutation.
//   3. serial_order.h      An order that explains everything, as proof that nothing was missed.
//
// The answer is exact, given that the writes to a key took effect in the order of their versions.

#include <string>
#include <vector>

#include "tests/checker/anomaly.h"
#include "tests/checker/history.h"

namespace baton::history {

// Empty if the committed attempts have a serial order that respects real time, and even the others
// read only what was committed or their own.
std::vector<Anomaly> FindAnomalies(const History& history);

// The same as text, so that a test can expect "" and show what it got instead.
std::string DescribeAnomalies(const History& history);

}  // namespace baton::history
