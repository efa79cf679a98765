#include <fmt/core.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <thread>
#include <vector>

#include "base/error.h"
#include "bench/micro/echo/echo.h"
#include "echo.grpc.pb.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"
#include "server/session/await_event.h"
#include "server/session/poll_policy.h"

namespace baton::echo {
namespace {

void FillReply(const Payload& request, Payload& reply) {
  reply.mutable_filler()->resize(
      std::min<std::size_t>(request.reply_bytes(), wire::kBatchBytesTarget));
}

// Owned by its queue, from before the call arrives until it has finished.
class ServedCall final : public EchoTag {
 public:
  ServedCall(Echo::AsyncService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    service.RequestCall(&context_, &request_, &writer_, &queue, &queue, this);
  }

  void Complete(bool ok) override {
    if (!ok || answered_) {
      delete this;
      return;
    }
    answered_ = true;
    Payload reply;
    FillReply(request_, reply);
    writer_.Finish(reply, grpc::Status::OK, this);
    new ServedCall(service_, queue_);
  }

 private:
  Echo::AsyncService& service_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  grpc::ServerAsyncResponseWriter<Payload> writer_{&context_};
  Payload request_;
  bool answered_ = false;
};

// Likewise.
class ServedStream final : public EchoTag {
 public:
  ServedStream(Echo::AsyncService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    service.RequestExchange(&context_, &stream_, &queue, &queue, this);
  }

  void Complete(bool ok) override {
    if (awaited_ == Awaited::kFinish || (!ok && awaited_ == Awaited::kArrival)) {
      delete this;
    } else if (!ok) {
      awaited_ = Awaited::kFinish;
      stream_.Finish(grpc::Status::OK, this);
    } else if (awaited_ == Awaited::kRead) {
      awaited_ = Awaited::kWrite;
      FillReply(request_, reply_);
      stream_.Write(reply_, this);
    } else {
      if (awaited_ == Awaited::kArrival) new ServedStream(service_, queue_);
      awaited_ = Awaited::kRead;
      stream_.Read(&request_, this);
    }
  }

 private:
  enum class Awaited : std::uint8_t { kArrival, kRead, kWrite, kFinish };

  Echo::AsyncService& service_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<Payload, Payload> stream_{&context_};
  Payload request_;
  Payload reply_;
  Awaited awaited_ = Awaited::kArrival;
};

}  // namespace

Status Serve(const std::string& address, int threads) {
  Echo::AsyncService service;
  grpc::ServerBuilder builder;
  wire::TuneTransport(builder);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials());
  builder.RegisterService(&service);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return Error(Code::kUnavailable, "could not listen on {}", address);

  std::vector<std::jthread> workers;
  workers.reserve(queues.size());
  for (const auto& queue : queues) {
    workers.emplace_back([&service, &queue] {
      new ServedCall(service, *queue);
      new ServedStream(service, *queue);
      void* tag = nullptr;
      server::PollPolicy polling(server::kBusyPollDefault);
      for (bool ok = false; server::AwaitEvent(*queue, polling, &tag, &ok);) {
        static_cast<EchoTag*>(tag)->Complete(ok);
      }
    });
  }
  fmt::print("listening on {}\n", address);
  std::fflush(stdout);
  server->Wait();
  return {};
}

}  // namespace baton::echo
