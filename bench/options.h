#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "baton/client.h"
#include "baton/types.h"

namespace baton::bench {

using Seconds = std::chrono::duration<double>;

// The command line. docs/bench.md explains each field.
struct Options {
  std::string workload;
  int clients = 0;
  std::uint32_t keys = 0;
  bool loaded = false;  // By an earlier run.
  std::uint64_t seed = 1;
  Isolation isolation = Isolation::kSerializable;

  Seconds warmup{1};
  Seconds duration{10};
  bool open_snapshot = false;
  std::uint32_t watchers = 0;
  std::uint32_t leases = 0;
  bool progress = false;

  bool embedded = false;
  std::string address;
  client::Security security;
  int connections = 0;
  int threads = 0;  // 0 for the library's default, or for one engine thread.
  bool unary = false;

  // For `transfer`.
  int accounts_per_transfer = 2;
  int think_trips = 0;
  bool for_update = false;

  // For `past-read`.
  Seconds ago{60};  // 0 for any other workload.
  std::uint32_t lead_in_writes = 0;
};

}  // namespace baton::bench
