#pragma once

#include <vector>

#include "base/run_loop.h"
#include "tests/checker/history.h"
#include "tests/simulation/machine.h"

namespace baton::simulation {

// Reads what any machine may serve. It changes nothing, and finishes each call within the
// millisecond, so the engine's threads that it waits for do not disturb the simulation.
class Observer {
 public:
  explicit Observer(KeyRange range) : range_(std::move(range)) {}

  std::vector<Item> ScanStale(Process& process);
  // Goes on with its one watch there, as far as that machine has come.
  void Watch(Process& process);

  // All that it has seen, as readers that need a place in the serial order.
  history::History Views() const;
  // The range as the watch's events have left it.
  std::vector<Item> WatchedItems() const;

 private:
  const KeyRange range_;
  RunLoop loop_;
  history::History scans_;
  std::vector<KeyEvent> events_;
  Changes mark_;
  const baton::Watch* latest_ = nullptr;
};

}  // namespace baton::simulation
