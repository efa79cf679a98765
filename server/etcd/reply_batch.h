#pragma once

#include <coroutine>
#include <vector>

#include "base/task.h"
#include "server/session/worker.h"

namespace baton::server::etcd {

// Lets the replies that are ready together share packets.
//
// etcd's API has a call for each request, and gRPC writes each call's reply to the socket by
// itself. A packet for each is a fifth of the server's work, and wakes the client each time. So
// replies wait until the worker has dealt with the events that it has, and are then written to a
// corked socket.
//
// Threads:  its worker's.
// Lifetime: outlives those who wait.
class ReplyBatch {
 public:
  struct Turn : std::suspend_always {
    void await_suspend(std::coroutine_handle<> writer) const { batch->Add({connection, writer}); }

    ReplyBatch* batch;
    const ConnectionQuota* connection;
  };

  explicit ReplyBatch(Worker& worker) : worker_(worker) {}

  // co_await this, and then start the write before waiting for anything else.
  Turn AwaitTurn(const CallContext& call) { return {{}, this, &call.quota()}; }

 private:
  struct Reply {
    const ConnectionQuota* connection;
    std::coroutine_handle<> writer;
  };

  void Add(Reply reply);
  Detached WriteAllSoon();

  Worker& worker_;
  std::vector<Reply> waiting_;
  std::vector<Reply> writing_;
};

}  // namespace baton::server::etcd
