#pragma once

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <coroutine>
#include <deque>
#include <list>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/executor.h"
#include "base/task.h"
#include "baton/status.h"
#include "server/admission.h"
#include "server/commons.h"
#include "server/monitoring/request_stats.h"
#include "server/monitoring/slow_log.h"
#include "server/reply_line.h"

namespace grpc {
class Alarm;
class ServerCompletionQueue;
}  // namespace grpc

namespace baton {

class Database;

namespace server {

class Session;

// What a completion queue's tags point to.
class Tag {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Tag() = default;
};

// How long a worker stays with long jobs, or with one batch, before it looks at the network again.
inline constexpr std::chrono::microseconds kTurn{500};

// A thread with a completion queue. It reads its calls' requests, runs them, and writes the
// replies, so a request that need not wait never changes thread.
//
// Threads: its own, except where noted.
class Worker final : public Executor, private Tag {
 public:
  // Counts its own lifetime, so that the server can wait for all to end.
  class Count {
   public:
    explicit Count(std::atomic<int>& counter) : counter_(counter) { ++counter_; }
    ~Count() { --counter_; }
    Count(const Count&) = delete;
    Count& operator=(const Count&) = delete;

   private:
    std::atomic<int>& counter_;
  };

  Worker(std::unique_ptr<grpc::ServerCompletionQueue> queue, Commons& commons);
  ~Worker() override;  // Another thread. Nothing may be under way, or be posted later.

  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }
  Database& database() const { return *database_.load(std::memory_order_acquire); }
  Commons& commons() const { return commons_; }
  Ledger& ledger() { return ledger_; }
  ReplyLine& reply_line() { return reply_line_; }
  RequestStats& stats() { return stats_; }  // Any thread may read it.
  SlowLog& slow_log() { return slow_log_; }

  // Any thread. Open follows Attach, and stops the token below on this worker's thread.
  void Attach(Database& database) { database_.store(&database, std::memory_order_release); }
  Detached Open();
  std::stop_token opened() const { return opened_.get_token(); }
  // UNAVAILABLE until then. Before that there is no database().
  Status CheckOpen() const;

  // Resumes a coroutine once the present event has been dealt with. That is how the replies to a
  // whole batch, or to all that one sync covers, come to leave in one message.
  void Defer(std::coroutine_handle<> handle) { deferred_.push_back(handle); }

  // co_await: likewise, behind those deferred so far.
  struct Deferral : std::suspend_always {
    void await_suspend(std::coroutine_handle<> handle) const { worker->Defer(handle); }

    Worker* worker;
  };
  Deferral Later() { return {{}, this}; }

  // Any thread. These act on all admitted calls, on this worker's thread.
  Detached Tick();
  Detached CheckTokens();
  Detached Drain();
  bool draining() const { return draining_; }

  // Stopping a call never ends it on the spot, so both can be walked while stopping members.
  boost::intrusive::list<Admission> admitted;
  std::list<Session*> sessions;

  // Any thread may read these.
  std::atomic<int> calls_awaited_or_served = 0;
  std::atomic<int> calls_served = 0;

 private:
  void Run();
  template <typename Work>
  void Dispatch(const Work& work);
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
  Commons& commons_;
  Ledger ledger_{commons_.usage};
  ReplyLine reply_line_{*this};
  RequestStats stats_;
  SlowLog slow_log_;
  std::thread thread_;
};

using Workers = std::vector<std::unique_ptr<Worker>>;

}  // namespace server
}  // namespace baton
