// The main thread: it accepts connections, answers HTTP, takes signals and keeps time. Recovery has
// a thread of its own, so that all of this works from the start.

#include "server/program/daemon.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "server/program/access_markers.h"
#include "server/program/heap.h"
#include "server/program/http_server.h"
#include "server/program/memory_gauge.h"
#include "server/program/server_settings.h"
#include "txn/database.h"

namespace baton::server {
namespace {

namespace asio = boost::asio;
using std::chrono::milliseconds;

// After the drain, for the last sync and a checkpoint that is under way.
constexpr std::chrono::seconds kClosingTimeMax{20};

Result<std::unique_ptr<Database>> OpenDatabase(const DatabaseOptions& options) {
  const std::string directory = Quote(options.directory.native());
  const Instant start = Clock::System().Now();
  auto database = Database::Open(options);
  BATON_TRY(database);
  if (options.log.durability == wal::Durability::kNone) {
    spdlog::warn("durability is none: starting empty, and neither reading nor writing {}",
                 directory);
    return database;
  }
  spdlog::info("opened {} with {} keys in {:.2f}s", directory, (*database)->store().key_count(),
               std::chrono::duration<double>(Clock::System().Now() - start).count());
  if (options.log.durability == wal::Durability::kAsync) {
    spdlog::warn("durability is async: a crash can lose the last acknowledged commits");
  }
  return database;
}

// Nothing acknowledged as synced depends on a clean stop, so a stalled disk need not be waited for.
void EndProcessAfter(milliseconds time) {
  std::thread([time] {
    std::this_thread::sleep_for(time);
    spdlog::critical("could not stop cleanly within {}", FormatDuration(time));
    std::_Exit(EXIT_FAILURE);
  }).detach();
}

class Daemon {
 public:
  explicit Daemon(Config config) : first_(std::move(config)), config_(first_) {}

  Status Run();

 private:
  enum class Phase : std::uint8_t { kRecovering, kServing, kDraining };

  Status Listen();
  Result<std::optional<ClusterOptions>> ChooseCluster() const;
  Status StartServer();
  // Returns once the server has been stopped, and gives whether to load the data and start it
  // again.
  Result<bool> Serve();
  void StopServer();
  void Adopt(Listener::Socket socket, Server::Port port);
  std::string EtcdAddress() const;
  Status Recover();
  void AwaitSignal();
  Status Reload();
  void Tick();
  template <typename Done>
  void RunUntil(milliseconds poll, Done done);
  std::string_view WhyNotReady() const;

  const Config first_;
  Config config_;              // As last reloaded.
  Server::Settings settings_;  // Likewise.
  std::optional<ClusterOptions> cluster_;
  Phase phase_ = Phase::kRecovering;
  bool is_stopping_ = false;
  Instant next_tick_;

  asio::io_context events_{1};
  asio::executor_work_guard<asio::io_context::executor_type> running_{events_.get_executor()};
  asio::signal_set signals_{events_, SIGINT, SIGTERM, SIGHUP};
  std::unique_ptr<Listener> listener_;
  std::unique_ptr<Listener> http_listener_;
  std::unique_ptr<Listener> etcd_listener_;
  HttpServer http_{{[this] { return server_->Metrics(); }, [this] { return WhyNotReady(); }}};
  MemoryGauge memory_;
  std::unique_ptr<Database> database_;
  std::unique_ptr<Server> server_;
};

Status Daemon::Run() {
  AwaitSignal();
  BATON_TRY(CheckAccessMarkers(config_));
  BATON_TRY(Listen());
  for (bool again = true; again;) {
    BATON_TRY(StartServer());
    BATON_TRY(Recover());
    const Result<bool> served = Serve();
    BATON_TRY(served);
    again = *served && !is_stopping_;
  }
  database_->Close();
  // Freeing every key could take longer than all the rest. Sanitizers should see it done, though.
  if (kResidentFollowsHeap) std::ignore = database_.release();
  return {};
}

Result<bool> Daemon::Serve() {
  database_->SetLimits(config_.database.limits);
  BATON_TRY(server_->Serve(*database_));
  phase_ = Phase::kServing;
  Tick();
  if (memory_.InUse() >= config_.limits.memory_bytes) {
    spdlog::warn("the data exceeds max-memory, so only reads and deletes will work");
  }
  spdlog::info("Baton {} is listening on {}", BATON_VERSION, listener_->address());
  RunUntil(kTickInterval, [this] { return is_stopping_ || server_->ending(); });

  const std::optional<Server::Ending> ending = server_->ending();
  const bool reloads = ending && ending->needs_reload;
  if (reloads) spdlog::info("loading this node's data again, since {}", ending->cause.message());
  phase_ = Phase::kDraining;
  server_->HandOver();
  RunUntil(milliseconds(1), [this] { return !server_->is_handing_over(); });
  if (!reloads) listener_->Close();
  if (!reloads && etcd_listener_ != nullptr) etcd_listener_->Close();
  StopServer();
  if (ending && !reloads) return ending->cause;
  return reloads;
}

void Daemon::StopServer() {
  const Instant deadline = Clock::System().Now() + config_.drain_timeout;
  database_->maintenance().WindDown();
  server_->Drain();
  RunUntil(milliseconds(1),
           [&] { return server_->drained() || Clock::System().Now() >= deadline; });
  server_.reset();
}

Status Daemon::Listen() {
  Result<Server::Settings> settings = LoadSettings(config_);
  BATON_TRY(settings);
  settings_ = *std::move(settings);
  const bool exposed = config_.insecure || (settings_.certificates && settings_.tokens.required());
  const auto open = [&](const std::string& address, std::unique_ptr<Listener>& listener) {
    auto opened = Listener::Open(events_, address, exposed);
    if (opened.ok()) listener.swap(*opened);
    return opened.status();
  };
  BATON_TRY(open(config_.listen, listener_));
  if (!config_.http_listen.empty()) BATON_TRY(open(config_.http_listen, http_listener_));
  if (!config_.etcd_listen.empty()) BATON_TRY(open(config_.etcd_listen, etcd_listener_));

  Result<std::optional<ClusterOptions>> cluster = ChooseCluster();
  BATON_TRY(cluster);
  cluster_ = *std::move(cluster);
  listener_->Start(
      [this](Listener::Socket socket) { Adopt(std::move(socket), Server::Port::kMain); });
  if (etcd_listener_ != nullptr) {
    etcd_listener_->Start(
        [this](Listener::Socket socket) { Adopt(std::move(socket), Server::Port::kEtcd); });
    spdlog::info("etcd's API is on {}", etcd_listener_->address());
  }
  if (http_listener_ == nullptr) return {};
  http_listener_->Start([this](Listener::Socket socket) { http_.Serve(std::move(socket)); });
  spdlog::info("HTTP is on {}", http_listener_->address());
  return {};
}

Result<std::optional<ClusterOptions>> Daemon::ChooseCluster() const {
  ClusterOptions cluster = first_.cluster;
  const Path& directory = first_.database.directory;
  if (!DataDirectory::IsMember(*first_.database.files, directory)) {
    if (!cluster.has_any()) return std::nullopt;
    if (cluster.founders.empty() && cluster.join.empty()) {
      return Error(Code::kInvalidArgument,
                   "{} is in no cluster yet, so --node needs --peers or --join",
                   Quote(directory.native()));
    }
  } else if (!cluster.founders.empty() || !cluster.join.empty()) {
    spdlog::info("{} is a member of a cluster already, so {} has no effect",
                 Quote(directory.native()), cluster.join.empty() ? "--peers" : "--join");
  }
  if (first_.database.log.durability != wal::Durability::kSync) {
    return Error(Code::kInvalidArgument, "a member of a cluster needs --durability sync");
  }
  // A member is sent all the data, so whoever may pose as one needs no token.
  const bool is_guarded = !first_.tokens.empty() || !first_.tls.client_authority.empty();
  // Both ports lead to the same services.
  const bool is_exposed =
      !listener_->is_loopback() || (etcd_listener_ != nullptr && !etcd_listener_->is_loopback());
  if (first_.cluster_secret.empty() && (is_guarded || is_exposed)) {
    return Error(Code::kInvalidArgument, "a member {} needs --cluster-secret",
                 is_guarded ? "with tokens or client certificates" : "beyond loopback");
  }
  if (CheckMemberAddress(listener_->address()).ok()) cluster.address = listener_->address();
  cluster.etcd_address = EtcdAddress();
  return std::optional(std::move(cluster));
}

std::string Daemon::EtcdAddress() const {
  if (etcd_listener_ == nullptr) return "";
  return first_.etcd_advertise.empty() ? etcd_listener_->address() : first_.etcd_advertise;
}

Status Daemon::StartServer() {
  phase_ = Phase::kRecovering;
  auto server = Server::Start(
      {static_cast<int>(first_.threads), std::chrono::microseconds(first_.busy_poll_us),
       [this] { return memory_.InUse(); }, [this] { return memory_.resident(); }, cluster_,
       EtcdAddress()},
      settings_);
  BATON_TRY(server);
  server_ = *std::move(server);
  return {};
}

void Daemon::Adopt(Listener::Socket socket, Server::Port port) {
  boost::system::error_code gone;
  const asio::ip::tcp::endpoint peer = socket.remote_endpoint(gone);
  if (gone || socket.native_non_blocking(true, gone)) return;
  // As gRPC will name it.
  asio::ip::address host = peer.address();
  if (host.is_v6() && host.to_v6().is_v4_mapped()) {
    host = asio::ip::make_address_v4(asio::ip::v4_mapped, host.to_v6());
  }
  server_->Adopt(socket.release(), fmt::format("{}:{}", host.to_string(), peer.port()), port);
}

Status Daemon::Recover() {
  spdlog::info("recovering; until that is done, {} answers that it is not serving yet",
               listener_->address());
  DatabaseOptions options = first_.database;
  options.limits = config_.database.limits;
  options.memory_in_use = [this] { return memory_.InUse(); };
  std::optional<Result<std::unique_ptr<Database>>> opened;
  bool done = false;
  std::thread recovery([&, outdated = std::move(database_)]() mutable {
    outdated.reset();
    const bool enrolls = cluster_ && !DataDirectory::IsMember(*options.files, options.directory);
    const Status enrolled = enrolls ? server_->Enroll(options) : Status();
    opened = enrolled.ok() ? OpenDatabase(options) : enrolled;
    // A full disk must not keep the data from being read.
    if (const Status noted = opened->ok() ? WriteAccessMarkers(first_) : Status(); !noted.ok()) {
      spdlog::error("could not note that this data needs protection: {}", noted.message());
    }
    asio::post(events_, [&done] { done = true; });
  });
  RunUntil(kTickInterval, [&done] { return done; });
  recovery.join();
  BATON_TRY(*opened);
  database_ = **std::move(opened);
  return {};
}

void Daemon::AwaitSignal() {
  signals_.async_wait([this](const boost::system::error_code& cancelled, int signal) {
    if (cancelled || is_stopping_) return;
    if (signal != SIGHUP) {
      EndProcessAfter(config_.drain_timeout + kClosingTimeMax);
      spdlog::info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
      // Recovery is made to survive that.
      if (phase_ == Phase::kRecovering) {
        FlushLog();
        std::_Exit(EXIT_SUCCESS);
      }
      is_stopping_ = true;
      database_->log().StopWaitingForRoom();
    } else if (const Status reloaded = Reload(); reloaded.ok()) {
      spdlog::info("reloaded the settings");
    } else {
      server_->CountFailedReload();
      const bool guarded = !config_.tokens.empty() || !config_.tls.client_authority.empty();
      spdlog::error("kept the old settings{}: {}",
                    guarded ? ", but let in only those whom the files still name" : "",
                    reloaded.message());
    }
    AwaitSignal();
  });
}

// All or nothing, but for who is let in.
Status Daemon::Reload() {
  Result<Config> config = ReadConfigAgain(first_);
  Result<Server::Settings> settings = config.ok() ? LoadSettings(*config) : config.status();
  if (!settings.ok()) {
    ReloadAccess(config, config_, settings_);
    server_->Reload(settings_);
    return settings.status();
  }
  config_ = *std::move(config);
  settings_ = *std::move(settings);
  server_->Reload(settings_);
  if (database_ != nullptr) database_->SetLimits(config_.database.limits);
  SetLogLevel(config_.log_level);
  return {};
}

template <typename Done>
void Daemon::RunUntil(milliseconds poll, Done done) {
  while (!done()) {
    events_.run_one_until(std::min(Clock::System().Now() + poll, next_tick_));
    if (Clock::System().Now() >= next_tick_) Tick();
  }
}

void Daemon::Tick() {
  next_tick_ = Clock::System().Now() + kTickInterval;
  server_->Tick();
  memory_.Tick(config_.limits.memory_bytes);
}

std::string_view Daemon::WhyNotReady() const {
  if (phase_ == Phase::kServing) return server_->WhyNotReady();
  return phase_ == Phase::kRecovering ? "recovering" : "shutting down";
}

}  // namespace

Status RunDaemon(Config config) { return Daemon(std::move(config)).Run(); }

}  // namespace baton::server
