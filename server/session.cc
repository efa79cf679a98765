#include "server/session.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "proto/convert.h"
#include "server/access/authorize.h"
#include "txn/commit/pipeline.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// For each stream, however much its connection may have.
constexpr std::size_t kUnparkedBytesMax = 256 * kMiB;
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

Session::Open::Open(Session& owner, Instant now)
    : Attendant(owner.call_),
      session(owner),
      counted(call_.share(), Resource::kTransactions, 1),
      transaction(call_.worker.database(), call_.worker),
      tally(call_, transaction, now) {
  transaction.ActFor(call_.principal().name, &call_.allowance(), this);
}

Session::Session(Admission& call, Outbox::Framing framing)
    : call_(call),
      worker_(call.worker),
      listing_(worker_.sessions.insert(worker_.sessions.end(), this)),
      outbox_(framing),
      buffered_(call.share(), Resource::kBufferBytes),
      unsent_(call.share(), Resource::kReplyBytes) {}

Session::~Session() { worker_.sessions.erase(listing_); }

bool Session::MayRead() {
  // The connection's other calls may have the buffers for long, and others may be waiting for it.
  return call_.HasBufferRoom() || (lock_holders_ > 0 && buffered_.amount() == 0);
}

bool Session::HasRoom() {
  // One request at a time is always allowed. The message that holds it can be freed no other way.
  if (buffered_.amount() == 0) return true;
  return unparked_bytes_ < kUnparkedBytesMax && outbox_.bytes() < kUnsentBytesMax &&
         call_.HasBufferRoom();
}

void Session::CountBuffers() {
  buffered_.Set(unparked_bytes_ + outbox_.bytes());
  unsent_.Set(outbox_.bytes());
}

void Session::Charge(const Ticket& ticket, int sign) {
  const std::int64_t bytes = sign * static_cast<std::int64_t>(ticket.weight);
  if (ticket.parked()) return call_.share().Add(ticket.account, bytes);
  unparked_bytes_ += bytes;
}

void Session::Recharge(Ticket& ticket, Resource account, std::size_t weight) {
  Charge(ticket, -1);
  ticket.account = account;
  ticket.weight = weight;
  Charge(ticket, 1);
  CountBuffers();
  changed().Notify();
}

std::string Session::TakeMessage() {
  std::string message = outbox_.TakeMessage();
  CountBuffers();
  changed().Notify();
  return message;
}

Ticket Session::Accept(Incoming& request, Instant arrived) {
  Ticket ticket{request, arrived, call_.WaitDeadline(arrived), request.weight()};
  ++unanswered_;
  unparked_bytes_ += ticket.weight;
  buffered_.Set(unparked_bytes_ + outbox_.bytes());
  Check(request);
  if (request.refusal.ok() && request.timeout_ms != 0) {
    const auto timeout = wire::DurationFromWire(request.timeout_ms);
    request.refusal = timeout.status();
    if (timeout.ok()) {
      ticket.deadline = std::min(ticket.deadline, worker_.database().clock().Now() + *timeout);
    }
  }
  return ticket;
}

void Session::Check(Incoming& request) const {
  Status& refusal = request.refusal;
  if (refusal.ok()) refusal = worker_.CheckOpen();
  if (refusal.ok()) refusal = Authorize(call_.principal(), request.verb, request.arguments);
}

void Session::Submit(Incoming&& request, Instant arrived) {
  if (request.resent) return TakeResent(std::move(request));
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
  Charge(ticket, -1);
  if (ticket.listed) {
    const bool had_its_turn = status.code() != Code::kLockTimeout;
    waitlist_.Remove(ticket.id, had_its_turn, worker_.database().clock().Now());
  }
  if (ticket.parked()) CallBack();
  CountBuffers();
  changed().Notify();
  return RecordAnswer(call_, ticket, told, ticket.arrived);
}

// Most gets and writes wait for nothing, or only for the sync, and so need no means of stopping
// them.
void Session::StartStandalone(const Ticket& ticket, Incoming&& request) {
  if (!call_.why_stopped().ok()) {
    Answer(ticket, call_.why_stopped());
  } else if (!request.refusal.ok()) {
    Answer(ticket, request.refusal);
  } else if (std::optional<wire::Answer> found = TryGet(call_, request)) {
    Answer(ticket, {}, *found);
  } else if (std::optional<PromptWrite> write = TryWrite(worker_.database(), request)) {
    AnswerAfterSync(ticket, *std::move(write));
  } else if (const auto* const interrupt = std::get_if<wire::Interrupt>(&request.arguments)) {
    Interrupt(interrupt->id);
    Answer(ticket, {});
  } else {
    RunStandalone(ticket, std::move(request));
  }
}

Detached Session::AnswerAfterSync(Ticket ticket, PromptWrite write) {
  ++awaiting_sync_;
  const bool durable = co_await worker_.database().UntilDurable(write.version, worker_);
  --awaiting_sync_;
  Answer(ticket, OutcomeOfWrite(*worker_.database().engine().log, durable), write.answer);
}

Detached Session::RunStandalone(Ticket ticket, Incoming request) {
  Running running(*this, ticket, request);
  running_.insert(running_.end(), running);
  const Caller caller = running.CallerWith(running.stop.get_token(), ticket.deadline);
  wire::Answer answer;
  Status status = co_await running.Prepare(request, request.walk_weight());
  if (status.ok()) {
    status = co_await running.Settle(HandleStandalone(call_, request, caller, answer));
  }
  if (running.crowded_out && !running.was_interrupted && status.code() == Code::kAborted) {
    if (Shed(running, status)) co_return;
    status = call_.NoRoomToWait();
  }
  Answer(running.ticket, status, answer);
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
    const auto open = transactions_.emplace(transactions_.end(), *this, ticket.arrived);
    named = by_name_.emplace(name, open).first;
  }

  const OpenList::iterator open = named->second;
  if (ticket.ends_transaction()) by_name_.erase(named);
  Queued& queued = open->queue.emplace_back(ticket, std::move(request), open, ++last_serial_);
  if (open->queue.size() == 1) return void(RunQueue(open));
  MakeInterruptible(queued);
  if (!open->parked) return;
  Park(queued);
  if (open->interrupted()) Unstall(open);
}

Detached Session::RunQueue(OpenList::iterator open) {
  bool ended = false;
  Instant now;
  for (; !open->queue.empty(); open->queue.pop_front()) {
    while (!outbox_.empty() && (outbox_.bytes() >= kUnsentBytesMax || !call_.HasBufferRoom())) {
      MakeInterruptible(open->queue.front());
      co_await changed().Wait();
    }
    Queued& queued = open->queue.front();
    if (queued.contents != Queued::Contents::kHere && AskForFirst(*open)) {
      open->stalled = true;
      CountAsHolder(*open);
      co_return;
    }
    const Ticket& ticket = queued.ticket;
    const auto* const scan = std::get_if<ScanOptions>(&queued.request.arguments);
    const bool waits_for_work = scan != nullptr && scan->wait.count() != 0;
    ended = ticket.ends_transaction();
    open->tally.BeforeRequest(queued.request);

    wire::Answer answer;
    const Status status = co_await Run(*open, queued, answer);
    const bool crowded = status.code() == Code::kAborted && queued.serial <= open->crowded_through;
    now = crowded ? Answer(ticket, call_.NoRoomToWait()) : Answer(ticket, status, answer);
    open->tally.AfterRequest();
    if (ticket.verb == v1::Request::kCommit) open->tally.SetCommitted(status.ok());
    if (waits_for_work) open->tally.Restart(now);
  }
  open->parked = false;
  CountAsHolder(*open);
  if (ended || closed_) End(open, now);
}

void Session::CountAsHolder(Open& open) {
  const bool holds_locks = !open.transaction.locker().held().empty();
  if (holds_locks == std::exchange(open.holds_locks, holds_locks)) return;
  lock_holders_ += holds_locks ? 1 : -1;
  if (open.stalled) changed().Notify();  // The stream may be held back, with the resend unread.
}

Task<Status> Session::Run(Open& open, Queued& queued, wire::Answer& answer) {
  Incoming& request = queued.request;
  Transaction& transaction = open.transaction;
  if (queued.ticket.verb == v1::Request::kRollback) return Status();
  if (!request.refusal.ok()) return transaction.Refuse(request.refusal);
  transaction.Prepare(queued.ticket.deadline);
  if (open.interrupted()) transaction.Interrupt();

  // Any number of reads can wait for one fence, and would then all copy their values at once.
  const bool fenced = transaction.options().deferrable &&
                      (request.verb == v1::Request::kGet || request.verb == v1::Request::kScan);
  const std::size_t weight = fenced ? kPageWeightBytes : request.walk_weight();
  const bool at_once = weight == 0 && call_.share().replies.HasRoom(kPageWeightBytes);
  Task<Status> run = open.Settle(at_once ? HandleInTransaction(transaction, request, answer)
                                         : RunWithRoom(open, request, weight, answer));
  if (!run.done()) MakeInterruptible(queued);
  return run;
}

void Session::MakeInterruptible(Queued& queued) {
  if (!queued.is_linked()) queued_.insert(queued_.end(), queued);
}

// Walks wait for each other when there is no room. One that comes to wait for a lock has ended its
// walk, so the lock's holder is never behind it.
Task<Status> Session::RunWithRoom(Open& open, Incoming& request, std::size_t weight,
                                  wire::Answer& answer) {
  if (weight != 0) {
    while (walks_ > 0 && !call_.HasBufferRoom()) co_await changed().Wait();
    open.walk.emplace(call_.share(), Resource::kBufferBytes, weight);
    ++walks_;
  }
  Status status = co_await open.Prepare(request, weight);
  if (status.ok()) {
    status = co_await HandleInTransaction(open.transaction, request, answer);
  } else {
    status = open.transaction.Refuse(status);
  }
  EndWalk(open);
  co_return status;
}

void Session::EndWalk(Open& open) {
  if (!open.walk) return;
  open.walk.reset();
  --walks_;
  changed().Notify();
}

void Session::End(OpenList::iterator open, Instant now) {
  if (open->holds_locks) --lock_holders_;
  open->tally.Report(now);
  transactions_.erase(open);
}

void Session::Interrupt(std::uint64_t id) {
  if (const auto running = running_.find(id); running != running_.end()) {
    running->was_interrupted = true;
    running->stop.request_stop();
  } else if (const auto queued = queued_.find(id); queued != queued_.end()) {
    // Nor may those ahead of it keep it waiting.
    const OpenList::iterator open = queued->open;
    open->interrupted_through = std::max(open->interrupted_through, queued->serial);
    open->transaction.Interrupt();
    Unstall(open);
  } else if (const Waitlist::Place* const place = waitlist_.Find(id);
             place != nullptr && place->state != Waitlist::Place::State::kBack) {
    const Ticket ticket = place->ticket;
    Answer(ticket, Error(Code::kAborted, "cancelled while in line for a lock"));
  }
}

void Session::Tick(Instant now) {
  for (Open& open : transactions_) open.transaction.CancelIfIdle(now);
  if (waitlist_.empty()) return;
  EndOverduePlaces(worker_.database().clock().Now());
  CallBack();  // Other streams may have made room.
}

void Session::Close() {
  closed_ = true;
  may_shed_ = false;
  by_name_.clear();
  EndOverduePlaces(Instant::max());
  const Instant now = Clock::System().Now();
  for (auto next = transactions_.begin(); next != transactions_.end();) {
    const auto open = next++;
    open->queue.empty() ? End(open, now) : Unstall(open);
  }
  changed().Notify();
}

void Session::Abort() {
  for (Running& running : running_) {
    running.was_interrupted = true;
    running.stop.request_stop();
  }
  for (Open& open : transactions_) open.transaction.Cancel(call_.why_stopped().message());
  Close();
}

}  // namespace baton::server
