#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <coroutine>
#include <deque>
#include <list>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/executor.h"
#include "base/task.h"
#include "baton/status.h"
#include "server/monitoring/figures.h"
#include "server/monitoring/request_stats.h"
#include "server/monitoring/slow_log.h"
#include "server/quota/quota_pool.h"
#include "server/session/call_context.h"
#include "server/session/completion_tag.h"
#include "server/session/reply_memory_queue.h"
#include "server/session/server_state.h"

namespace grpc {
class Alarm;
class ServerCompletionQueue;
}  // namespace grpc

namespace baton {

class Database;

namespace server {

class FlushDelayPolicy;
class Session;

// How long a worker stays with long jobs, or with one batch, before it looks at the network again.
inline constexpr std::chrono::microseconds kTimeSlice{500};

// A thread with a gRPC completion queue. It reads its calls' requests, runs them, and writes the
// replies, so a request that need not wait never changes thread. It is also the executor on which
// the engine resumes a request that did wait.
//
// Threads:  its own, except where noted.
// Lifetime: outlives its calls.
class Worker final : public Executor, private CompletionTag {
 public:
  Worker(std::unique_ptr<grpc::ServerCompletionQueue> queue, ServerState& state);
  ~Worker() override;  // Another thread. Nothing may be under way, or be posted later.

  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }
  Database& database() const { return *database_.load(std::memory_order_acquire); }
  ServerState& server_state() const { return server_state_; }
  Cluster* cluster() const { return server_state_.cluster; }
  QuotaPool& quota_pool() { return quota_pool_; }
  ReplyMemoryQueue& reply_queue() { return reply_queue_; }
  RequestStats& stats() { return stats_; }  // Any thread may read it.
  SlowLog& slow_log() { return slow_log_; }

  // Any thread. Call Attach and then Open to start serving a database. Open signals the opened()
  // token on this worker's thread.
  void Attach(Database& database) { database_.store(&database, std::memory_order_release); }
  Detached Open();
  std::stop_token opened() const { return opened_.get_token(); }
  // Fails with UNAVAILABLE until the worker is open. Do not call database() before that.
  Status CheckOpen() const;
  // UNAVAILABLE, for what has not run. In a cluster these tell the client which node to try.
  Status NotLeader() const;
  Status Unavailable(std::string why) const;
  Status ShuttingDown() const { return Unavailable("the server is shutting down"); }

  // Resumes a coroutine once the present event has been dealt with. That is how the replies to a
  // whole batch, or to all that one sync covers, come to leave in one message.
  void Defer(std::coroutine_handle<> handle) { deferred_.push_back(handle); }

  // co_await Later() defers the present coroutine, behind those deferred so far.
  struct Deferral : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { worker->Defer(handle); }

    Worker* worker;
  };
  Deferral Later() { return {{}, this}; }

  // Whether a Yield would let a coroutine run that this thread has woken.
  bool has_posted_to_itself() const { return woke_itself_; }

  // Any thread. These act on all admitted calls, on this worker's thread.
  Detached Tick();
  Detached CheckTokens();
  Detached FollowCluster();
  Detached Drain();
  bool draining() const { return draining_; }

  // Stopping a call never destroys it on the spot, so calls may be stopped while these are
  // iterated.
  boost::intrusive::list<CallContext> admitted;
  std::list<Session*> sessions;
  int held_begins = 0;  // See Cluster::holds_begins.

  // Any thread may read these.
  std::atomic<int> calls_awaited_or_served = 0;
  std::atomic<int> calls_served = 0;

 private:
  void Run();
  template <typename Work>
  void Dispatch(const Work& work);
  // Handles the events that are ready, until `stop()`, and then resumes what this thread has
  // posted. Returns whether there was anything.
  template <typename Stop>
  bool RunReady(const Stop& stop);
  // Does that for as long as the policy says, and only then asks for a flush.
  void RunSpell(FlushDelayPolicy& policy, Instant now);
  void RunLongJobs();
  void Wake() override;
  void PostLast(Continuation& one) override;
  void Complete(bool ok) override;

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const std::unique_ptr<grpc::Alarm> alarm_;
  std::atomic<Database*> database_ = nullptr;
  std::vector<std::coroutine_handle<>> deferred_;
  std::vector<std::coroutine_handle<>> resuming_;
  std::deque<std::coroutine_handle<>> long_jobs_;
  bool woke_itself_ = false;
  std::stop_source opened_;
  bool draining_ = false;
  std::atomic<bool> ticking_ = false;
  std::uint64_t ticks_ = 1;
  ServerState& server_state_;
  QuotaPool quota_pool_{server_state_.usage};
  ReplyMemoryQueue reply_queue_{*this};
  RequestStats stats_;
  SlowLog slow_log_;
  std::thread thread_;
};

using Workers = std::vector<std::unique_ptr<Worker>>;

// What monitoring needs to know of the workers and their ServerState. Any thread.
FigureSources CollectFigureSources(const Workers& workers);

}  // namespace server
}  // namespace baton
