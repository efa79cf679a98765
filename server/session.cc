#include "server/session.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "txn/commit.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// For each stream, however much its connection may have.
constexpr std::size_t kUnansweredBytesMax = 256 * kMiB;
constexpr std::size_t kUnsentBytesMax = 16 * kMiB;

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
      tally(call, transaction, now) {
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

Session::Ticket Session::Accept(Incoming& request, Instant arrived) {
  Ticket ticket{request, arrived};
  ticket.weight = request.weight();
  ++unanswered_;
  unanswered_bytes_ += ticket.weight;
  CountBuffers();
  Status& refusal = request.refusal;
  if (refusal.ok()) refusal = worker_.CheckOpen();
  if (refusal.ok()) refusal = Authorize(call_.principal(), request.verb, request.arguments);
  if (refusal.ok() && request.timeout_ms != 0) {
    const auto timeout = wire::DurationFromWire(request.timeout_ms);
    refusal = timeout.status();
    if (timeout.ok()) ticket.deadline = worker_.database().clock().Now() + *timeout;
  }
  return ticket;
}

void Session::Submit(Incoming&& request, Instant arrived) {
  const Ticket ticket = Accept(request, arrived);
  if (ticket.transaction == 0) return StartStandalone(ticket, std::move(request));
  Enqueue(ticket, std::move(request));
}

void Session::BeginSilently(std::uint64_t name) {
  Incoming begin{{.transaction = name, .verb = v1::Request::kBegin}, TransactionOptions()};
  Ticket ticket = Accept(begin, Clock::System().Now());
  ticket.silent = true;
  Enqueue(ticket, std::move(begin));
}

Instant Session::Answer(const Ticket& ticket, const Status& status, const wire::Answer& answer) {
  const Status told = status.ok() ? status : call_.Explain(status);
  if (ticket.verb == v1::Request::kCommit) commit_status_ = told;
  if (!ticket.silent) outbox_.Add(ticket.id, told, answer);
  --unanswered_;
  unanswered_bytes_ -= ticket.weight;
  CountBuffers();
  changed().Notify();
  return RecordAnswer(call_, ticket, told, ticket.arrived);
}

// Most gets and writes wait for nothing, or only for the sync, and so need no means of stopping
// them.
void Session::StartStandalone(const Ticket& ticket, Incoming&& request) {
  const auto* const get = std::get_if<wire::Get>(&request.arguments);
  if (!call_.why_stopped().ok()) {
    Answer(ticket, call_.why_stopped());
  } else if (!request.refusal.ok()) {
    Answer(ticket, request.refusal);
  } else if (get != nullptr && get->locking == Locking::kNone) {
    auto found = worker_.database().Get(get->key, worker_, ticket.deadline);
    if (found.done()) return AnswerGet(ticket, found.await_resume());
    AnswerGetLater(ticket, std::move(found));
  } else if (std::optional<PromptWrite> write = TryWrite(worker_.database(), request)) {
    AnswerAfterSync(ticket, *std::move(write));
  } else if (const auto* const interrupt = std::get_if<wire::Interrupt>(&request.arguments)) {
    Interrupt(interrupt->id);
    Answer(ticket, {});
  } else {
    RunStandalone(ticket, std::move(request));
  }
}

void Session::AnswerGet(const Ticket& ticket, Result<std::optional<Entry>>&& found) {
  Answer(ticket, found.status(), found.ok() ? wire::Answer(std::move(*found)) : wire::Answer());
}

Detached Session::AnswerGetLater(Ticket ticket, Task<Result<std::optional<Entry>>> get) {
  AnswerGet(ticket, co_await get);
}

Detached Session::AnswerAfterSync(Ticket ticket, PromptWrite write) {
  ++awaiting_sync_;
  const bool durable = co_await worker_.database().UntilDurable(write.version, worker_);
  --awaiting_sync_;
  Answer(ticket, OutcomeOfSync(durable), write.answer);
}

Detached Session::RunStandalone(Ticket ticket, Incoming request) {
  Stoppable stoppable;
  stoppable.id = ticket.id;
  stoppable_.push_back(stoppable);
  const Caller caller{&worker_,           stoppable.source.get_token(),
                      ticket.deadline,    &call_.share().replies,
                      &call_.allowance(), call_.principal().name};
  wire::Answer answer;
  const Status status = co_await HandleStandalone(call_, request, caller, answer);
  stoppable_.erase(stoppable_.iterator_to(stoppable));
  Answer(ticket, status, answer);
}

void Session::Enqueue(const Ticket& ticket, Incoming&& request) {
  const std::uint64_t name = ticket.transaction;
  const bool begins = ticket.verb == v1::Request::kBegin;
  auto named = by_name_.find(name);
  if (named != by_name_.end() && begins) {
    request.refusal = Error(Code::kInvalidArgument, "transaction {} is already open", name);
  } else if (named == by_name_.end()) {
    if (!call_.why_stopped().ok()) return void(Answer(ticket, call_.why_stopped()));
    if (!begins) return void(Answer(ticket, NotOpen(name, begin_refusal_)));
    Status possible = worker_.CheckOpen();
    if (possible.ok()) possible = call_.CheckRoomForTransaction();
    if (!possible.ok()) return void(Answer(ticket, begin_refusal_ = possible));
    const auto open = transactions_.emplace(transactions_.end(), call_, ticket.arrived);
    named = by_name_.emplace(name, open).first;
  }

  const OpenList::iterator open = named->second;
  if (ticket.ends_transaction()) by_name_.erase(named);
  open->queue.emplace_back(ticket, std::move(request));
  if (open->queue.size() == 1) RunQueue(open);
}

Detached Session::RunQueue(OpenList::iterator open) {
  bool ended = false;
  Instant now;
  for (; !open->queue.empty(); open->queue.pop_front()) {
    while (!outbox_.empty() && (outbox_.bytes() >= kUnsentBytesMax || !call_.HasBufferRoom())) {
      co_await changed().Wait();
    }
    Queued& queued = open->queue.front();
    const Ticket& ticket = queued.ticket;
    const auto* const scan = std::get_if<ScanOptions>(&queued.request.arguments);
    const bool waits_for_work = scan != nullptr && scan->wait.count() != 0;
    ended = ticket.ends_transaction();
    open->tally.BeforeRequest(queued.request);

    wire::Answer answer;
    const Status status = co_await Run(open->transaction, queued, answer);
    now = Answer(ticket, status, answer);
    open->tally.AfterRequest();
    if (ticket.verb == v1::Request::kCommit) open->tally.SetCommitted(status.ok());
    if (waits_for_work) open->tally.Restart(now);
  }
  if (ended || closed_) End(open, now);
}

Task<Status> Session::Run(Transaction& transaction, Queued& queued, wire::Answer& answer) {
  Incoming& request = queued.request;
  if (request.verb == v1::Request::kRollback) return Status();
  if (!request.refusal.ok()) return transaction.Refuse(request.refusal);
  transaction.Prepare(queued.ticket.deadline);
  if (queued.interrupted) transaction.Interrupt();

  // Any number of reads can wait for one fence, and would then all copy their values at once.
  const bool fenced = transaction.options().deferrable &&
                      (request.verb == v1::Request::kGet || request.verb == v1::Request::kScan);
  const std::size_t weight = fenced ? kPageWeightBytes : request.walk_weight();
  if (weight == 0) return HandleInTransaction(transaction, request, answer);
  return RunWalk(transaction, request, weight, answer);
}

// Walks wait for each other when there is no room. But one that locks could then be waited for by
// the holder of its lock, so that kind is refused instead.
Task<Status> Session::RunWalk(Transaction& transaction, Incoming& request, std::size_t weight,
                              wire::Answer& answer) {
  const auto* const scan = std::get_if<ScanOptions>(&request.arguments);
  const bool locks = scan != nullptr && scan->locking != Locking::kNone;
  if (locks && weight == kPageWeightBytes && !call_.HasBufferRoom()) {
    co_return transaction.Refuse(call_.NoBufferRoom());
  }
  while (!locks && walks_ > 0 && !call_.HasBufferRoom()) co_await changed().Wait();
  const Holding gathering(call_.share(), Resource::kBufferBytes, weight);
  walks_ += locks ? 0 : 1;
  Status status = co_await HandleInTransaction(transaction, request, answer);
  walks_ -= locks ? 0 : 1;
  co_return status;
}

Session::OpenList::iterator Session::End(OpenList::iterator open, Instant now) {
  open->tally.Report(now);
  return transactions_.erase(open);
}

void Session::Interrupt(std::uint64_t id) {
  for (Stoppable& stoppable : stoppable_) {
    if (stoppable.id == id) return void(stoppable.source.request_stop());
  }
  for (Open& open : transactions_) {
    if (std::ranges::count(open.queue, id, [](const Queued& one) { return one.ticket.id; }) == 0) {
      continue;
    }
    // Nor may those ahead of it keep it waiting.
    for (Queued& queued : open.queue) {
      queued.interrupted = true;
      if (queued.ticket.id == id) break;
    }
    return open.transaction.Interrupt();
  }
}

void Session::Close() {
  closed_ = true;
  by_name_.clear();
  const Instant now = Clock::System().Now();
  for (auto open = transactions_.begin(); open != transactions_.end();) {
    open = open->queue.empty() ? End(open, now) : std::next(open);
  }
  changed().Notify();
}

void Session::Abort() {
  for (Stoppable& stoppable : stoppable_) stoppable.source.request_stop();
  for (Open& open : transactions_) open.transaction.Cancel(call_.why_stopped().message());
  Close();
}

}  // namespace baton::server
