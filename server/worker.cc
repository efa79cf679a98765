#include "server/worker.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <utility>

#include "base/background_thread.h"
#include "txn/database.h"

namespace baton::server {

Worker::Worker(std::unique_ptr<grpc::ServerCompletionQueue> queue, Database& database)
    : queue_(std::move(queue)),
      alarm_(std::make_unique<grpc::Alarm>()),
      database_(database),
      thread_(&Worker::Run, this) {}

Worker::~Worker() {
  queue_->Shutdown();
  thread_.join();
}

void Worker::Run() {
  NameThisThread("baton-worker");
  const Binding binding(*this);
  std::vector<std::coroutine_handle<>> due;
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
    {
      const wal::Log::Plug plug = database_.Plug();
      static_cast<Tag*>(tag)->Complete(ok);
    }
    for (; !deferred_.empty(); due.clear()) {
      const wal::Log::Plug plug = database_.Plug();
      due.swap(deferred_);
      for (const std::coroutine_handle<> handle : due) handle.resume();
    }
  }
}

// A deadline of "now" would go through gRPC's timer thread, and take a hundred times as long.
void Worker::Wake() {
  alarm_->Set(queue_.get(), gpr_time_0(GPR_CLOCK_MONOTONIC), static_cast<Tag*>(this));
}

void Worker::Complete(bool /*ok*/) { RunPosted(); }

Detached Worker::Drain() {
  co_await Enter();
  draining_.request_stop();
}

}  // namespace baton::server
