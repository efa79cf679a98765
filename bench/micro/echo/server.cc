#include <fmt/core.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "bench/micro/echo/echo.h"
#include "bench/micro/echo/log.h"
#include "echo.grpc.pb.h"
#include "proto/await_event.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"

namespace baton::echo {
namespace {

using Queue = grpc::ServerCompletionQueue;

constexpr std::chrono::milliseconds kGatherMax{1};

// What the calls of one thread share.
struct Desk {
  Echo::AsyncService& service;
  Queue& queue;
  EchoLog* log;             // If any.
  std::size_t clients = 0;  // Of its streams.
};

grpc::Status CheckServable(const Payload& request, const Desk& desk) {
  if (request.synced_trips() == 0 || desk.log != nullptr) return grpc::Status::OK;
  return {grpc::FAILED_PRECONDITION, "the server cannot sync without --log-dir"};
}

std::size_t TripsIn(const Payload& payload) {
  return std::size_t{payload.quick_trips()} + payload.synced_trips();
}

void FillReply(std::uint32_t bytes_each, Payload& reply) {
  reply.mutable_filler()->resize(
      std::min<std::size_t>(bytes_each * TripsIn(reply), wire::kBatchBytesTarget));
}

// Owned by its queue, from before the call arrives until it has finished.
class ServedCall final : public EchoTag, private EchoLog::Waiter {
 public:
  explicit ServedCall(Desk& desk) : desk_(desk) {
    Queue* const queue = &desk.queue;
    desk.service.RequestCall(&context_, &request_, &writer_, queue, queue, this);
  }

  void Complete(bool ok) override {
    if (!ok || std::exchange(arrived_, true)) {
      delete this;
      return;
    }
    if (const grpc::Status servable = CheckServable(request_, desk_); !servable.ok()) {
      writer_.FinishWithError(servable, this);
    } else if (request_.synced_trips() != 0) {
      desk_.log->Append(request_.filler().size(), *this, 1);
    } else {
      Answer();
    }
    new ServedCall(desk_);
  }

 private:
  void OnSynced(std::uint32_t /*trips*/) override { Answer(); }

  void Answer() {
    Payload reply;
    reply.set_quick_trips(request_.quick_trips());
    reply.set_synced_trips(request_.synced_trips());
    FillReply(request_.reply_bytes(), reply);
    writer_.Finish(reply, grpc::Status::OK, this);
  }

  Desk& desk_;
  grpc::ServerContext context_;
  grpc::ServerAsyncResponseWriter<Payload> writer_{&context_};
  Payload request_;
  bool arrived_ = false;
};

// Likewise.
class ServedStream final : private EchoLog::Waiter {
 public:
  explicit ServedStream(Desk& desk) : desk_(desk) {
    Queue* const queue = &desk.queue;
    desk.service.RequestExchange(&context_, &stream_, queue, queue, arrival_.Start());
  }

 private:
  void OnArrived(bool ok) {
    if (!ok) return OnFinished(false);
    new ServedStream(desk_);
    Advance();
  }

  void OnRead(bool ok) {
    if (ok) status_ = CheckServable(request_, desk_);
    ending_ = !ok || !status_.ok();
    desk_.clients -= clients_;
    clients_ = ending_ ? 0 : request_.clients();
    desk_.clients += clients_;
    if (ending_) return Advance();
    reply_bytes_ = request_.reply_bytes();
    due_.set_quick_trips(due_.quick_trips() + request_.quick_trips());
    if (const std::uint32_t synced = request_.synced_trips(); synced != 0) {
      desk_.log->Append(request_.filler().size() * synced / TripsIn(request_), *this, synced);
      unsynced_trips_ += synced;
    }
    Advance();
  }

  void OnSynced(std::uint32_t trips) override {
    unsynced_trips_ -= trips;
    due_.set_synced_trips(due_.synced_trips() + trips);
    Advance();
  }

  void OnWritten(bool /*ok*/) { Advance(); }  // A broken stream fails its next read too.
  void OnFinished(bool /*ok*/) { delete this; }

  // Writes before it reads, for the reason in proto/grpc_runtime.h.
  void Advance() {
    if (!write_.under_way() && TripsIn(due_) != 0) {
      FillReply(reply_bytes_, due_);
      stream_.Write(due_, write_.Start());
      due_.set_quick_trips(0);
      due_.set_synced_trips(0);
    }
    if (read_.under_way()) return;
    const std::size_t held = TripsIn(due_) + unsynced_trips_;
    if (!ending_ && (held == 0 || held < clients_)) {
      stream_.Read(&request_, read_.Start());
    } else if (ending_ && held == 0 && !write_.under_way()) {
      stream_.Finish(status_, finish_.Start());
    }
  }

  Desk& desk_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<Payload, Payload> stream_{&context_};
  Step<ServedStream> arrival_{*this, &ServedStream::OnArrived};
  Step<ServedStream> read_{*this, &ServedStream::OnRead};
  Step<ServedStream> write_{*this, &ServedStream::OnWritten};
  Step<ServedStream> finish_{*this, &ServedStream::OnFinished};
  Payload request_;
  Payload due_;  // The next reply.
  std::uint32_t clients_ = 0;
  std::uint32_t reply_bytes_ = 0;
  std::uint32_t unsynced_trips_ = 0;
  bool ending_ = false;
  grpc::Status status_;
};

// Serves until most clients are waiting for a sync, and then syncs. That is faster than to sync as
// soon as one waits. No real server can do it, since none knows that its clients will come back.
Status GatherAndSync(Desk& desk) {
  const gpr_timespec at_once = gpr_time_0(GPR_CLOCK_MONOTONIC);
  const auto give_up = std::chrono::steady_clock::now() + kGatherMax;
  void* tag = nullptr;
  for (bool ok = false; std::chrono::steady_clock::now() < give_up;) {
    if (desk.queue.AsyncNext(&tag, &ok, at_once) == Queue::GOT_EVENT) {
      static_cast<EchoTag*>(tag)->Complete(ok);
    } else if (4 * desk.log->waiting_trips() >= 3 * desk.clients) {
      break;
    }
  }
  return desk.log->Sync();
}

Status Work(Desk& desk) {
  new ServedCall(desk);
  new ServedStream(desk);
  wire::PollPolicy polling(wire::kServerPollDefault, wire::PollPolicy::When::kAtAnyLoad);
  void* tag = nullptr;
  for (bool ok = false; wire::AwaitEvent(desk.queue, polling, &tag, &ok);) {
    static_cast<EchoTag*>(tag)->Complete(ok);
    if (desk.log != nullptr && desk.log->waiting_trips() != 0) BATON_TRY(GatherAndSync(desk));
  }
  return {};
}

}  // namespace

Status Serve(const std::string& address, const Path& log_directory, int threads) {
  Echo::AsyncService service;
  grpc::ServerBuilder builder;
  wire::TuneTransport(builder);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  builder.RegisterService(&service);
  std::vector<std::unique_ptr<EchoLog>> logs(threads);
  for (int i = 0; i < threads && !log_directory.empty(); ++i) {
    auto log = EchoLog::Create(log_directory / fmt::format("echo-{}.log", i));
    BATON_TRY(log);
    logs[i] = *std::move(log);
  }
  std::vector<std::unique_ptr<Queue>> queues(threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return Error(Code::kUnavailable, "could not listen on {}", address);

  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    workers.emplace_back([&, i] {
      Desk desk{service, *queues[i], logs[i].get()};
      if (const Status worked = Work(desk); !worked.ok()) {
        fmt::print(stderr, "echo-bench: {}\n", worked.message());
        std::_Exit(EXIT_FAILURE);
      }
    });
  }
  fmt::print("listening on {}\n", address);
  std::fflush(stdout);
  server->Wait();
  return {};
}

}  // namespace baton::echo
