#pragma once

// The ceiling that gRPC and the disk set for baton-bench: the same transport settings, threads,
// bytes and syncs, with no requests to code, route or run.

#include <cstdint>
#include <string>

#include "base/file_system.h"
#include "baton/status.h"
#include "bench/histogram.h"

namespace baton::echo {

// What a completion queue's tags point to.
class EchoTag {
 public:
  virtual ~EchoTag() = default;
  virtual void Complete(bool ok) = 0;
};

// One kind of operation on a stream, which has at most one of each kind in flight.
template <typename Stream>
class Step final : public EchoTag {
 public:
  Step(Stream& stream, void (Stream::*on_done)(bool ok)) : stream_(stream), on_done_(on_done) {}

  // For the call that starts the operation.
  EchoTag* Start() {
    under_way_ = true;
    return this;
  }
  bool under_way() const { return under_way_; }

  void Complete(bool ok) override {
    under_way_ = false;
    (stream_.*on_done_)(ok);
  }

 private:
  Stream& stream_;
  void (Stream::*const on_done_)(bool ok);
  bool under_way_ = false;
};

// Prints "listening on ADDRESS", and serves until the process is ended. Without a `log_directory`,
// it ends any call that asks for a sync.
Status Serve(const std::string& address, const Path& log_directory, int threads);

struct Load {
  std::string address;
  int clients = 64;
  int connections = 2;
  bool unary = false;
  int queued = 0;  // Further clients, which make no trips and only lengthen the backlog.
  // Of one client's trip.
  std::uint32_t request_bytes = 32;
  std::uint32_t response_bytes = 128;
  double synced_share = 0;  // Of the trips, those that wait for a sync.
  double warmup_seconds = 0.2;
  double seconds = 1;
};

// The nanoseconds of each trip that ended in the measured window.
Result<bench::Histogram> Drive(const Load& load, int threads);

}  // namespace baton::echo
