#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "replication/message.h"
#include "tests/replication/fixtures.h"

namespace baton::replication {

// Carries messages as their bytes. Without faults, each takes a millisecond.
class SimulatedNetwork {
 public:
  struct Delivery {
    Message message;
    std::optional<std::uint64_t> checkpoint;  // The digest that travels with a snapshot.
  };

  SimulatedNetwork(const Millis& now, Dice& dice) : now_(now), dice_(dice) {}

  void Send(const Message& message, std::optional<std::uint64_t> checkpoint = std::nullopt,
            Millis extra_time = 0);
  // The next message that has reached this node.
  std::optional<Delivery> Take(MemberId to);

  void Cut(MemberId from, MemberId to) { cut_.emplace(from, to); }  // In that direction alone.
  void Mend(MemberId from, MemberId to) { cut_.erase({from, to}); }
  // Ends every fault.
  void Heal();

  Millis latency = 1;
  Millis jitter = 0;  // Which lets messages overtake each other.
  int loss_percent = 0;
  int duplicate_percent = 0;  // The copy comes up to three seconds later.

 private:
  struct Packet {
    MemberId from;
    std::string bytes;
    std::optional<std::uint64_t> checkpoint;
  };

  const Millis& now_;
  Dice& dice_;
  std::set<std::pair<MemberId, MemberId>> cut_;
  std::map<MemberId, std::multimap<Millis, Packet>> inboxes_;
};

}  // namespace baton::replication
