#include "server/session/worker.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <utility>

#include "base/background_thread.h"
#include "base/not_leader.h"
#include "proto/await_event.h"
#include "server/session/flush_delay_policy.h"
#include "server/session/scoped_count.h"
#include "server/session/session.h"
#include "txn/database.h"

namespace baton::server {
namespace {

constexpr int kEventsPerYield = 64;
// Enough to poll through the sync of a fast disk, whose replies would else wait for us to wake.
constexpr int kSyncPollFactor = 4;

}  // namespace

Worker::Worker(std::unique_ptr<grpc::ServerCompletionQueue> queue, ServerState& state)
    : queue_(std::move(queue)),
      alarm_(std::make_unique<grpc::Alarm>()),
      server_state_(state),
      thread_(&Worker::Run, this) {}

Worker::~Worker() {
  queue_->Shutdown();
  thread_.join();
}

template <typename Work>
void Worker::Dispatch(const Work& work) {
  const auto in_flush_batch = [this](const auto& part) {
    if (!opened_.stop_requested()) return part();
    const wal::Log::FlushBatchScope flush_batch = database().BatchFlushes();
    part();
  };
  in_flush_batch(work);
  for (; !deferred_.empty(); resuming_.clear()) {
    resuming_.swap(deferred_);
    in_flush_batch([this] {
      for (const std::coroutine_handle<> handle : resuming_) handle.resume();
    });
  }
}

// gRPC reads the sockets only when its queue is empty. Were a coroutine that yields woken through
// the queue, it would run again and again ahead of every request still on the network.
template <typename Stop>
bool Worker::RunReady(const Stop& stop) {
  const gpr_timespec at_once = gpr_time_0(GPR_CLOCK_MONOTONIC);
  void* tag = nullptr;
  bool ok = false;
  int events = 0;
  while (queue_->AsyncNext(&tag, &ok, at_once) == grpc::CompletionQueue::GOT_EVENT) {
    Dispatch([&] { static_cast<CompletionTag*>(tag)->Complete(ok); });
    if (++events == kEventsPerYield || stop()) break;
  }
  if (!std::exchange(woke_itself_, false)) return events != 0;
  Dispatch([this] { RunPosted(); });
  return true;
}

void Worker::Run() {
  NameThisThread("baton-worker");
  const Binding binding(*this);
  void* tag = nullptr;
  bool ok = false;
  // Two, since each learns from the waits of its own kind how long the next will be.
  wire::PollPolicy for_requests(server_state_.busy_poll, wire::PollPolicy::When::kAtAnyLoad);
  wire::PollPolicy for_syncs(kSyncPollFactor * server_state_.busy_poll,
                             wire::PollPolicy::When::kAtAnyLoad);
  const auto polling = [&]() -> wire::PollPolicy& {
    const bool syncing =
        opened_.stop_requested() && database().durable() < database().log().inserter().tail();
    return syncing ? for_syncs : for_requests;
  };
  FlushDelayPolicy flush_delay(server_state_.busy_poll.count() != 0);
  for (Instant now; wire::AwaitEvent(*queue_, polling(), &tag, &ok);) {
    flush_delay.NoteWait(now, Instant::clock::now());
    Dispatch([&] { static_cast<CompletionTag*>(tag)->Complete(ok); });
    while (true) {
      now = Instant::clock::now();
      if (flush_delay.IsBusy(now) && opened_.stop_requested()) {
        RunSpell(flush_delay, now);
      } else if (woke_itself_ || !long_jobs_.empty()) {
        RunReady([] { return false; });
      } else {
        break;
      }
      if (!long_jobs_.empty()) Dispatch([this] { RunLongJobs(); });
    }
  }
}

void Worker::RunSpell(FlushDelayPolicy& policy, Instant now) {
  const wal::Log::FlushBatchScope held = database().BatchFlushes();
  const wal::Inserter& inserter = database().log().inserter();
  const auto is_over = [&] { return policy.EndsSpell(Instant::clock::now(), inserter.tail()); };
  policy.BeginSpell(now, inserter.tail());
  do {
    const bool found = RunReady(is_over);
    if (!found && !long_jobs_.empty()) return;
    policy.NotePoll(found);
  } while (!is_over());
}

void Worker::RunLongJobs() {
  const Instant end = Clock::System().Now() + kTimeSlice;
  for (std::size_t left = long_jobs_.size(); left > 0; --left) {
    const std::coroutine_handle<> job = long_jobs_.front();
    long_jobs_.pop_front();
    job.resume();
    if (Clock::System().Now() >= end) break;
  }
}

void Worker::PostLast(Continuation& one) {
  IsCurrent() ? long_jobs_.push_back(one.handle) : Post(one);
}

void Worker::Wake() {
  if (IsCurrent()) {
    woke_itself_ = true;
    return;
  }
  // A deadline of "now" would go through gRPC's timer thread, and take a hundred times as long.
  alarm_->Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), static_cast<CompletionTag*>(this));
}

void Worker::Complete(bool /*ok*/) { RunPosted(); }

Detached Worker::Open() {
  co_await Enter();
  opened_.request_stop();
}

Status Worker::CheckOpen() const {
  if (opened_.stop_requested()) return {};
  return Unavailable("the server is not serving yet: it is recovering its data");
}

Status Worker::NotLeader() const { return baton::NotLeader(cluster()->referral()); }

Status Worker::Unavailable(std::string why) const {
  FailureDetails details;
  if (cluster() != nullptr) details.leader = cluster()->referral();
  return {Code::kUnavailable, std::move(why), std::move(details)};
}

Detached Worker::Tick() {
  if (ticking_.exchange(true)) co_return;
  const ScopedCount under_way(calls_awaited_or_served);
  co_await Enter();
  ticking_.store(false);
  quota_pool_.Publish();
  const auto most = static_cast<std::int64_t>(server_state_.limits->buffer_bytes() / 4 * 3);
  const CallContext::MemoryPressure pressure{
      .buffers = quota_pool_.total(Resource::kBufferBytes) > most,
      .replies =
          quota_pool_.total(Resource::kReplyBytes) > most && server_state_.awaiting_reply_room > 0};
  ++ticks_;
  for (CallContext& call : admitted) call.Tick(ticks_, pressure);
  reply_queue_.WakeWaiters();  // Other workers may have made room.

  const Instant now = Clock::System().Now();
  for (Session* const session : sessions) session->Tick(now);
}

Detached Worker::CheckTokens() {
  const ScopedCount under_way(calls_awaited_or_served);
  co_await Enter();
  for (CallContext& call : admitted) call.CheckToken();
}

Detached Worker::FollowCluster() {
  const ScopedCount under_way(calls_awaited_or_served);
  co_await Yield();
  if (!CheckOpen().ok()) co_return;
  const Leadership::Tenure tenure = database().leadership().tenure();
  for (CallContext& call : admitted) call.FollowLead(tenure);
  // Those of a stream that outlives the lead could keep the leader's commits from being applied.
  for (Session* const session : sessions) {
    session->ForEachTransaction([tenure](Transaction& transaction) {
      if (transaction.tenure() == tenure || transaction.options().read_only) return;
      if (transaction.tenure() != 0) transaction.Cancel(baton::NotLeader());
    });
  }
}

Detached Worker::Drain() {
  const ScopedCount under_way(calls_served);
  co_await Enter();
  draining_ = true;
  for (CallContext& call : admitted) call.Stop(ShuttingDown());
}

FigureSources CollectFigureSources(const Workers& workers) {
  const Worker& any = *workers.front();
  const ServerState& state = any.server_state();
  RequestStats::Totals requests{};
  for (const std::unique_ptr<Worker>& worker : workers) worker->stats().AddTo(requests);
  return {.limits = *state.limits,
          .usage = state.usage,
          .connections = state.connections,
          .disk = state.disk,
          .started = state.started,
          .memory_in_use = state.memory_in_use(),
          .memory_resident = state.memory_resident(),
          .failed_reloads = state.failed_reloads.load(),
          .certificate_expiry = state.certificate_expiry.load(),
          .requests = requests,
          .database = any.CheckOpen().ok() ? &any.database() : nullptr,
          .cluster = state.cluster != nullptr ? state.cluster->view() : nullptr};
}

}  // namespace baton::server
