#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "tests/simulation/machine.h"

namespace baton::simulation {

// A cluster of machines, and a few more that may join it.
//
// Lifetime: no client has a process when it is destroyed.
class World : public Surroundings {
 public:
  World(std::uint64_t seed, int founders);
  ~World();

  void Step();  // A millisecond.

  std::deque<Machine>& machines() { return machines_; }
  Machine& Any() { return machines_[dice.Below(std::ssize(machines_))]; }
  Machine& Find(MemberId id);
  // All who believe that they lead.
  std::vector<Machine*> Leaders();

  // Asks a leader to take in a new machine, if any is left.
  bool Join(replication::Node& leader);

 private:
  const int founders_;
  std::deque<Machine> machines_;
};

}  // namespace baton::simulation
