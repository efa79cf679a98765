#pragma once

#include "base/background_thread.h"
#include "replication/node.h"
#include "server/cluster/peer_call.h"

namespace baton::server {

// Moves snapshots over calls that have had their handshake, with the disk on a thread of its own.
//
// Threads:  the loop's, where every task ends.
// Lifetime: no task is under way when it is destroyed.
class SnapshotTransfers {
 public:
  SnapshotTransfers(PeerLoop& loop, Replica& replica, replication::Node& node)
      : loop_(loop), replica_(replica), node_(node) {}

  // Gives whether all of it has left. Fails only for what goes wrong at this end, and the call's
  // own status tells the rest.
  Task<Result<bool>> Send(OutgoingCall& call, replication::Message request);
  // One at a time. A second ends the first, which may be from a leader that has gone, and fails.
  Task<Status> Receive(IncomingCall& call, replication::MemberId sender);

 private:
  Task<Result<bool>> SendParts(OutgoingCall& call, replication::Message request);
  Task<Status> ReceiveParts(IncomingCall& call, replication::MemberId sender);

  PeerLoop& loop_;
  Replica& replica_;
  replication::Node& node_;
  IncomingCall* receiving_ = nullptr;
  BackgroundThread disk_{"baton-snapshots"};
};

}  // namespace baton::server
