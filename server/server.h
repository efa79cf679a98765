#pragma once

// The entry to the front end. Each of its folders includes only those after it:
//
//   program/     baton-server: settings, listening sockets, signals and the offline commands
//   server.h     starts and stops all of the below
//   cluster/     a member's calls to the others, and how it founds, joins and changes its cluster
//   etcd/        etcd's API: a translation into the engine's requests, and its JSON gateway
//   rpc/         the gRPC services: accepts calls, reads their messages and writes the replies
//   session/     the worker threads, and how they run requests against the database
//   monitoring/  figures, metrics and the log
//   quota/       the limits, and how connections share them
//   access/      tokens, rights and TLS certificates

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "baton/status.h"
#include "server/access/certificates.h"
#include "server/access/cluster_secrets.h"
#include "server/access/tokens.h"
#include "server/cluster/options.h"
#include "server/quota/limits.h"

namespace baton {

class Database;

namespace server {

// The gRPC front end of a database. It listens on nothing, and serves the sockets that it is given.
//
// Threads:  one thread calls all its methods. Calls are served on worker threads that it owns.
// Lifetime: the destructor cuts off the calls that are left. Commits that have their locks are
//           finished first.
class Server {
 public:
  // What can change while it runs. A reload cannot turn tokens or TLS on or off.
  struct Settings {
    ServerLimits limits;
    Tokens tokens;
    std::optional<Certificates> certificates;
    ClusterSecrets secrets;
  };

  struct Options {
    int threads = 1;
    std::chrono::microseconds busy_poll{0};  // See PollPolicy.
    std::function<std::uint64_t()> memory_in_use;
    std::function<std::uint64_t()> memory_resident;
    std::optional<ClusterOptions> cluster;  // Unless it is alone.
    std::string etcd_address;               // For etcd's clients to find. Empty if that API is off.
  };

  // Until Serve, health checks say NOT_SERVING and all else fails with UNAVAILABLE.
  static Result<std::unique_ptr<Server>> Start(const Options& options, Settings settings);
  ~Server();

  enum class Port : bool { kMain, kEtcd };
  // Takes over a connected, non-blocking socket. `peer` is HOST:PORT.
  void Adopt(int socket, std::string peer, Port port = Port::kMain);

  // For a member whose directory is none yet. It blocks until the others have appeared, so another
  // thread may call it.
  Status Enroll(const DatabaseOptions& database);

  // Once. The database outlives the server, and is wound down before that ends.
  Status Serve(Database& database);

  // Set once a member cannot go on, because of a failure or because its data must be loaded again.
  struct Ending {
    Status cause;
    bool needs_reload;
  };
  std::optional<Ending> ending() const;
  // If it leads a cluster, starts to hand over to another member.
  void HandOver();
  bool is_handing_over() const;

  // Call every kTickInterval, from the start.
  void Tick();

  // Ends the calls of tokens that have gone or changed, and the connections of client authorities
  // that have gone.
  void Reload(Settings settings);
  void CountFailedReload();

  // Ends all calls: open transactions roll back, and waits fail. Commits that have their locks are
  // finished and answered. It has drained once the clients have taken their last replies.
  void Drain();
  bool drained() const;

  std::string_view WhyNotReady() const;  // Any thread. Empty if it is ready.
  std::string Metrics() const;

 private:
  struct Parts;  // Keeps gRPC out of this header.

  explicit Server(std::unique_ptr<Parts> parts);

  void StartGateway(const Settings& settings);

  std::unique_ptr<Parts> parts_;
};

}  // namespace server
}  // namespace baton
