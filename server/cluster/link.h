#pragma once

#include <coroutine>
#include <deque>
#include <string>

#include "replication/node.h"
#include "server/cluster/peer_call.h"

namespace baton::server {

// Carries the messages of consensus over one call, once that has had its handshake. The caller's
// requests go one way, and their replies come back. Both ends always read, so that no round for
// reads waits for a sync.
//
// Threads:  the loop's.
// Lifetime: outlived by the call and the node.
class Link {
 public:
  enum class End : bool { kCaller, kCalled };

  Link(PeerCall& call, End end, replication::MemberId other, replication::Node& node)
      : call_(call), end_(end), other_(other), node_(node) {}

  // Ends with the call. Fails if the other member has sent what it should not.
  Task<Status> Run();
  void Cancel() { call_.Cancel(); }

  // All that is queued before a Flush leaves together. Nothing does once the call has ended.
  void Queue(replication::Message message) { queue_.push_back(std::move(message)); }
  void Flush();
  // For the caller, now and then: has both ends hear from each other.
  void Ping();

 private:
  struct Idle : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { link->idle_writer_ = handle; }

    Link* link;
  };

  Task<Status> ReadAll();
  Status Receive(const peer::Bundle& bundle);
  Status Deliver(std::string_view bytes);
  Task<> WriteAll();
  Task<bool> WriteQueued();
  Task<bool> WriteInPieces(peer::Bundle& bundle, const std::string& bytes, std::string heartbeat);

  PeerCall& call_;
  const End end_;
  const replication::MemberId other_;
  replication::Node& node_;
  std::deque<replication::Message> queue_;
  bool owes_ping_ = false;
  bool has_ended_ = false;
  std::coroutine_handle<> idle_writer_;
  std::string pieces_;  // Of the message that is arriving.
};

}  // namespace baton::server
