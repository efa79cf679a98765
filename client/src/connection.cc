#include "client/src/connection.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

constexpr std::size_t kBatchRoomAtFirst = 4000;
constexpr std::size_t kShortBodyBytesMax = 512;

thread_local Connection* just_answered = nullptr;

// gRPC would end the stream for one that is too large, and everyone else's requests with it.
Status CheckSendable(const Request& request) {
  BATON_TRY(request.refusal);
  const std::size_t bytes = request.body.size() + wire::kEnvelopeBytesMax;
  if (bytes <= wire::kRequestMessageBytesMax) return {};
  return Error(Code::kTooLarge, "a request of {} bytes exceeds the limit of {}", bytes,
               FormatSize(wire::kRequestMessageBytesMax));
}

struct UnaryMethod {
  const char* name;
  int answer_field;  // Of Response, for what it returns.
};

UnaryMethod MethodFor(wire::Verb verb) {
  switch (verb) {
    case v1::Request::kPut:
      return {"/baton.v1.Baton/Put", v1::Response::kWrite};
    case v1::Request::kDelete:
      return {"/baton.v1.Baton/Delete", v1::Response::kWrite};
    case v1::Request::kAdd:
      return {"/baton.v1.Baton/Add", v1::Response::kAdd};
    case v1::Request::kApply:
      return {"/baton.v1.Baton/Apply", v1::Response::kApply};
    default:
      BATON_CHECK(verb == v1::Request::kGet);
      return {"/baton.v1.Baton/Get", v1::Response::kGet};
  }
}

}  // namespace

Connection* Connection::TakeJustAnswered() { return std::exchange(just_answered, nullptr); }

std::chrono::milliseconds Connection::LockWaitLimit(std::chrono::milliseconds wanted,
                                                    Deadline deadline) {
  if (deadline == kNoDeadline) return wanted;
  const std::chrono::milliseconds left = TimeLeft(deadline);
  const std::chrono::milliseconds limit = left - left / 10;
  return wanted.count() == 0 ? limit : std::min(wanted, limit);
}

Result<Connection::SentRequest> Connection::TrySend(Request request, Delivery& delivery,
                                                    const CallOptions& call,
                                                    const Context& context) {
  Deadline deadline = std::min(DeadlineAfter(TimeoutOf(call)), context.latest);
  const std::chrono::milliseconds lock_wait = LockWaitLimit(call.lock_timeout, deadline);
  BATON_TRY(CheckDuration("a lock timeout", lock_wait));
  BATON_TRY(CheckSendable(request));
  const bool awaited = IsAwaited(delivery.reply);
  const Deadline wait_until = request.waits_for_server ? router_.WaitUntil(deadline) : kNoWait;
  if (!awaited) deadline = kNoDeadline;
  if (deadline != kNoDeadline && request.verb != v1::Request::kRollback &&
      deadline <= Deadline::clock::now()) {
    return Status(Code::kUnavailable, "the time ran out before the request was sent");
  }
  // Once the request has left, its callback may destroy `call`.
  const std::stop_token stop = call.stop;
  const auto on_stop = stop.stop_possible() ? std::make_shared<StopCallback>() : nullptr;

  std::unique_lock lock(mutex_);
  if (closed_) return Status(Code::kUnavailable, "the client is shutting down");
  if (IsLost(context)) return WhyLost(context.stream);
  if (state_ == State::kAbsent) Connect();
  WakeBy(deadline);
  const wire::Envelope envelope{.transaction = context.transaction,
                                .timeout_ms = static_cast<std::uint64_t>(lock_wait.count()),
                                .verb = request.verb};
  const SentRequest sent{stream_, Enqueue(envelope, std::move(request.body),
                                          {.delivery = std::move(delivery),
                                           .deadline = deadline,
                                           .on_stop = on_stop,
                                           .wait_until = wait_until,
                                           .repeatable_until = RepeatableUntil(request.id_ttl),
                                           .resend = request.resend})};
  if (awaited || outbox_.size() > 1) WriteSoon(lock);
  if (lock.owns_lock()) lock.unlock();

  if (on_stop) on_stop->emplace(stop, [this, id = sent.id] { Interrupt(id); });
  return sent;
}

bool Connection::IsLost(const Context& transaction) const {
  return transaction.stream != kAnyStream && transaction.stream != stream_ &&
         !moved_.contains(transaction.transaction);
}

bool Connection::HasLost(const Context& transaction) {
  const std::scoped_lock lock(mutex_);
  return IsLost(transaction);
}

// The stream's end may overtake a transaction's next request, which should tell the reason too.
Status Connection::WhyLost(std::uint64_t stream) const {
  const bool just_ended = stream + 1 == stream_;
  if (just_ended && last_refused_) return last_cause_;
  return {Code::kUnavailable,
          fmt::format("the transaction was lost with its connection to {}{}", address(),
                      just_ended ? ": " + last_cause_.message() : ""),
          {.leader = last_cause_.details().leader}};
}

void Connection::Send(Request request, Reply&& reply, const CallOptions& call) {
  Delivery delivery{.reply = std::move(reply), .commits = request.writes()};
  const Result<SentRequest> sent = TrySend(std::move(request), delivery, call, {});
  if (!sent.ok()) Refuse(std::move(delivery.reply), sent.status());
}

void Connection::SendUnary(Request request, Reply reply) {
  if (const Status sendable = CheckSendable(request); !sendable.ok()) {
    return Refuse(std::move(reply), sendable);
  }
  const UnaryMethod method = MethodFor(request.verb);
  auto finish = [this, method,
                 delivery = Delivery{std::move(reply)}](const Result<std::string_view>& body) {
    wire::Response response{.failure = body.status()};
    if (body.ok()) {
      response.answer.Add({.tag = wire::BytesTag(method.answer_field), .bytes = *body});
    }
    Dispatch(delivery, response);
  };
  WithChannel([method, request = std::move(request),
               finish = std::move(finish)](Result<std::shared_ptr<Channel>> channel) {
    if (!channel.ok()) return finish(channel.status());
    const Code if_lost = request.writes() ? Code::kOutcomeUnknown : Code::kUnavailable;
    (*channel)->Call(method.name, request.body, if_lost, {}, finish);
  });
}

void Connection::Refuse(Reply reply, Status failure) {
  if (!IsAwaited(reply)) return;
  loop_.Post([this, delivery = Delivery{std::move(reply)}, failure = std::move(failure)] {
    wire::Response response{.failure = failure};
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
  Pending* const pending = pending_.Find(id);
  if (pending == nullptr) return;
  pending->interrupted = true;
  EnqueueInterrupt(id);
  WriteSoon(lock);
}

void Connection::Resend(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  if (pending_.Contains(id)) {
    AppendCopy(id, v1::RequestBatch::kResentFieldNumber);
  } else {
    EnqueueInterrupt(id);  // It has been given up, and the server need not keep its place.
  }
  WriteSoon(lock);
}

void Connection::WithChannel(Callback<std::shared_ptr<Channel>> use) {
  std::unique_lock lock(mutex_);
  if (!closed_ && serving_since_ && (state_ == State::kIdle || state_ == State::kWriting)) {
    std::shared_ptr<Channel> channel = channel_;
    lock.unlock();
    return use(std::move(channel));
  }
  lock.unlock();
  Send({v1::Request::kPing}, StatusCallback([this, use = std::move(use)](const Status& reached) {
         if (!reached.ok()) return use(reached);
         WithChannel(use);
       }));
}

std::shared_ptr<Channel> Connection::AnyChannel() {
  const std::scoped_lock lock(mutex_);
  if (closed_) return nullptr;
  if (!channel_) Connect();
  return channel_;
}

bool Connection::is_serving() {
  const std::scoped_lock lock(mutex_);
  return serving_since_.has_value();
}

Status Connection::WhyAway() {
  const std::scoped_lock lock(mutex_);
  return serving_since_ ? Status() : last_cause_;
}

void Connection::Close() {
  closing_.request_stop();
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  ring_now_.request_stop();
}

void Connection::OnWritable(bool ok) {
  std::unique_lock lock(mutex_);
  const bool has_opened = ok && state_ == State::kConnecting;
  state_ = ok ? State::kIdle : State::kBroken;
  if (!close_cause_.ok()) return EndStream(lock);
  if (has_opened && target_.in_cluster) return SendProbe(lock);
  if (has_opened) NoteServing();
  if (!outbox_.empty()) WriteSoon(lock);
}

Channel::Listener::Next Connection::OnResponses(std::string_view batch) {
  std::unique_lock lock(mutex_);
  const std::size_t due = pending_.size();
  loop_.polling().NoteBacklog(due);
  if (!serving_since_) {
    NoteServing();
    WriteSoon(lock);
  }
  if (lock.owns_lock()) lock.unlock();
  std::size_t answered = 0;
  wire::FieldReader fields(batch);
  for (wire::Field field; fields.Next(field);) {
    if (field.tag == wire::NumberTag(v1::ResponseBatch::kResendFieldNumber)) Resend(field.number);
    if (field.tag != wire::BytesTag(v1::ResponseBatch::kResponsesFieldNumber)) continue;
    wire::Response response;
    if (!wire::Decode(field.bytes, response)) return Next::kBreak;
    ++answered;
    lock.lock();
    const bool is_kept = !response.failure.ok() && KeepsForNextLeader(response);
    const std::optional<Pending> pending = is_kept ? std::nullopt : pending_.Take(response.id);
    lock.unlock();
    if (pending) Dispatch(pending->delivery, response);
  }
  if (fields.broken()) return Next::kBreak;
  return due > 2 * answered ? Next::kRead : Next::kWriteFirst;
}

void Connection::OnClosed(Status cause, bool refused) {
  std::unique_lock lock(mutex_);
  close_cause_ = std::move(cause);
  close_refused_ = refused;
  if (state_ != State::kWriting) EndStream(lock);  // Otherwise the write still needs the channel.
}

void Connection::Connect() {
  state_ = State::kConnecting;
  target_ = router_.Pick(destination_);
  channel_ = Channel::Open(target_, loop_, *this, closing());
}

std::string& Connection::BatchWithRoom(std::size_t body_bytes) {
  if (outbox_.empty() ||
      outbox_.back().size() + wire::kEnvelopeBytesMax + body_bytes > wire::kBatchBytesTarget) {
    outbox_.emplace_back().reserve(kBatchRoomAtFirst);
    // Any batch may turn out to be its stream's first.
    wire::FieldWriter(outbox_.back()).Number(v1::RequestBatch::kCanResendFieldNumber, 1);
  }
  return outbox_.back();
}

std::uint64_t Connection::Enqueue(wire::Envelope envelope, std::string&& body, Pending&& pending) {
  std::string& batch = BatchWithRoom(body.size());
  pending.batch = batches_sent_ + outbox_.size();
  envelope.id = pending_.Insert(std::move(pending));
  wire::AppendToBatch(batch, envelope, body);

  const std::size_t slot = SlotTable<Pending>::IndexOf(envelope.id);
  if (slot >= copies_.size()) copies_.resize(slot + 1);
  copies_[slot].envelope = envelope;
  if (body.size() <= kShortBodyBytesMax) {
    copies_[slot].body.assign(body);
  } else {
    pending_.Find(envelope.id)->long_body = std::make_unique<std::string>(std::move(body));
  }
  return envelope.id;
}

void Connection::AppendCopy(std::uint64_t id, int field) {
  const RequestCopy& copy = CopyOf(id);
  const std::unique_ptr<std::string>& long_body = pending_.Find(id)->long_body;
  const std::string& body = long_body ? *long_body : copy.body;
  wire::AppendToBatch(BatchWithRoom(body.size()), copy.envelope, body, field);
}

void Connection::EnqueueInterrupt(std::uint64_t id) {
  Enqueue({.verb = v1::Request::kInterrupt}, wire::EncodeInterrupt(id), {});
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
  if (state_ != State::kIdle || !serving_since_ || outbox_.empty()) return;
  state_ = State::kWriting;
  ++batches_sent_;
  std::string batch = std::move(outbox_.front());
  outbox_.pop_front();
  const std::shared_ptr<Channel> channel = channel_;
  lock.unlock();
  channel->Write(std::move(batch));
}

void Connection::Dispatch(const Delivery& delivery, wire::Response& response) {
  just_answered = destination_ == Destination::kLeader ? this : nullptr;
  if (delivery.interceptor) {
    delivery.interceptor->OnResponse(delivery.reply, response);
  } else {
    Deliver(delivery.reply, response);
  }
  just_answered = nullptr;
}

}  // namespace baton::client
