#pragma once

#include <chrono>
#include <cstdint>

#include "base/units.h"

namespace baton::replication {

struct RaftOptions {
  std::chrono::milliseconds heartbeat_interval{50};
  // A follower stands for election after between one and two of these without a leader, and a
  // leader steps down after one without a quorum.
  std::chrono::milliseconds election_timeout{500};
  // How long the log is kept for a follower that has been sent a snapshot, and says nothing.
  std::chrono::milliseconds load_timeout = std::chrono::minutes(10);

  // A message takes no further entry once it has this much.
  std::uint64_t message_bytes = kMiB;
  // A follower is sent no more while it has yet to sync this much.
  std::uint64_t in_flight_bytes = 16 * kMiB;
  std::uint32_t in_flight_entries = 4096;

  std::uint32_t seed = 0;  // Of the election timeouts. It should differ between nodes.
};

}  // namespace baton::replication
