#include "server/worker.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <utility>

#include "base/background_thread.h"
#include "server/poller.h"
#include "server/session.h"
#include "txn/database.h"

namespace baton::server {
namespace {

constexpr int kEventsPerYield = 64;

}  // namespace

Worker::Worker(std::unique_ptr<grpc::ServerCompletionQueue> queue, Commons& commons)
    : queue_(std::move(queue)),
      alarm_(std::make_unique<grpc::Alarm>()),
      commons_(commons),
      thread_(&Worker::Run, this) {}

Worker::~Worker() {
  queue_->Shutdown();
  thread_.join();
}

template <typename Work>
void Worker::Dispatch(const Work& work) {
  const auto plugged = [this](const auto& part) {
    if (!opened_.stop_requested()) return part();
    const wal::Log::FlushBatchScope flush_batch = database().BatchFlushes();
    part();
  };
  plugged(work);
  for (; !deferred_.empty(); resuming_.clear()) {
    resuming_.swap(deferred_);
    plugged([this] {
      for (const std::coroutine_handle<> handle : resuming_) handle.resume();
    });
  }
}

void Worker::Run() {
  NameThisThread("baton-worker");
  const Binding binding(*this);
  const gpr_timespec at_once = gpr_time_0(GPR_CLOCK_MONOTONIC);
  void* tag = nullptr;
  bool ok = false;
  const auto complete = [&] { static_cast<Tag*>(tag)->Complete(ok); };
  PollPolicy polling(commons_.busy_poll);
  while (AwaitEvent(*queue_, polling, &tag, &ok)) {
    Dispatch(complete);
    // gRPC reads the sockets only when its queue is empty. Were a coroutine that yields woken
    // through the queue, it would run again and again ahead of every request still on the network.
    while (woke_itself_ || !long_jobs_.empty()) {
      for (int events = 0; events < kEventsPerYield && queue_->AsyncNext(&tag, &ok, at_once) ==
                                                           grpc::CompletionQueue::GOT_EVENT;
           ++events) {
        Dispatch(complete);
      }
      if (std::exchange(woke_itself_, false)) Dispatch([this] { RunPosted(); });
      if (!long_jobs_.empty()) Dispatch([this] { RunLongJobs(); });
    }
  }
}

void Worker::RunLongJobs() {
  const Instant end = Clock::System().Now() + kTurn;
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
  alarm_->Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), static_cast<Tag*>(this));
}

void Worker::Complete(bool /*ok*/) { RunPosted(); }

Detached Worker::Open() {
  co_await Enter();
  opened_.request_stop();
}

Status Worker::CheckOpen() const {
  if (opened_.stop_requested()) return {};
  return {Code::kUnavailable, "the server is not serving yet: it is recovering its data"};
}

Detached Worker::Tick() {
  if (ticking_.exchange(true)) co_return;
  const Count under_way(calls_awaited_or_served);
  co_await Enter();
  ticking_.store(false);
  ledger_.Publish();
  const auto most = static_cast<std::int64_t>(commons_.limits->buffer_bytes() / 4 * 3);
  const Admission::Shortage shortage{.of_buffers = ledger_.total(Resource::kBufferBytes) > most,
                                     .of_replies = ledger_.total(Resource::kReplyBytes) > most &&
                                                   commons_.awaiting_reply_room > 0};
  ++ticks_;
  for (Admission& call : admitted) call.Tick(ticks_, shortage);
  reply_line_.Advance();  // Other workers may have made room.

  const Instant now = Clock::System().Now();
  for (Session* const session : sessions) session->Tick(now);
}

Detached Worker::CheckTokens() {
  const Count under_way(calls_awaited_or_served);
  co_await Enter();
  for (Admission& call : admitted) call.CheckToken();
}

Detached Worker::Drain() {
  const Count under_way(calls_served);
  co_await Enter();
  draining_ = true;
  for (Admission& call : admitted) call.Stop(ShuttingDown());
}

void Signal::DeferWaiters() {
  for (const std::coroutine_handle<> waiter : waiters_) worker_.Defer(waiter);
  waiters_.clear();
}

}  // namespace baton::server
