#include "server/cluster/peer_loop.h"

#include <utility>

#include "base/background_thread.h"
#include "server/rpc/completion.h"

namespace baton::server {

PeerLoop::PeerLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : queue_(std::move(queue)), thread_(&PeerLoop::Run, this) {}

PeerLoop::~PeerLoop() {
  queue_->Shutdown();
  thread_.join();
}

void PeerLoop::Run() {
  NameThisThread("baton-peers");
  const Binding binding(*this);
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    static_cast<CompletionTag*>(tag)->Complete(ok);
    while (std::exchange(woke_itself_, false)) RunPosted();
  }
}

// As in Worker::Wake.
void PeerLoop::Wake() {
  if (IsCurrent()) {
    woke_itself_ = true;
  } else {
    alarm_.Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), static_cast<CompletionTag*>(this));
  }
}

Task<> PeerLoop::Sleep(std::chrono::milliseconds time) {
  Completion rung;
  grpc::Alarm alarm;
  alarm.Set(queue_.get(), gpr_time_from_millis(time.count(), GPR_TIMESPAN), rung.tag());
  co_await rung.Wait();
}

}  // namespace baton::server
