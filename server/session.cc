#include "server/session.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "server/handlers.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// For each stream, however much its connection may have.
constexpr std::size_t kUnansweredBytesMax = 256 * kMiB;
constexpr std::size_t kUnsentBytesMax = 16 * kMiB;

bool EndsTransaction(const v1::Request& request) {
  return request.has_commit() || request.has_rollback();
}

// Requests may be sent without waiting for their begin's answer.
Status NotOpen(std::uint64_t name, const Status& begin_refusal) {
  if (begin_refusal.ok()) {
    return Error(Code::kInvalidArgument, "unknown transaction {}: it is not open on this stream",
                 name);
  }
  return Error(Code::kAborted, "transaction {} is not open, and a begin was refused: {}", name,
               begin_refusal.ToString());
}

}  // namespace

Session::Open::Open(Admission& call, Instant now)
    : counted(call.share(), Resource::kTransactions, 1),
      transaction(call.worker.database(), call.worker),
      began(now) {
  transaction.ActFor(call.principal().name, &call.allowance());
}

Session::Session(Admission& call, Outbox::Framing framing)
    : call_(call),
      worker_(call.worker),
      listing_(worker_.sessions.insert(worker_.sessions.end(), this)),
      outbox_(framing),
      buffered_(call.share(), Resource::kBufferBytes) {}

Session::~Session() { worker_.sessions.erase(listing_); }

bool Session::HasRoom() {
  // One request at a time is always allowed. The message that holds it can be freed no other way.
  if (unanswered_ == 0 && outbox_.empty()) return true;
  return unanswered_bytes_ < kUnansweredBytesMax && outbox_.bytes() < kUnsentBytesMax &&
         call_.HasBufferRoom();
}

void Session::CountBuffers() { buffered_.Set(unanswered_bytes_ + outbox_.bytes()); }

std::string Session::TakeMessage() {
  std::string message = outbox_.TakeMessage();
  CountBuffers();
  changed().Notify();
  return message;
}

Session::Pending Session::Accept(Incoming incoming, Instant arrived) {
  incoming.bytes = WeightOf(incoming);
  Pending pending{std::move(incoming), arrived};
  ++unanswered_;
  unanswered_bytes_ += pending.bytes;
  CountBuffers();
  if (pending.refusal.ok()) pending.refusal = worker_.CheckOpen();
  if (pending.refusal.ok()) pending.refusal = Authorize(call_.principal(), pending.request);
  if (pending.refusal.ok() && pending.request.timeout_ms() != 0) {
    const auto timeout = wire::DurationFromWire(pending.request.timeout_ms());
    pending.refusal = timeout.status();
    if (timeout.ok()) pending.deadline = worker_.database().clock().Now() + *timeout;
  }
  return pending;
}

void Session::Submit(Incoming incoming, Instant arrived) {
  Route(Accept(std::move(incoming), arrived));
}

void Session::BeginSilently(std::uint64_t name) {
  Incoming begin;
  begin.request.set_transaction(name);
  begin.request.mutable_begin();
  Pending pending = Accept(std::move(begin), Clock::System().Now());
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
    if (!request.has_begin()) return AnswerNow(pending, NotOpen(name, begin_refusal_));
    Status possible = worker_.CheckOpen();
    if (possible.ok()) possible = call_.CheckRoomForTransaction();
    if (!possible.ok()) return AnswerNow(pending, begin_refusal_ = possible);
    const auto open = transactions_.emplace(transactions_.end(), call_, pending.arrived);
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
  const bool interrupted = status.code() == Code::kAborted && !aborted_.ok();
  const Status told = interrupted ? aborted_ : Redact(call_.principal(), status);
  if (!told.ok()) *response.mutable_error() = wire::ToWire(told);
  if (pending.request.has_commit()) commit_status_ = told;
  if (!pending.silent) outbox_.Add(response);
  RecordAnswer(call_, pending.request, told, pending.arrived);
  --unanswered_;
  unanswered_bytes_ -= pending.bytes;
  CountBuffers();
  changed().Notify();
}

void Session::AnswerNow(const Pending& pending, const Status& status) {
  v1::Response response;
  response.mutable_done();
  Answer(pending, status, response);
}

Detached Session::RunStandalone(Pending pending) {
  Stoppable stoppable;
  if (!pending.request.has_get() && !pending.request.has_ping()) {
    stoppable.id = pending.request.id();
    stoppable.source = {};
    stoppable_.push_back(stoppable);
  }
  const Caller caller{&worker_,           stoppable.source.get_token(),
                      pending.deadline,   &call_.share().replies,
                      &call_.allowance(), call_.principal().name};
  v1::Response response;
  const Status status = co_await HandleStandalone(call_, pending, caller, response);
  if (stoppable.is_linked()) stoppable_.erase(stoppable_.iterator_to(stoppable));
  Answer(pending, status, response);
}

Detached Session::RunQueue(OpenList::iterator open) {
  Transaction& transaction = open->transaction;
  bool ended = false;
  for (; !open->queue.empty(); open->queue.pop_front()) {
    while (!outbox_.empty() && (outbox_.bytes() >= kUnsentBytesMax || !call_.HasBufferRoom())) {
      co_await changed().Wait();
    }
    Pending& pending = open->queue.front();
    ended = EndsTransaction(pending.request);
    if (ended) NoteKeyIfSlow(*open, pending.arrived);
    if (pending.request.has_rollback()) {
      AnswerNow(pending, {});
    } else if (!pending.refusal.ok()) {
      AnswerNow(pending, transaction.Refuse(pending.refusal));
    } else {
      transaction.Prepare(pending.deadline);
      if (pending.interrupted) transaction.Interrupt();
      v1::Response response;
      const Status status = co_await Run(transaction, pending.request, response);
      if (pending.request.has_commit()) open->committed = status.ok();
      if (pending.request.scan().wait_ms() != 0) open->began = Clock::System().Now();
      Answer(pending, status, response);
    }
  }
  if (ended || closed_) End(open);
}

Task<Status> Session::Run(Transaction& transaction, v1::Request& request, v1::Response& response) {
  // Any number of reads can wait for one fence, and would then all copy their values at once.
  const bool fenced = transaction.options().deferrable && (request.has_get() || request.has_scan());
  const std::size_t weight = fenced ? kPageWeightBytes : WalkWeightOf(request);
  if (weight == 0) return HandleInTransaction(transaction, request, response);
  return RunWalk(transaction, request, weight, response);
}

// Walks wait for each other when there is no room. But one that locks could then be waited for by
// the holder of its lock, so that kind is refused instead.
Task<Status> Session::RunWalk(Transaction& transaction, v1::Request& request, std::size_t weight,
                              v1::Response& response) {
  const bool locks = request.scan().locking() != v1::LOCKING_NONE;
  if (locks && weight == kPageWeightBytes && !call_.HasBufferRoom()) {
    co_return transaction.Refuse(call_.NoBufferRoom());
  }
  while (!locks && walks_ > 0 && !call_.HasBufferRoom()) co_await changed().Wait();
  const Holding gathering(call_.share(), Resource::kBufferBytes, weight);
  walks_ += locks ? 0 : 1;
  Status status = co_await HandleInTransaction(transaction, request, response);
  walks_ -= locks ? 0 : 1;
  co_return status;
}

void Session::NoteKeyIfSlow(Open& open, Instant now) const {
  if (now - open.began < worker_.commons().limits->slow_transaction) return;
  const Transaction& transaction = open.transaction;
  for (const Record* const record : transaction.locker().held()) {
    if (record->space() == Space::kUser) return void(open.key = record->key());
  }
  const WriteSet::Writes& writes = transaction.writes().writes();
  if (!writes.empty()) open.key = writes.begin()->first;
}

Session::OpenList::iterator Session::End(OpenList::iterator open) {
  const Transaction& transaction = open->transaction;
  const bool rolled_back = !open->committed && !transaction.doomed();
  const Status outcome = open->committed ? Status() : transaction.doom();
  worker_.stats().CountTransaction(rolled_back ? std::nullopt : std::optional(outcome.code()));

  // A reader holds up nobody, and may be meant to last for hours.
  const Instant now = Clock::System().Now();
  if (now - open->began >= worker_.commons().limits->slow_transaction &&
      !transaction.options().read_only) {
    if (open->key.empty()) NoteKeyIfSlow(*open, now);
    worker_.slow_log().Report(call_,
                              {.kind = "transaction",
                               .took = now - open->began,
                               .outcome = outcome,
                               .rolled_back = rolled_back,
                               .id = transaction.locker().id(),
                               .key = open->key},
                              now);
  }
  return transactions_.erase(open);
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
  for (auto open = transactions_.begin(); open != transactions_.end();) {
    open = open->queue.empty() ? End(open) : std::next(open);
  }
  changed().Notify();
}

void Session::Abort(const Status& why) {
  if (!aborted_.ok()) return;
  aborted_ = why;
  for (Stoppable& stoppable : stoppable_) stoppable.source.request_stop();
  for (Open& open : transactions_) open.transaction.Cancel(why.message());
  Close();
}

}  // namespace baton::server
