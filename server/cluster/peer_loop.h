#pragma once

// Includes gRPC.

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

#include "base/executor.h"
#include "base/task.h"
#include "server/session/completion_tag.h"

namespace baton::server {

// The thread on which a member talks to the others. It serves no client, so no load on the workers
// keeps a heartbeat waiting.
//
// Threads:  any method, from any thread.
// Lifetime: nothing is under way when it is destroyed.
class PeerLoop final : public Executor, private CompletionTag {
 public:
  explicit PeerLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue);
  ~PeerLoop() override;

  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // On its thread.
  Task<> Sleep(std::chrono::milliseconds time);

  // Coroutines that nobody awaits count themselves here, so that a stop can wait for them.
  std::atomic<int> under_way = 0;

 private:
  void Run();
  void Wake() override;
  void Complete(bool /*ok*/) override { RunPosted(); }

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::Alarm alarm_;
  bool woke_itself_ = false;
  std::thread thread_;
};

}  // namespace baton::server
