#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "replication/node_threads.h"
#include "server/cluster/peers.h"
#include "server/session/cluster.h"
#include "server/session/worker.h"

namespace baton::server {

// All that makes a server a member of a cluster: its node, its peers, and the changes that
// operators ask for.
//
// Threads:  the server's main one, apart from what Cluster has, and Enroll.
// Lifetime: it is closed, the gRPC server is shut down, and it is no longer busy when it is
//           destroyed. The workers outlive it.
class ClusterMember final : public Cluster {
 public:
  ClusterMember(ClusterOptions options, std::unique_ptr<grpc::ServerCompletionQueue> queue,
                const Workers& workers);
  virtual ~ClusterMember() = default;

  void SetCredentials(PeerCalls::Credentials credentials) {
    calls_.SetCredentials(std::move(credentials));
  }
  // Once the gRPC server runs.
  void Listen(RawService<peer::Peer>& service) { peers_.Listen(service); }

  // On a thread that may block. See enrollment.h.
  Status Enroll(const DatabaseOptions& database);
  // The database is a member, and outlives this.
  Status Start(Database& database);

  bool is_removed() const { return is_removed_; }

  void Close();
  bool is_busy() const { return loop_.under_way != 0; }

  std::shared_ptr<const replication::View> view() const override;
  std::string leader_address() const override;
  std::string referral() const override;
  std::chrono::milliseconds leaderless_for() const override;
  bool is_ready() const override;
  bool holds_begins() const override { return handovers_ > 0; }
  std::string EtcdAddressOf(replication::MemberId member) const override {
    return peers_.EtcdAddressOf(member);
  }
  std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address) override {
    return calls_.SharedChannel(address);
  }
  Task<Status> AddMember(std::string name, std::string address) override;
  Task<Status> RemoveMember(std::string name) override;
  Task<Status> HandOver(std::string name) override;
  Task<Status> Compact(Position floor, std::stop_token stop) override;

 private:
  using Condition = std::function<bool(const replication::View&)>;

  replication::Node& node() const { return *node_.load(); }
  Detached OnChange();
  void LogChanges(const replication::View& view);

  // These on the loop's thread. The first gives false if the time runs out.
  Task<bool> Await(std::chrono::milliseconds time, Condition condition);
  Task<Status> ChangeMembers(std::function<Status()> begin, Condition is_done);
  Task<> AwaitOpenTransactions();

  const ClusterOptions options_;
  const Workers& workers_;
  std::atomic<bool> is_removed_ = false;
  std::atomic<int> handovers_ = 0;
  std::atomic<Instant> leaderless_since_{Instant()};  // The greatest while there is one.
  std::shared_ptr<const replication::View> logged_ = std::make_shared<replication::View>();

  PeerLoop loop_;
  PeerCalls calls_{loop_};
  Peers peers_{calls_, options_, [this] { is_removed_ = true; }};
  std::unique_ptr<replication::NodeThreads> threads_;
  std::atomic<replication::Node*> node_ = nullptr;
};

}  // namespace baton::server
