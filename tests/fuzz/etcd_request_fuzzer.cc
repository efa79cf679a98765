// etcd's service and the engine, called without a socket as the gateway calls them. The input is a
// row of requests, each a byte for the method and a string. Those for Watch share one stream.

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/server.h>

#include <array>
#include <thread>

#include "base/coding.h"
#include "etcd/rpc.pb.h"
#include "proto/buffers.h"
#include "proto/grpc_runtime.h"
#include "server/etcd/json.h"
#include "server/etcd/service.h"
#include "server/session/worker.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"
#include "txn/database.h"

namespace baton::server::etcd {
namespace {

constexpr std::chrono::microseconds kPollPause{50};

constexpr std::array kFuzzedPaths = {"/v3/watch",
                                     "/v3/kv/range",
                                     "/v3/kv/put",
                                     "/v3/kv/deleterange",
                                     "/v3/kv/txn",
                                     "/v3/kv/compaction",
                                     "/v3/lease/grant",
                                     "/v3/lease/revoke",
                                     "/v3/lease/keepalive",
                                     "/v3/lease/timetolive",
                                     "/v3/lease/leases",
                                     "/v3/lock/unlock",
                                     "/v3/election/proclaim",
                                     "/v3/election/leader",
                                     "/v3/election/resign",
                                     "/v3/lock/lock",
                                     "/v3/election/campaign",
                                     "/v3/election/observe"};
// The last of them may wait for another client, of which there is none.
constexpr std::size_t kWaitingPaths = 3;
constexpr std::chrono::milliseconds kPatience{20};

// Without a socket nothing is buffered, so Write only starts, or both sides could wait to be read.
class BlockingCall {
 public:
  BlockingCall(const std::shared_ptr<grpc::Channel>& channel, const MethodDescriptor& method,
               bool gives_up = false)
      : method_(method) {
    if (gives_up) context_.set_deadline(std::chrono::system_clock::now() + kPatience);
    stream_ = grpc::GenericStub(channel).PrepareCall(
        &context_, "/" + method.service()->full_name() + "/" + method.name(), &queue_);
    stream_->StartCall(&write_);
  }

  ~BlockingCall() {
    context_.TryCancel();
    grpc::Status status;
    Await(write_);
    read_.reset();
    stream_->Finish(&status, &read_);
    Await(read_);
    BATON_CHECK(status.error_code() != grpc::INTERNAL);
  }

  void Write(std::string_view request) {
    Await(write_);
    write_.reset();
    stream_->Write(wire::ToBuffer(request), &write_);
  }

  // Nothing once the call has ended.
  std::optional<std::string> Read() {
    grpc::ByteBuffer response;
    read_.reset();
    stream_->Read(&response, &read_);
    if (!Await(read_)) return std::nullopt;
    grpc::ByteBuffer copy = response;
    std::string json;
    BATON_CHECK(ResponseToJson(method_, copy, json).ok());
    return std::string(wire::Received(response).bytes());
  }

 private:
  using Outcome = std::optional<bool>;  // Nothing while the operation is under way.

  bool Await(const Outcome& outcome) {
    void* tag = nullptr;
    for (bool ok = false; !outcome && queue_.Next(&tag, &ok);) *static_cast<Outcome*>(tag) = ok;
    return *outcome;
  }

  const MethodDescriptor& method_;
  Outcome write_;
  Outcome read_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

// Not every request is answered, so this sends one that is always refused, and reads up to that.
// Returns false if the stream has ended.
bool CatchUp(BlockingCall& watches) {
  etcdserverpb::WatchRequest refused;
  refused.mutable_create_request()->set_watch_id(-1);
  watches.Write(refused.SerializeAsString());
  etcdserverpb::WatchResponse response;
  while (const std::optional<std::string> bytes = watches.Read()) {
    BATON_CHECK(response.ParseFromString(*bytes));
    if (response.created() && response.canceled()) return true;
    BATON_CHECK(std::ranges::is_sorted(response.events(), {}, [](const mvccpb::Event& event) {
      return event.kv().mod_revision();
    }));
  }
  return false;
}

class FuzzedService {
 public:
  FuzzedService() {
    service_.Register(builder_, "etcd", false);
    server_ = builder_.BuildAndStart();
    worker_.Attach(*database_);
    worker_.Open();
    Accept();
  }

  ~FuzzedService() {
    server_->Shutdown();
    while (worker_.calls_awaited_or_served > 0) std::this_thread::sleep_for(kPollPause);
    for (int resource = 0; resource < static_cast<int>(Resource::kCount); ++resource) {
      BATON_CHECK(worker_.quota_pool().total(static_cast<Resource>(resource)) == 0);
    }
  }

  void Run(std::string_view input) {
    CallEach(Decoder(input));
    while (worker_.calls_served > 0) std::this_thread::sleep_for(kPollPause);
    BATON_CHECK(database_->lock_queues().ListContended(1).empty());
    // LeakSanitizer cannot follow a record's packed pointer to its overwrites, so leave it none.
    database_->maintenance().Sweep();
  }

 private:
  void CallEach(Decoder input) {
    constexpr int kRequestsMax = 32;
    const std::shared_ptr<grpc::Channel> channel = server_->InProcessChannel({});
    BlockingCall watches(channel, *MethodAt(kFuzzedPaths[0]));
    for (int i = 0; i < kRequestsMax && !input.done(); ++i) {
      const std::size_t path = input.Fixed<std::uint8_t>() % kFuzzedPaths.size();
      if (path == 0) {
        watches.Write(input.String());
      } else {
        BlockingCall call(channel, *MethodAt(kFuzzedPaths.at(path)),
                          path >= kFuzzedPaths.size() - kWaitingPaths);
        call.Write(input.String());
        call.Read();
      }
      if (!CatchUp(watches)) return;
    }
  }

  Detached Accept() {
    co_await worker_.Enter();
    service_.Accept(worker_);
  }

  FakeDisk disk_;
  FakeClock clock_;
  // Small limits, so that short inputs reach them.
  const std::unique_ptr<Database> database_ =
      *Database::Open({.directory = "/data",
                       .limits = {.key_bytes = 32,
                                  .value_bytes = 64,
                                  .transaction_bytes = 512,
                                  .transaction_keys = 8,
                                  .page_bytes = 128},
                       .log = {.ring_bytes = 64 * kKiB, .segment_bytes = 64 * kKiB},
                       .range_stamps = 16,
                       .background_maintenance = false,
                       .files = &disk_,
                       .clock = &clock_});
  grpc::ServerBuilder builder_;
  ServerState server_state_;
  Service service_;
  Worker worker_{builder_.AddCompletionQueue(), server_state_};
  std::unique_ptr<grpc::Server> server_;
};

// Opening a database costs as much as many inputs, so they share one, and a failure may need those
// before it. It is replaced while its revisions are still small enough for an input to name.
void FuzzService(std::string_view input) {
  constexpr int kInputsEachService = 32;
  static auto& service = *new std::optional<FuzzedService>;
  static std::uint64_t inputs = 0;
  wire::TuneGrpcRuntime();
  if (inputs++ % kInputsEachService == 0) service.emplace();
  service->Run(input);
}

}  // namespace
}  // namespace baton::server::etcd

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::server::etcd::FuzzService({reinterpret_cast<const char*>(data), size});
  return 0;
}
