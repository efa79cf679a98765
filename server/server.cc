#include "server/server.h"

#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <utility>

#include "base/clock.h"
#include "base/not_leader.h"
#include "base/quote.h"
#include "proto/convert.h"
#include "proto/grpc_runtime.h"
#include "server/access/tls_credentials.h"
#include "server/cluster/cluster_member.h"
#include "server/etcd/gateway.h"
#include "server/etcd/service.h"
#include "server/monitoring/logging.h"
#include "server/monitoring/metrics.h"
#include "server/rpc/services.h"
#include "server/rpc/trusted_peers.h"
#include "server/session/scoped_count.h"
#include "txn/database.h"

namespace baton::server {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kShutdownGrace{200};

constexpr int kTimeWithoutCallsMsMax = 300'000;

// A member calls another ten times a second for as long as their TLS settings disagree.
bool IsRepeat(std::string_view message) {
  static std::atomic<std::size_t> last = 0;
  const auto minute = std::chrono::floor<std::chrono::minutes>(Clock::System().Now());
  const std::size_t key =
      std::hash<std::string_view>()(message) + minute.time_since_epoch().count();
  return last.exchange(key) == key;
}

void LogFromGrpc(gpr_log_func_args* entry) {
  if (entry->severity != GPR_LOG_SEVERITY_ERROR) {
    return spdlog::debug("gRPC: {}", Quote(entry->message));
  }
  // The process is about to abort, and cannot leave its last words to another thread.
  if (std::string_view(entry->message).starts_with("assertion failed")) {
    return spdlog::critical("gRPC: {}", Quote(entry->message));
  }
  if (IsRepeat(entry->message)) return;
  const std::array<LogField, 1> fields = {{{"says", entry->message, LogField::kWhole}}};
  LogEvent("gRPC", fields);
}

// It complains of every request with a string that is not UTF-8, and would write that by itself.
void LogFromProtobuf(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                     const std::string& message) {
  const bool fatal = level == google::protobuf::LOGLEVEL_FATAL;
  spdlog::log(fatal ? spdlog::level::critical : spdlog::level::debug, "protobuf: {}",
              Quote(message));
}

void Configure(grpc::ServerBuilder& builder, const ServerLimits& limits) {
  wire::TuneTransport(builder);
  // For calls that we have yet to see. Our own refusal is at half this.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(std::max<std::uint64_t>(limits.calls, 1024)));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kTimeWithoutCallsMsMax);
  // gRPC widens a busy stream's window to as much as 32 MiB, which fills while we hold the stream
  // back, and cancels streams once its quota is spent. So that needs room for several. Otherwise a
  // stream gets 64 KiB and the message being read.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, limits.buffer_bytes() >= 256 * kMiB ? 1 : 0);
}

Detached StartAccepting(Services& services, etcd::Service& etcd, Worker& worker) {
  const ScopedCount starting(worker.calls_awaited_or_served);
  co_await worker.Enter();
  AcceptBidiStreamingCalls(services, worker);
  AcceptUnaryCalls(services, worker);
  AcceptServerStreamingCalls(services, worker);
  AcceptHealthChecks(services, worker);
  AcceptReflection(services, worker);
  etcd.Accept(worker);
}

Detached HandOverToAny(Cluster& cluster, std::atomic<bool>& is_under_way) {
  is_under_way = true;
  const Status outcome = co_await cluster.HandOver("");
  if (!outcome.ok() && !IsNotLeader(outcome)) {
    spdlog::warn("could not hand over the lead: {}", outcome.message());
  }
  is_under_way = false;
}

bool HasAny(const Workers& workers, std::atomic<int> Worker::*count) {
  return std::ranges::any_of(workers, [count](const auto& worker) { return (*worker).*count > 0; });
}

}  // namespace

struct Server::Parts {
  // What gRPC may hold of messages that are still arriving. Near this it narrows the windows of
  // flow control, and beyond it cancels calls. Our own bounds are fairer, so this is a last resort.
  void SizeGrpcQuota() {
    constexpr std::uint64_t kEachConnectionOrCall = 32 * kKiB;
    const std::int64_t calls = std::max<std::int64_t>(0, state.usage.of(Resource::kCalls));
    quota.Resize(std::max(state.limits->memory_bytes / 16, 4 * wire::kRequestMessageBytesMax) +
                 kEachConnectionOrCall * (state.connections.count() + calls));
  }

  void UseCertificates(Certificates certificates) {
    state.certificate_expiry = certificates.NextExpiry();
    const auto before = std::exchange(client_authorities, certificates.client_authorities);
    if (gateway) gateway->UseCertificates(certificates);
    if (tls == nullptr) {
      tls = std::make_shared<TlsCredentials>(std::move(certificates));
      return;
    }
    tls->Replace(std::move(certificates));
    if (!before || client_authorities->Includes(*before)) return;
    // A connection without calls cannot be asked for its certificate, and loses nothing by this.
    state.connections.EndAllBut(TrustedPeers(services.workers, *client_authorities));
  }

  // Any thread.
  void PassToGrpc(int socket) const {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{.fd =
                                                                                           socket};
    acceptor->HandleNewConnection(&connection);
  }

  Database* database = nullptr;  // Null until it is served.
  std::optional<ClientAuthorities> client_authorities;
  ServerState state;
  Services services;
  etcd::Service etcd;
  RawService<peer::Peer> peer_service;
  std::optional<ClusterMember> cluster;
  bool was_ready = false;
  std::atomic<bool> is_handing_over = false;
  grpc::ResourceQuota quota;
  std::shared_ptr<TlsCredentials> tls;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  std::unique_ptr<grpc::Server> grpc;
  std::optional<etcd::Gateway> gateway;
};

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Result<std::unique_ptr<Server>> Server::Start(const Options& options, Settings settings) {
  wire::TuneGrpcRuntime();
  gpr_set_log_function(LogFromGrpc);
  google::protobuf::SetLogHandler(LogFromProtobuf);
  auto parts = std::make_unique<Parts>();
  ServerState& state = parts->state;
  state.busy_poll = options.busy_poll;
  state.memory_in_use = options.memory_in_use;
  state.memory_resident = options.memory_resident;
  state.limits.Set(settings.limits);
  state.tokens.Set(std::move(settings.tokens));
  if (settings.certificates) parts->UseCertificates(*settings.certificates);

  grpc::ServerBuilder builder;
  Configure(builder, settings.limits);
  parts->SizeGrpcQuota();
  builder.SetResourceQuota(parts->quota);
  // gRPC's own listener bounds nothing, and never accepts again once it has run out of descriptors.
  parts->acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      parts->tls ? parts->tls : grpc::InsecureServerCredentials());
  Services& services = parts->services;
  builder.RegisterService(&services.baton);
  builder.RegisterService(&services.admin);
  builder.RegisterService(&services.health);
  builder.RegisterService(&services.reflection);
  builder.RegisterService(&services.reflection_alpha);
  parts->etcd.Register(builder, options.etcd_address, parts->tls != nullptr);
  if (options.cluster) {
    builder.RegisterService(&parts->peer_service);
    state.cluster =
        &parts->cluster.emplace(*options.cluster, builder.AddCompletionQueue(), services.workers);
    parts->cluster->SetCredentials({settings.secrets, settings.certificates});
  }
  for (int i = 0; i < options.threads; ++i) {
    services.workers.push_back(std::make_unique<Worker>(builder.AddCompletionQueue(), state));
  }
  parts->grpc = builder.BuildAndStart();
  if (parts->grpc == nullptr) return Error(Code::kUnavailable, "could not start gRPC");
  for (const std::unique_ptr<Worker>& worker : services.workers) {
    StartAccepting(services, parts->etcd, *worker);
  }
  if (parts->cluster) parts->cluster->Listen(parts->peer_service);
  std::unique_ptr<Server> server(new Server(std::move(parts)));
  if (!options.etcd_address.empty()) server->StartGateway(settings);
  return server;
}

void Server::StartGateway(const Settings& settings) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  parts_->gateway.emplace(etcd::Gateway::Env{
      parts_->grpc->InProcessChannel(arguments), *parts_->services.workers.front(),
      [this](int socket) { parts_->PassToGrpc(socket); }, [this] { return WhyNotReady(); }});
  if (settings.certificates) parts_->gateway->UseCertificates(*settings.certificates);
}

Server::~Server() {
  Drain();
  parts_->gateway.reset();
  if (parts_->cluster) parts_->cluster->Close();
  parts_->grpc->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  const Workers& workers = parts_->services.workers;
  while (!drained() || HasAny(workers, &Worker::calls_awaited_or_served) ||
         (parts_->cluster && parts_->cluster->is_busy())) {
    std::this_thread::sleep_for(milliseconds(1));
  }
}

void Server::Adopt(int socket, std::string peer, Port port) {
  ServerState& state = parts_->state;
  const bool trusts_nobody = parts_->client_authorities && parts_->client_authorities->empty();
  if (trusts_nobody ||
      !state.connections.Add(socket, peer, state.limits->connections, Clock::System().Now())) {
    close(socket);
    return;
  }
  // Pings cannot tell of a peer that is gone while they are stuck behind bytes that it never takes.
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &wire::kKeepaliveMs, sizeof wire::kKeepaliveMs);
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  parts_->SizeGrpcQuota();
  port == Port::kEtcd ? parts_->gateway->Adopt(socket, std::move(peer))
                      : parts_->PassToGrpc(socket);
}

Status Server::Enroll(const DatabaseOptions& database) { return parts_->cluster->Enroll(database); }

Status Server::Serve(Database& database) {
  if (parts_->cluster) BATON_TRY(parts_->cluster->Start(database));
  parts_->database = &database;
  const Workers& workers = parts_->services.workers;
  // Admin calls go from worker to worker, so all must have the database before any serves.
  for (const std::unique_ptr<Worker>& worker : workers) worker->Attach(database);
  for (const std::unique_ptr<Worker>& worker : workers) worker->Open();
  for (const std::unique_ptr<Worker>& worker : workers) {
    while (!worker->opened().stop_requested()) std::this_thread::yield();
  }
  return {};
}

std::optional<Server::Ending> Server::ending() const {
  const auto view = parts_->cluster ? parts_->cluster->view() : nullptr;
  if (view == nullptr) return std::nullopt;
  if (!view->ended.ok()) return Ending{view->ended, view->needs_reload};
  if (!parts_->cluster->is_removed()) return std::nullopt;
  return Ending{
      Error(Code::kPermissionDenied,
            "this node has been removed from its cluster; to add it again, empty its data "
            "directory and start it with --join"),
      false};
}

void Server::HandOver() {
  const auto view = parts_->cluster ? parts_->cluster->view() : nullptr;
  if (view != nullptr && view->members.size() > 1) {
    HandOverToAny(*parts_->cluster, parts_->is_handing_over);
  }
}

bool Server::is_handing_over() const { return parts_->is_handing_over; }

void Server::Tick() {
  ServerState& state = parts_->state;
  state.connections.Tick(state.limits->connections, Clock::System().Now());
  parts_->SizeGrpcQuota();
  for (const std::unique_ptr<Worker>& worker : parts_->services.workers) worker->Tick();
  if (parts_->database == nullptr) return;
  const bool disk_has_changed = state.disk.Tick(parts_->database->log(), Clock::System().Now());
  const bool is_ready = parts_->cluster && parts_->cluster->is_ready();
  if (std::exchange(parts_->was_ready, is_ready) == is_ready && !disk_has_changed) return;
  for (const std::unique_ptr<Worker>& worker : parts_->services.workers) AnnounceHealth(*worker);
}

void Server::Reload(Settings settings) {
  ServerState& state = parts_->state;
  state.limits.Set(settings.limits);
  if (parts_->cluster) parts_->cluster->SetCredentials({settings.secrets, settings.certificates});
  if (settings.certificates) parts_->UseCertificates(*std::move(settings.certificates));
  if (settings.tokens == *state.tokens) return;
  state.tokens.Set(std::move(settings.tokens));
  for (const std::unique_ptr<Worker>& worker : parts_->services.workers) worker->CheckTokens();
}

void Server::CountFailedReload() { ++parts_->state.failed_reloads; }

void Server::Drain() {
  for (const std::unique_ptr<Worker>& worker : parts_->services.workers) worker->Drain();
}

bool Server::drained() const { return !HasAny(parts_->services.workers, &Worker::calls_served); }

std::string_view Server::WhyNotReady() const {
  if (!parts_->services.workers.front()->opened().stop_requested()) return "recovering";
  if (parts_->state.disk.stalled()) return "the disk does not answer";
  if (!parts_->cluster || parts_->cluster->is_ready()) return "";
  return parts_->cluster->leaderless_for().count() > 0 ? "no leader" : "catching up";
}

std::string Server::Metrics() const {
  return RenderMetrics(CollectFigureSources(parts_->services.workers));
}

}  // namespace baton::server
