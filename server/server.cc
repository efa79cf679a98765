#include "server/server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/quote.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"
#include "server/admin.h"
#include "server/services.h"

namespace baton::server {
namespace {

using std::chrono::milliseconds;

// For clients to take their last replies. Those that do not read are then cut off.
constexpr milliseconds kDrainTime{5000};
constexpr milliseconds kGoodbyeTime{200};

void LogFromGrpc(gpr_log_func_args* entry) {
  const bool is_error = entry->severity == GPR_LOG_SEVERITY_ERROR;
  spdlog::log(is_error ? spdlog::level::warn : spdlog::level::debug, "gRPC: {}",
              Quote(entry->message));
}

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(wire::kRequestMessageBytesMax);
  // Or a second server would share a busy port, and get half of its connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Without pings, a frozen client would keep its transactions for ever.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, wire::kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, wire::kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             wire::kKeepaliveMs / 10);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

Detached StartAccepting(Services& services, Worker& worker) {
  const Worker::Count starting(worker.calls_awaited_or_served);
  co_await worker.Enter();
  AcceptStreams(services, worker);
  AcceptUnaryCalls(services, worker);
  AcceptFeeds(services, worker);
  AcceptHealthChecks(services, worker);
}

void WaitForNone(const Workers& workers, std::atomic<int> Worker::*count, Instant deadline) {
  const auto busy = [count](const std::unique_ptr<Worker>& worker) { return (*worker).*count > 0; };
  while (std::ranges::any_of(workers, busy) && Clock::System().Now() < deadline) {
    std::this_thread::sleep_for(milliseconds(1));
  }
}

}  // namespace

struct Server::Parts {
  Services services;
  std::unique_ptr<grpc::Server> grpc;
  int port = 0;
};

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Result<std::unique_ptr<Server>> Server::Start(const std::string& address, int threads) {
  wire::TuneGrpcRuntime();
  gpr_set_log_function(LogFromGrpc);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto parts = std::make_unique<Parts>();
  Services& services = parts->services;

  grpc::ServerBuilder builder;
  Configure(builder);
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &parts->port);
  builder.RegisterService(&services.baton);
  builder.RegisterService(&services.admin);
  builder.RegisterService(&services.health);
  for (int i = 0; i < threads; ++i) {
    services.workers.push_back(std::make_unique<Worker>(builder.AddCompletionQueue()));
  }
  parts->grpc = builder.BuildAndStart();
  if (parts->grpc == nullptr) {
    return Error(Code::kUnavailable, "could not listen on {}", Quote(address));
  }
  for (const std::unique_ptr<Worker>& worker : services.workers) StartAccepting(services, *worker);
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::~Server() {
  const Workers& workers = parts_->services.workers;
  for (const std::unique_ptr<Worker>& worker : workers) worker->Drain();
  WaitForNone(workers, &Worker::calls_served, Clock::System().Now() + kDrainTime);
  parts_->grpc->Shutdown(std::chrono::system_clock::now() + kGoodbyeTime);
  WaitForNone(workers, &Worker::calls_awaited_or_served, Instant::max());
}

void Server::Serve(Database& database) {
  const Workers& workers = parts_->services.workers;
  // Admin calls go from worker to worker, so all must have the database before any serves.
  for (const std::unique_ptr<Worker>& worker : workers) worker->Attach(database);
  for (const std::unique_ptr<Worker>& worker : workers) worker->Open();
  for (const std::unique_ptr<Worker>& worker : workers) {
    while (!worker->opened().stop_requested()) std::this_thread::yield();
  }
}

int Server::port() const { return parts_->port; }

void Server::Tick() {
  for (const std::unique_ptr<Worker>& worker : parts_->services.workers) {
    CancelIdleTransactions(*worker);
  }
}

}  // namespace baton::server
