#include "server/session.h"

#include <utility>

#include "base/error.h"
#include "proto/convert.h"
#include "server/handlers.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// For each stream.
constexpr std::size_t kTransactionsMax = 65'536;
constexpr std::size_t kUnansweredMax = 262'144;
constexpr std::size_t kUnansweredBytesMax = 256 * kMiB;
constexpr std::size_t kUnsentBytesMax = 16 * kMiB;

bool EndsTransaction(const v1::Request& request) {
  return request.has_commit() || request.has_rollback();
}

bool MayWaitForLock(const v1::Request& request) {
  return !request.has_get() && !request.has_scan() && !request.has_count() && !request.has_ping();
}

// What holding on to a request costs. A standalone scan gathers its page while others do too.
std::size_t WeightOf(const v1::Request& request) {
  return request.ByteSizeLong() + (request.has_scan() && request.transaction() == 0 ? kMiB : 0);
}

}  // namespace

Session::Session(Worker& worker, Origin origin, Outbox::Framing framing)
    : worker_(worker),
      origin_(std::move(origin)),
      listing_(worker.sessions.insert(worker.sessions.end(), this)),
      outbox_(framing),
      changed_(worker) {}

Session::~Session() { worker_.sessions.erase(listing_); }

bool Session::has_room() const {
  return unanswered_ < kUnansweredMax && unanswered_bytes_ < kUnansweredBytesMax &&
         outbox_.bytes() + replies_.awaiting_sync < kUnsentBytesMax;
}

std::string Session::TakeMessage() {
  std::string message = outbox_.TakeMessage();
  replies_.unsent.store(outbox_.bytes(), std::memory_order_relaxed);
  changed_.Notify();
  return message;
}

Session::Pending Session::Accept(v1::Request& request) {
  const std::size_t bytes = WeightOf(request);
  Pending pending{.request = std::move(request), .bytes = bytes};
  ++unanswered_;
  unanswered_bytes_ += bytes;
  pending.refusal = worker_.CheckOpen();
  if (pending.refusal.ok() && pending.request.timeout_ms() != 0) {
    const auto timeout = wire::DurationFromWire(pending.request.timeout_ms());
    pending.refusal = timeout.status();
    if (timeout.ok()) pending.deadline = worker_.database().clock().Now() + *timeout;
  }
  return pending;
}

void Session::Submit(v1::Request& request) { Route(Accept(request)); }

void Session::BeginSilently(std::uint64_t name) {
  v1::Request begin;
  begin.set_transaction(name);
  begin.mutable_begin();
  Pending pending = Accept(begin);
  pending.silent = true;
  Route(std::move(pending));
}

void Session::Route(Pending pending) {
  const v1::Request& request = pending.request;
  const std::uint64_t name = request.transaction();
  if (name == 0) {
    if (!aborted_.ok()) return AnswerNow(pending, aborted_);
    if (!pending.refusal.ok()) return AnswerNow(pending, pending.refusal);
    if (!request.has_interrupt()) return void(RunStandalone(std::move(pending)));
    Interrupt(request.interrupt().id());
    return AnswerNow(pending, {});
  }

  auto named = by_name_.find(name);
  if (named != by_name_.end() && request.has_begin()) {
    pending.refusal = Error(Code::kInvalidArgument, "transaction {} is already open", name);
  } else if (named == by_name_.end()) {
    if (!aborted_.ok()) return AnswerNow(pending, aborted_);
    if (const Status open = worker_.CheckOpen(); !open.ok()) return AnswerNow(pending, open);
    if (!request.has_begin()) {
      return AnswerNow(pending,
                       Error(Code::kInvalidArgument,
                             "unknown transaction {}: it is not open on this stream", name));
    }
    if (transactions_.size() >= kTransactionsMax) {
      return AnswerNow(pending,
                       Error(Code::kOverloaded, "this stream has the limit of {} open transactions",
                             kTransactionsMax));
    }
    const auto open = transactions_.emplace(transactions_.end(), worker_.database(), worker_);
    named = by_name_.emplace(name, open).first;
  }

  const OpenList::iterator open = named->second;
  if (EndsTransaction(request)) by_name_.erase(named);
  open->queue.push_back(std::move(pending));
  if (open->queue.size() == 1) RunQueue(open);
}

void Session::Answer(const Pending& pending, const Status& status, v1::Response& response) {
  response.set_id(pending.request.id());
  // What Abort interrupted fails for its reason, which may tell the client to try again later.
  const Status& told = status.code() == Code::kAborted && !aborted_.ok() ? aborted_ : status;
  if (!told.ok()) *response.mutable_error() = wire::ToWire(told);
  if (pending.request.has_commit()) commit_status_ = told;
  if (!pending.silent) outbox_.Add(response);
  replies_.unsent.store(outbox_.bytes(), std::memory_order_relaxed);
  --unanswered_;
  unanswered_bytes_ -= pending.bytes;
  changed_.Notify();
}

void Session::AnswerNow(const Pending& pending, const Status& status) {
  v1::Response response;
  response.mutable_done();
  Answer(pending, status, response);
}

Detached Session::RunStandalone(Pending pending) {
  Stoppable stoppable;
  if (MayWaitForLock(pending.request)) {
    stoppable.id = pending.request.id();
    stoppable.source = {};
    stoppable_.push_back(stoppable);
  }
  const Caller caller{&worker_, stoppable.source.get_token(), pending.deadline, &replies_};
  v1::Response response;
  const Status status =
      co_await HandleStandalone(worker_.database(), pending.request, caller, response);
  if (stoppable.is_linked()) stoppable_.erase(stoppable_.iterator_to(stoppable));
  Answer(pending, status, response);
}

Detached Session::RunQueue(OpenList::iterator open) {
  Transaction& transaction = open->transaction;
  bool ended = false;
  for (; !open->queue.empty(); open->queue.pop_front()) {
    while (outbox_.bytes() >= kUnsentBytesMax) co_await changed_.Wait();
    Pending& pending = open->queue.front();
    ended = EndsTransaction(pending.request);
    if (pending.request.has_rollback()) {
      AnswerNow(pending, {});
    } else if (!pending.refusal.ok()) {
      AnswerNow(pending, transaction.Refuse(pending.refusal));
    } else {
      transaction.Prepare(pending.deadline);
      if (pending.interrupted) transaction.Interrupt();
      v1::Response response;
      const Status status = co_await HandleInTransaction(transaction, pending.request, response);
      Answer(pending, status, response);
    }
  }
  if (ended || closed_) transactions_.erase(open);
}

void Session::Interrupt(std::uint64_t id) {
  for (Stoppable& stoppable : stoppable_) {
    if (stoppable.id == id) return void(stoppable.source.request_stop());
  }
  for (Open& open : transactions_) {
    if (std::ranges::count(open.queue, id, [](const Pending& p) { return p.request.id(); }) == 0) {
      continue;
    }
    // Nor may those ahead of it keep it waiting.
    for (Pending& pending : open.queue) {
      pending.interrupted = true;
      if (pending.request.id() == id) break;
    }
    return open.transaction.Interrupt();
  }
}

void Session::Close() {
  closed_ = true;
  by_name_.clear();
  std::erase_if(transactions_, [](const Open& open) { return open.queue.empty(); });
  changed_.Notify();
}

void Session::Abort(const Status& why) {
  if (!aborted_.ok()) return;
  aborted_ = why;
  for (Stoppable& stoppable : stoppable_) stoppable.source.request_stop();
  for (Open& open : transactions_) open.transaction.Cancel(why.message());
  Close();
}

}  // namespace baton::server
