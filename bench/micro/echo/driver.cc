#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "bench/micro/echo/echo.h"
#include "echo.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"

namespace baton::echo {
namespace {

using EchoClock = std::chrono::steady_clock;

std::shared_ptr<grpc::Channel> DialEcho(const std::string& address) {
  grpc::ChannelArguments arguments;
  wire::TuneTransport(arguments);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

// What the loops of one thread share.
struct Lane {
  Lane() = default;
  ~Lane() {
    queue.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) continue;
  }

  void Run() {
    void* tag = nullptr;
    for (bool ok = false; loops != 0 && queue.Next(&tag, &ok);) {
      static_cast<EchoTag*>(tag)->Complete(ok);
    }
  }

  grpc::CompletionQueue queue;
  EchoClock::time_point window_begin;
  EchoClock::time_point window_end;
  int loops = 0;
  bench::Histogram trips_ns;
  Status failure;
};

// A closed loop for some clients that travel together, as the library's batches do at their best.
//
// Threads: Start from any, and then its lane's.
class EchoLoop : public EchoTag {
 public:
  EchoLoop(const Load& load, int clients, Echo::Stub& stub, Lane& lane)
      : stub_(stub), lane_(lane), clients_(clients) {
    request_.mutable_filler()->resize(std::size_t{load.request_bytes} * clients);
    request_.set_reply_bytes(load.response_bytes * clients);
    ++lane.loops;
  }

  virtual void Start() = 0;

 protected:
  // Gives whether to make another trip.
  bool EndTrip() {
    if (reply_.filler().size() != request_.reply_bytes()) {
      lane_.failure = Error(Code::kCorruption, "asked for {} bytes and got {}",
                            request_.reply_bytes(), reply_.filler().size());
      return false;
    }
    const EchoClock::time_point now = EchoClock::now();
    const std::chrono::nanoseconds took = now - std::exchange(began_, now);
    if (now >= lane_.window_end) return false;
    if (now >= lane_.window_begin) lane_.trips_ns.Record(took.count(), clients_);
    return true;
  }

  void End() {
    if (!status_.ok()) {
      lane_.failure = Error(Code::kUnavailable, "a call failed: {}", status_.error_message());
    }
    --lane_.loops;
  }

  Echo::Stub& stub_;
  Lane& lane_;
  Payload request_;
  Payload reply_;
  grpc::Status status_;

 private:
  const int clients_;
  EchoClock::time_point began_ = EchoClock::now();
};

class UnaryLoop final : public EchoLoop {
 public:
  using EchoLoop::EchoLoop;

  void Start() override {
    reader_.reset();
    reader_ = stub_.AsyncCall(&context_.emplace(), request_, &lane_.queue);
    reader_->Finish(&reply_, &status_, this);
  }

  void Complete(bool /*ok*/) override { status_.ok() && EndTrip() ? Start() : End(); }

 private:
  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<Payload>> reader_;
};

class StreamLoop final : public EchoLoop {
 public:
  using EchoLoop::EchoLoop;

  void Start() override {
    awaited_ = 1;
    stream_ = stub_.AsyncExchange(&context_, &lane_.queue, this);
  }

  void Complete(bool ok) override {
    broken_ |= !ok;
    if (--awaited_ != 0) return;
    if (phase_ == Phase::kEnding) return End();
    awaited_ = 2;
    if (!broken_ && (phase_ == Phase::kOpening || EndTrip())) {
      phase_ = Phase::kTravelling;
      stream_->Write(request_, this);
      stream_->Read(&reply_, this);
    } else {
      phase_ = Phase::kEnding;
      stream_->WritesDone(this);
      stream_->Finish(&status_, this);
    }
  }

 private:
  enum class Phase : std::uint8_t { kOpening, kTravelling, kEnding };

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<Payload, Payload>> stream_;
  Phase phase_ = Phase::kOpening;
  int awaited_ = 0;  // Operations of this phase.
  bool broken_ = false;
};

// With a first call, so that connecting is over before the window.
Result<std::unique_ptr<Echo::Stub>> ConnectEcho(const std::string& address) {
  std::unique_ptr<Echo::Stub> stub = Echo::NewStub(DialEcho(address));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(30));
  Payload reply;
  if (const grpc::Status status = stub->Call(&context, {}, &reply); !status.ok()) {
    return Error(Code::kUnavailable, "could not reach {}: {}", address, status.error_message());
  }
  return stub;
}

EchoClock::duration ToDuration(double seconds) {
  return std::chrono::round<EchoClock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

Result<bench::Histogram> Drive(const Load& load, int threads) {
  const int connections = std::min(load.connections, load.clients);
  const int batch_max = load.unary ? 1 : (load.clients + connections - 1) / connections;
  if (std::size_t{std::max(load.request_bytes, load.response_bytes)} * batch_max >
      wire::kBatchBytesTarget) {
    return Error(Code::kTooLarge, "a batch of {} trips exceeds {} bytes: use more connections",
                 batch_max, wire::kBatchBytesTarget);
  }
  std::vector<std::unique_ptr<Echo::Stub>> stubs;
  for (int i = 0; i < connections; ++i) {
    Result<std::unique_ptr<Echo::Stub>> stub = ConnectEcho(load.address);
    BATON_TRY(stub);
    stubs.push_back(*std::move(stub));
  }

  std::deque<Lane> lanes(std::min(threads, connections));
  std::vector<std::unique_ptr<EchoLoop>> loops;
  for (int i = 0; i < connections; ++i) {
    const int clients = (load.clients + i) / connections;
    Lane& lane = lanes[i % lanes.size()];
    if (!load.unary) loops.push_back(std::make_unique<StreamLoop>(load, clients, *stubs[i], lane));
    for (int client = 0; load.unary && client < clients; ++client) {
      loops.push_back(std::make_unique<UnaryLoop>(load, 1, *stubs[i], lane));
    }
  }
  for (const auto& loop : loops) loop->Start();

  const EchoClock::time_point begin = EchoClock::now() + ToDuration(load.warmup_seconds);
  std::vector<std::jthread> running;
  for (Lane& lane : lanes) {
    lane.window_begin = begin;
    lane.window_end = begin + ToDuration(load.seconds);
    running.emplace_back(&Lane::Run, &lane);
  }
  running.clear();

  bench::Histogram trips_ns;
  for (const Lane& lane : lanes) {
    BATON_TRY(lane.failure);
    trips_ns.Merge(lane.trips_ns);
  }
  return trips_ns;
}

}  // namespace baton::echo
