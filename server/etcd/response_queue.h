#pragma once

// Includes gRPC.

#include <coroutine>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>

#include "base/task.h"
#include "proto/buffers.h"
#include "server/rpc/call.h"
#include "server/rpc/raw_service.h"

namespace baton::server::etcd {

// The responses that a stream's many watches have made, on their way out in order. They count
// against the connection's buffers.
//
// Threads:  the call's worker's.
// Lifetime: the task that Run gave has ended before it is destroyed.
class ResponseQueue {
 public:
  struct Backlog {
    bool await_ready() const { return queue->messages_.empty() || queue->is_closed_; }
    void await_suspend(std::coroutine_handle<> waiter) const {
      queue->waiters_.push_back({queue->taken_ + queue->messages_.size(), waiter});
    }
    void await_resume() const {}

    ResponseQueue* queue;
  };

  ResponseQueue(Call& call, RawStream& stream)
      : call_(call),
        stream_(stream),
        queued_(call.quota(), Resource::kBufferBytes),
        changed_(call.worker) {}

  void Push(std::string message) {
    queued_.Set(queued_.amount() + kBytesEach + message.size());
    messages_.push_back(std::move(message));
    changed_.Notify();
  }

  // co_await this to go on once all that is here now is on its way, or Run ends. It does not wait
  // for room, which a stream with many busy watches may never have.
  Backlog AwaitBacklog() { return {this}; }

  // Writes until it is closed. What is left by then is dropped.
  Task<> Run() {
    for (Completion written; !is_closed_;) {
      if (messages_.empty()) {
        co_await changed_.Wait();
        continue;
      }
      const std::size_t bytes = messages_.front().size();
      grpc::WriteOptions options;
      if (messages_.size() > 1) options.set_buffer_hint();  // So that many share a system call.
      stream_.Write(wire::ToBuffer(messages_.front()), options, written.tag());
      messages_.pop_front();
      queued_.Set(queued_.amount() - kBytesEach - bytes);
      // Many at a time, since each will wake the feed's thread.
      if (++taken_ % kMessagesEachResume == 0 || messages_.empty()) ResumeThrough(taken_);
      // The rest waits behind it, so a client that does not read is charged with that too.
      const bool sent = co_await call_.AwaitSent(written, bytes + queued_.amount());
      if (!sent) call_.Stop(ClientGone());
    }
    ResumeThrough(UINT64_MAX);
  }

  void Close() {
    is_closed_ = true;
    changed_.Notify();
  }

 private:
  static constexpr std::uint64_t kBytesEach = 64;
  static constexpr std::uint64_t kMessagesEachResume = 256;

  struct Waiter {
    std::uint64_t taken;  // When it may go on.
    std::coroutine_handle<> handle;
  };

  void ResumeThrough(std::uint64_t taken) {
    while (!waiters_.empty() && waiters_.front().taken <= taken) {
      const std::coroutine_handle<> handle = waiters_.front().handle;
      waiters_.pop_front();
      handle.resume();
    }
  }

  Call& call_;
  RawStream& stream_;
  Reservation queued_;
  AsyncCondition changed_;
  std::deque<std::string> messages_;
  std::uint64_t taken_ = 0;
  std::deque<Waiter> waiters_;
  bool is_closed_ = false;
};

}  // namespace baton::server::etcd
