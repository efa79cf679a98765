#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "baton/client.h"

namespace baton::client {

// One server, and how to speak to it.
struct Endpoint {
  std::string address;
  std::string label;
  std::chrono::milliseconds timeout{0};
  Security security;
  Status refusal;  // If set, the address cannot be used.

  // For a failure of the transport, which gRPC describes as `reason`.
  Status Unreached(const std::string& reason) const;
  Status Lost(const std::string& reason) const;
};

// What a node of a cluster does with a stream unless it leads: see `baton-route` in baton.proto.
enum class Route : std::uint8_t { kLeader, kHere, kForwarded };

// Where to open a stream.
struct Target {
  const Endpoint* endpoint = nullptr;
  Route route = Route::kLeader;
  bool in_cluster = false;  // There are other nodes to try, so a silent one is given up sooner.
};

}  // namespace baton::client
