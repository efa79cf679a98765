#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "base/background_thread.h"
#include "base/task.h"
#include "replication/node.h"

namespace baton::replication {

// A Node, and the threads that run its jobs.
//
// Threads:  node() from any. One starts it, and destroys it.
// Lifetime: the database, the transport and `network` outlive it.
class NodeThreads {
 public:
  struct Env {
    Database& database;
    Transport& transport;
    Executor& network;  // The transport's thread, on which rounds for reads save a hop by starting.
    std::function<void()> on_change;
  };

  static Result<std::unique_ptr<NodeThreads>> Start(const Env& env, const NodeOptions& options);
  // Nobody else calls the node by now. The database's maintenance has been wound down.
  ~NodeThreads();

  Node& node() { return *node_; }

 private:
  using Job = Node::Job;

  NodeThreads(const Env& env, const NodeOptions& options)
      : log_(env.database.replica()->log), network_(env.network), seal_after_(options.seal_after) {}

  void Wake(Job job);
  Detached Run(Job job, Executor& executor);
  void RunFlusher();

  wal::ReplicatedLog& log_;
  Executor& network_;
  const std::chrono::milliseconds seal_after_;
  std::unique_ptr<Node> node_;
  std::atomic<bool> running_ = false;
  std::array<std::atomic<bool>, 5> is_posted_{};  // By Job.
  std::atomic<int> under_way_ = 0;

  BackgroundThread applier_{"baton-applier"};
  BackgroundThread fetcher_{"baton-fetcher"};
  BackgroundThread compactor_{"baton-eraser"};
  std::optional<BackgroundThread> ticker_;
  std::thread flusher_;
};

}  // namespace baton::replication
