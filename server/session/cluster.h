#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

#include "base/task.h"
#include "baton/status.h"
#include "replication/view.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace baton::server {

// How long a call that needs the leader waits for there to be one, and a watch outlives the last.
inline constexpr std::chrono::seconds kLeaderlessTimeMax{3};

// What the calls of a member need of its cluster. server/cluster/ provides it.
//
// Threads: any method, from any thread. Tasks may end on any.
class Cluster {
 public:
  // Null until the data is loaded.
  virtual std::shared_ptr<const replication::View> view() const = 0;
  // Empty unless another node is known to lead.
  virtual std::string leader_address() const = 0;
  // Where to send a client: to that leader, or else to the member that this one hands over to. A
  // client that knows only this node must hear of another before this one stops.
  virtual std::string referral() const = 0;
  // 0 while it knows a leader, and very long before the first.
  virtual std::chrono::milliseconds leaderless_for() const = 0;
  // Whether clients should be sent here.
  virtual bool is_ready() const = 0;
  // While the leader waits for open transactions to end before it hands over, no more may begin.
  virtual bool holds_begins() const = 0;

  // Where a member serves etcd's API. Empty if it does not, or has not been heard from.
  virtual std::string EtcdAddressOf(replication::MemberId member) const = 0;

  // For forwarding calls to a member.
  virtual std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address) = 0;

  // Each fails as NotLeader unless this node leads, and ends once the change is made.
  virtual Task<Status> AddMember(std::string name, std::string address) = 0;
  virtual Task<Status> RemoveMember(std::string name) = 0;
  virtual Task<Status> HandOver(std::string name) = 0;  // With no name, to any.
  virtual Task<Status> Compact(Position floor, std::stop_token stop) = 0;

 protected:
  ~Cluster() = default;
};

}  // namespace baton::server
