#pragma once

#include "replication/message.h"

namespace baton::replication {

// What consensus needs of the network. Neither method waits.
//
// Threads: called by the one that runs Raft, which it must not call back.
class Transport {
 public:
  // The message may be lost, delayed, repeated or overtaken.
  virtual void Send(Message message) = 0;

  // Sends the checkpoint that this InstallSnapshot describes, and then the message. The owner calls
  // Raft::OnSnapshotEnded when that is over, whether or not it worked.
  virtual void SendSnapshot(Message message) = 0;

 protected:
  ~Transport() = default;
};

}  // namespace baton::replication
