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
#include "baton/client.h"
#include "bench/micro/echo/echo.h"
#include "echo.grpc.pb.h"
#include "proto/await_event.h"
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

  void Run(std::size_t backlog) {
    wire::PollPolicy polling(client::ClientOptions().busy_poll, wire::PollPolicy::When::kUnderLoad);
    void* tag = nullptr;
    for (bool ok = false; loops != 0 && wire::AwaitEvent(queue, polling, &tag, &ok);) {
      polling.NoteBacklog(backlog);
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

// When the trips of one kind that are under way began. They come back in order.
class Departures {
 public:
  void Add(std::uint32_t trips, EchoClock::time_point now) {
    if (trips != 0) groups_.push_back({trips, now});
  }

  // Gives false if fewer are under way.
  bool Take(std::uint32_t trips, EchoClock::time_point now, Lane& lane) {
    while (trips != 0 && !groups_.empty()) {
      Group& oldest = groups_.front();
      const std::uint32_t back = std::min(trips, oldest.trips);
      if (now >= lane.window_begin && now < lane.window_end) {
        lane.trips_ns.Record(std::chrono::nanoseconds(now - oldest.began).count(), back);
      }
      trips -= back;
      oldest.trips -= back;
      if (oldest.trips == 0) groups_.pop_front();
    }
    return trips == 0;
  }

  bool empty() const { return groups_.empty(); }

 private:
  struct Group {
    std::uint32_t trips;
    EchoClock::time_point began;
  };

  std::deque<Group> groups_;
};

// A closed loop for some clients. Those that are answered together leave again together, as the
// library's batches do at their best.
//
// Threads: Start from any, and then its lane's.
class EchoLoop {
 public:
  EchoLoop(const Load& load, int clients, Echo::Stub& stub, Lane& lane)
      : stub_(stub), lane_(lane), load_(load), ready_(clients) {
    request_.set_reply_bytes(load.response_bytes);
    request_.set_clients(clients);
    ++lane.loops;
  }
  virtual ~EchoLoop() = default;

  virtual void Start() = 0;

 protected:
  bool has_ready_clients() const { return ready_ != 0; }
  bool awaits_reply() const { return !quick_.empty() || !synced_.empty(); }

  // Begins a trip for each client that is ready.
  const Payload& TakeRequest() {
    const std::uint32_t trips = std::exchange(ready_, 0);
    syncs_owed_ += trips * load_.synced_share;
    const auto synced = std::min(trips, static_cast<std::uint32_t>(syncs_owed_));
    syncs_owed_ -= synced;
    request_.mutable_filler()->resize(std::size_t{load_.request_bytes} * trips);
    request_.set_quick_trips(trips - synced);
    request_.set_synced_trips(synced);
    quick_.Add(trips - synced, now_);
    synced_.Add(synced, now_);
    return request_;
  }

  // Ends the trips in `reply_`. Gives false if it does not fit them.
  bool TakeReply() {
    now_ = EchoClock::now();
    const std::uint32_t trips = reply_.quick_trips() + reply_.synced_trips();
    if (!quick_.Take(reply_.quick_trips(), now_, lane_) ||
        !synced_.Take(reply_.synced_trips(), now_, lane_) ||
        reply_.filler().size() != std::size_t{load_.response_bytes} * trips) {
      lane_.failure = Error(Code::kCorruption, "a reply of {} bytes for {} trips fits no request",
                            reply_.filler().size(), trips);
      return false;
    }
    if (now_ < lane_.window_end) ready_ += trips;
    return true;
  }

  void End() {
    if (!status_.ok() && lane_.failure.ok()) {
      lane_.failure = Error(Code::kUnavailable, "a call failed: {}", status_.error_message());
    }
    --lane_.loops;
  }

  Echo::Stub& stub_;
  Lane& lane_;
  Payload reply_;
  grpc::Status status_;

 private:
  const Load& load_;
  Payload request_;
  std::uint32_t ready_;
  double syncs_owed_ = 0;  // The part of a synced trip that the share has left over so far.
  Departures quick_;
  Departures synced_;
  EchoClock::time_point now_ = EchoClock::now();  // At the last reply.
};

class UnaryLoop final : public EchoLoop, private EchoTag {
 public:
  using EchoLoop::EchoLoop;

  void Start() override {
    reader_.reset();
    reader_ = stub_.AsyncCall(&context_.emplace(), TakeRequest(), &lane_.queue);
    reader_->Finish(&reply_, &status_, static_cast<EchoTag*>(this));
  }

 private:
  void Complete(bool /*ok*/) override {
    if (status_.ok() && TakeReply() && has_ready_clients()) return Start();
    End();
  }

  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncResponseReader<Payload>> reader_;
};

class StreamLoop final : public EchoLoop {
 public:
  using EchoLoop::EchoLoop;

  void Start() override { stream_ = stub_.AsyncExchange(&context_, &lane_.queue, write_.Start()); }

 private:
  void OnRead(bool ok) {
    const bool fits = ok && TakeReply();
    if (ok && !fits) {
      context_.TryCancel();  // Or the replies that stay unread would hold up the end.
    }
    Advance(fits);
  }
  void OnFinished(bool /*ok*/) { End(); }

  // Writes before it reads, for the reason in proto/grpc_runtime.h.
  void Advance(bool ok) {
    broken_ |= !ok;
    if (write_.under_way()) return;
    if (!broken_ && has_ready_clients()) stream_->Write(TakeRequest(), write_.Start());
    if (read_.under_way()) return;
    if (!broken_ && awaits_reply()) {
      stream_->Read(&reply_, read_.Start());
    } else if (!std::exchange(closed_, true)) {
      stream_->WritesDone(write_.Start());
    } else {
      stream_->Finish(&status_, finish_.Start());
    }
  }

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<Payload, Payload>> stream_;
  Step<StreamLoop> read_{*this, &StreamLoop::OnRead};
  Step<StreamLoop> write_{*this, &StreamLoop::Advance};  // Also opens and closes the stream.
  Step<StreamLoop> finish_{*this, &StreamLoop::OnFinished};
  bool broken_ = false;
  bool closed_ = false;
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
    running.emplace_back(&Lane::Run, &lane, batch_max + load.queued / load.connections);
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
