#include "replication/node_threads.h"

#include <utility>

#include "base/error.h"

namespace baton::replication {
namespace {

constexpr std::chrono::milliseconds kTickPause{5};

}  // namespace

Result<std::unique_ptr<NodeThreads>> NodeThreads::Start(const Env& env,
                                                        const NodeOptions& options) {
  std::unique_ptr<NodeThreads> threads(new NodeThreads(env, options));
  auto node = Node::Open({env.database, env.transport, env.database.clock(),
                          std::bind_front(&NodeThreads::Wake, threads.get()), env.on_change},
                         options);
  BATON_TRY(node);
  threads->node_ = *std::move(node);
  threads->running_ = true;
  threads->flusher_ = std::thread(&NodeThreads::RunFlusher, threads.get());
  threads->ticker_.emplace("baton-raft").Every(kTickPause, [&node = *threads->node_] {
    node.Tick();
  });
  return threads;
}

NodeThreads::~NodeThreads() {
  if (node_ == nullptr) return;
  node_->Stop();
  running_ = false;
  ticker_.reset();
  log_.Wake();
  flusher_.join();
  while (under_way_ != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  node_->Seal();
}

// What is asked for before the threads run is asked for again at the first tick.
void NodeThreads::Wake(Job job) {
  if (!running_) return;
  switch (job) {
    case Job::kFlush:
      return log_.Wake();
    case Job::kApply:
      return void(Run(job, applier_));
    case Job::kFetch:
      return void(Run(job, fetcher_));
    case Job::kCompact:
      return void(Run(job, compactor_));
    case Job::kConfirm:
      return void(Run(job, network_));
  }
}

Detached NodeThreads::Run(Job job, Executor& executor) {
  std::atomic<bool>& is_posted = is_posted_.at(static_cast<std::size_t>(job));
  if (is_posted.exchange(true)) co_return;
  ++under_way_;
  co_await executor.Yield();
  is_posted = false;
  if (job == Job::kConfirm) node_->Confirm();
  if (job == Job::kCompact) node_->Compact();
  while ((job == Job::kApply && node_->Apply()) || (job == Job::kFetch && node_->Fetch())) {
  }
  --under_way_;
}

void NodeThreads::RunFlusher() {
  NameThisThread("baton-flusher");
  const std::function<bool()> has_work = [this] { return node_->has_flush() || !running_; };
  while (running_) {
    log_.AwaitWork(seal_after_, has_work);
    if (std::optional<NodeStorage::Flush> flush = node_->NextFlush()) {
      node_->Write(*std::move(flush));
    } else if (node_->is_held_up()) {
      std::this_thread::sleep_for(kTickPause);
    }
  }
}

}  // namespace baton::replication
