#pragma once

// The ceiling that gRPC sets for baton-bench: the same transport settings, threads and bytes, with
// no requests to code, route or run.

#include <cstdint>
#include <string>

#include "baton/status.h"
#include "bench/histogram.h"

namespace baton::echo {

// What a completion queue's tags point to.
class EchoTag {
 public:
  virtual ~EchoTag() = default;
  virtual void Complete(bool ok) = 0;
};

// Prints "listening on ADDRESS", and serves until the process is ended.
Status Serve(const std::string& address, int threads);

struct Load {
  std::string address;
  int clients = 64;
  int connections = 2;
  bool unary = false;
  // Of one client's trip.
  std::uint32_t request_bytes = 32;
  std::uint32_t response_bytes = 128;
  double warmup_seconds = 0.2;
  double seconds = 1;
};

// The nanoseconds of each trip that ended in the measured window.
Result<bench::Histogram> Drive(const Load& load, int threads);

}  // namespace baton::echo
