#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "replication/node.h"
#include "server/cluster/link.h"
#include "server/cluster/options.h"
#include "server/cluster/snapshot_transfers.h"

namespace baton::server {

// A node's dealings with the others: it answers their calls, and keeps one of its own open to each.
//
// A call is refused unless its caller knows the secret, and expects this member of this cluster.
// But the caller need not be in our list of members, which may be the older of the two.
//
// Threads:  the loop's, except where noted.
// Lifetime: closed, with nothing under way on the loop, before it or its node is destroyed.
class Peers final : public replication::Transport {
 public:
  // `on_removed` is told if the others turn out to have removed this node.
  Peers(PeerCalls& calls, const ClusterOptions& options, std::function<void()> on_removed)
      : calls_(calls), loop_(calls.loop), options_(options), on_removed_(std::move(on_removed)) {}

  // Any thread may call these.

  Detached Listen(RawService<peer::Peer>& service);
  // For a directory that is no member yet: lets other founders ask for its id.
  Detached Introduce(replication::MemberId id);
  // A handshake with ASK or JOIN, after that. It may end on any thread.
  Task<Result<peer::Welcome>> Ask(std::string address, peer::Hello::Purpose purpose);
  Detached Start(Replica& replica, replication::Node& node);
  // Call when the members may have changed.
  Detached FollowMembers();
  Detached Close();
  // Whether a member of some cluster has called, and taken this node for another member.
  bool is_expected() const { return is_expected_; }
  // As that member last introduced itself.
  std::string EtcdAddressOf(replication::MemberId member) const;

  void Send(replication::Message message) override;
  void SendSnapshot(replication::Message message) override;

 private:
  using MemberId = replication::MemberId;

  peer::Hello HelloFor(peer::Hello::Purpose purpose, MemberId called) const;
  peer::Identity Identity() const;
  Detached KeepTime();
  Detached Distribute();
  // Logs what has become of the calls to or from `who`, unless that is no news.
  void Report(const std::string& who, std::string line);

  Detached KeepCalling(MemberId id);
  Task<Status> Call(const replication::Member& member);
  void CheckStillMember(const peer::Welcome& welcome) const;
  Detached TransferSnapshot(replication::Message request);

  Task<Status> Answer(IncomingCall& call);
  Status CheckCaller(const peer::Hello& hello) const;
  peer::Welcome Describe() const;
  Task<Status> Converse(IncomingCall& call, MemberId caller);

  PeerCalls& calls_;
  PeerLoop& loop_;
  const ClusterOptions& options_;
  const std::function<void()> on_removed_;

  MemberId self_ = 0;                  // 0 until it is known.
  replication::Node* node_ = nullptr;  // Null until it runs.
  bool keeps_time_ = false;
  std::atomic<bool> is_expected_ = false;
  std::optional<SnapshotTransfers> snapshots_;
  std::set<MemberId> called_;  // Those for which KeepCalling runs.
  replication::Membership committed_;
  std::map<MemberId, Link*> outgoing_;
  std::map<MemberId, Link*> incoming_;
  std::map<std::string, std::string> reported_;

  std::mutex posted_mutex_;  // A leaf.
  std::vector<replication::Message> posted_;

  mutable std::mutex addresses_mutex_;  // A leaf.
  std::map<MemberId, std::string> etcd_addresses_;
};

}  // namespace baton::server
