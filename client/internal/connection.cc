#include "client/internal/connection.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

// Room for a request's id, and for its tag and length within a batch.
constexpr std::size_t kFramingBytes = 16;

thread_local Connection* just_answered = nullptr;

Status CheckSize(std::size_t bytes) {
  if (bytes <= wire::kRequestMessageBytesMax) return {};
  return Error(Code::kTooLarge, "a request of {} bytes exceeds the limit of {}", bytes,
               FormatSize(wire::kRequestMessageBytesMax));
}

// Short of the deadline, so that the server's LOCK_TIMEOUT, which leaves no doubt, can arrive
// first.
std::chrono::milliseconds LockWaitLimit(const CallOptions& call, Deadline deadline) {
  if (deadline == kNoDeadline) return call.lock_timeout;
  const std::chrono::milliseconds left = TimeLeft(deadline);
  const std::chrono::milliseconds limit = left - left / 10;
  return call.lock_timeout.count() == 0 ? limit : std::min(call.lock_timeout, limit);
}

struct UnaryMethod {
  const char* name;
  const google::protobuf::MessageLite& request;
  google::protobuf::MessageLite& response;
};

UnaryMethod MethodFor(const v1::Request& request, v1::Response& response) {
  switch (request.operation_case()) {
    case v1::Request::kPut:
      return {"/baton.v1.Baton/Put", request.put(), *response.mutable_write()};
    case v1::Request::kDelete:
      return {"/baton.v1.Baton/Delete", request.delete_(), *response.mutable_write()};
    case v1::Request::kAdd:
      return {"/baton.v1.Baton/Add", request.add(), *response.mutable_add()};
    case v1::Request::kApply:
      return {"/baton.v1.Baton/Apply", request.apply(), *response.mutable_apply()};
    default:
      BATON_CHECK(request.has_get());
      return {"/baton.v1.Baton/Get", request.get(), *response.mutable_get()};
  }
}

}  // namespace

Connection* Connection::TakeJustAnswered() { return std::exchange(just_answered, nullptr); }

Result<Connection::Ticket> Connection::TrySend(v1::Request& request, Delivery& delivery,
                                               const CallOptions& call, std::uint64_t stream,
                                               Deadline latest) {
  Deadline deadline = std::min(DeadlineAfter(TimeoutOf(call)), latest);
  request.set_timeout_ms(LockWaitLimit(call, deadline).count());
  BATON_TRY(CheckDurations(request));
  const std::size_t bytes = request.ByteSizeLong() + kFramingBytes;
  BATON_TRY(CheckSize(bytes));  // gRPC would end the stream, and everyone else's requests with it.
  const bool awaited = IsAwaited(delivery.reply);
  if (!awaited) deadline = kNoDeadline;
  if (deadline != kNoDeadline && !request.has_rollback() && deadline <= Deadline::clock::now()) {
    return Status(Code::kUnavailable, "the time ran out before the request was sent");
  }
  const auto on_stop = call.stop.stop_possible() ? std::make_shared<StopCallback>() : nullptr;

  std::unique_lock lock(mutex_);
  if (closed_) return Status(Code::kUnavailable, "the client is shutting down");
  if (stream != kAnyStream && stream != stream_) {
    // A refusal may overtake a transaction's next request, which should tell the reason too.
    if (stream + 1 == stream_ && !last_refusal_.ok()) return last_refusal_;
    return Error(Code::kUnavailable, "the transaction was lost with its connection to {}",
                 endpoint_.address);
  }
  Connect();
  WakeBy(deadline);
  const Ticket ticket{
      stream_,
      Enqueue(request, bytes,
              {.delivery = std::move(delivery), .deadline = deadline, .on_stop = on_stop})};
  if (awaited || outbox_.size() > 1) WriteSoon(lock);
  if (lock.owns_lock()) lock.unlock();

  if (on_stop) on_stop->emplace(call.stop, [this, id = ticket.id] { Interrupt(id); });
  return ticket;
}

void Connection::Send(v1::Request request, Reply reply, const CallOptions& call) {
  Delivery delivery{.reply = std::move(reply), .commits = Writes(request)};
  const Result<Ticket> sent = TrySend(request, delivery, call, kAnyStream);
  if (!sent.ok()) Refuse(std::move(delivery.reply), sent.status());
}

void Connection::SendUnary(v1::Request request, Reply reply) {
  for (const Status& check : {CheckDurations(request), CheckSize(request.ByteSizeLong())}) {
    if (!check.ok()) return Refuse(std::move(reply), check);
  }

  struct Exchange {
    v1::Request request;
    Delivery delivery;
    v1::Response response;
  };
  auto exchange = std::make_shared<Exchange>(Exchange{std::move(request), {std::move(reply)}});
  WithChannel([this, exchange](Result<std::shared_ptr<Channel>> channel) {
    const auto finish = [this, exchange](const Status& status) {
      if (!status.ok()) exchange->response = FailureResponse(status);
      Dispatch(exchange->delivery, exchange->response);
    };
    if (!channel.ok()) return finish(channel.status());
    const UnaryMethod method = MethodFor(exchange->request, exchange->response);
    const Code if_lost = Writes(exchange->request) ? Code::kOutcomeUnknown : Code::kUnavailable;
    (*channel)->Call(method.name, method.request, method.response, if_lost, {}, finish);
  });
}

void Connection::Refuse(Reply reply, Status failure) {
  if (!IsAwaited(reply)) return;
  loop_.Post([this, delivery = Delivery{std::move(reply)}, failure = std::move(failure)] {
    v1::Response response = FailureResponse(failure);
    Dispatch(delivery, response);
  });
}

void Connection::Await(std::uint64_t id, const CallOptions& call, Deadline latest) {
  std::unique_lock lock(mutex_);
  if (Pending* const pending = pending_.Find(id)) {
    pending->deadline = std::min({pending->deadline, DeadlineAfter(TimeoutOf(call)), latest});
    WakeBy(pending->deadline);
  }
  WriteSoon(lock);
}

void Connection::Interrupt(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  if (!pending_.Contains(id)) return;
  v1::Request request;
  request.mutable_interrupt()->set_id(id);
  Enqueue(request, request.ByteSizeLong() + kFramingBytes, {});
  WriteSoon(lock);
}

void Connection::WithChannel(Callback<std::shared_ptr<Channel>> use) {
  std::unique_lock lock(mutex_);
  if (!closed_ && (state_ == State::kIdle || state_ == State::kWriting)) {
    std::shared_ptr<Channel> channel = channel_;
    lock.unlock();
    return use(std::move(channel));
  }
  lock.unlock();
  v1::Request ping;
  ping.mutable_ping();
  Send(std::move(ping), StatusCallback([this, use = std::move(use)](const Status& reached) {
         if (!reached.ok()) return use(reached);
         WithChannel(use);
       }));
}

std::shared_ptr<Channel> Connection::AnyChannel() {
  const std::lock_guard lock(mutex_);
  if (closed_) return nullptr;
  Connect();
  return channel_;
}

void Connection::Close() {
  closing_.request_stop();
  const std::lock_guard lock(mutex_);
  closed_ = true;
  ring_now_.request_stop();
}

void Connection::OnWritable(bool ok) {
  std::unique_lock lock(mutex_);
  state_ = ok ? State::kIdle : State::kBroken;
  if (!close_cause_.ok()) return FailAll(lock);
  WriteNow(lock);
}

bool Connection::OnResponses(v1::ResponseBatch& batch) {
  std::unique_lock lock(mutex_);
  const bool most_are_due = pending_.size() > 2 * static_cast<std::size_t>(batch.responses_size());
  lock.unlock();
  for (v1::Response& response : *batch.mutable_responses()) {
    lock.lock();
    const std::optional<Pending> pending = pending_.Take(response.id());
    lock.unlock();
    if (pending) Dispatch(pending->delivery, response);
  }
  return most_are_due;
}

void Connection::OnClosed(Status cause, bool refused) {
  std::unique_lock lock(mutex_);
  close_cause_ = std::move(cause);
  close_refused_ = refused;
  if (state_ != State::kWriting) FailAll(lock);  // Otherwise the write still needs the channel.
}

void Connection::Connect() {
  if (state_ != State::kAbsent) return;
  state_ = State::kConnecting;
  channel_ = Channel::Open(endpoint_, loop_, *this, closing());
}

std::uint64_t Connection::Enqueue(v1::Request& request, std::size_t bytes, Pending pending) {
  if (outbox_.empty() || outbox_.back().bytes + bytes > wire::kBatchBytesTarget) {
    outbox_.emplace_back();
  }
  pending.batch = batches_sent_ + outbox_.size();
  pending.place = outbox_.back().message.requests_size();
  const std::uint64_t id = pending_.Insert(std::move(pending));
  request.set_id(id);
  outbox_.back().message.add_requests()->Swap(&request);
  outbox_.back().bytes += bytes;
  return id;
}

void Connection::WriteSoon(std::unique_lock<std::mutex>& lock) {
  if (state_ != State::kIdle || write_deferred_) return;  // A write is coming anyway.
  Loop* const current = loop_.CurrentSibling();
  if (current == nullptr) return WriteNow(lock);
  write_deferred_ = true;
  current->Defer([this] {
    std::unique_lock relock(mutex_);
    write_deferred_ = false;
    WriteNow(relock);
  });
}

void Connection::WriteNow(std::unique_lock<std::mutex>& lock) {
  if (state_ != State::kIdle || outbox_.empty()) return;
  state_ = State::kWriting;
  ++batches_sent_;
  const Batch batch = std::move(outbox_.front());
  outbox_.pop_front();
  const std::shared_ptr<Channel> channel = channel_;
  lock.unlock();
  channel->Write(batch.message);
}

void Connection::FailAll(std::unique_lock<std::mutex>& lock) {
  // Its hold keeps the loops running for whatever the callbacks below start.
  const std::shared_ptr<Channel> channel = std::move(channel_);
  const Status cause = std::exchange(close_cause_, {});
  const bool refused = close_refused_;
  const auto orphans = pending_.TakeAll();
  const std::uint64_t batches_sent = batches_sent_;
  state_ = State::kAbsent;
  ++stream_;
  last_refusal_ = refused ? cause : Status();
  outbox_.clear();
  lock.unlock();

  const Status unknown =
      Error(Code::kOutcomeUnknown, "the commit was sent and no answer came: {}", cause.message());
  for (const auto& [id, orphan] : orphans) {
    const bool in_doubt = !refused && orphan.delivery.commits && orphan.batch <= batches_sent;
    v1::Response response = FailureResponse(in_doubt ? unknown : cause);
    response.set_id(id);
    Dispatch(orphan.delivery, response);
  }
}

void Connection::Dispatch(const Delivery& delivery, v1::Response& response) {
  just_answered = this;
  if (delivery.interceptor) {
    delivery.interceptor->OnResponse(delivery.reply, response);
  } else {
    Deliver(delivery.reply, response);
  }
  just_answered = nullptr;
}

}  // namespace baton::client
