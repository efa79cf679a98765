#include "server/session/transaction_runner.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "base/error.h"
#include "server/session/handlers.h"
#include "server/session/worker.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// Shedding a transaction's request with less than this would not free much.
constexpr std::size_t kWorthSheddingBytes = kKiB;

// Requests may be sent without waiting for their begin's answer.
Status NotOpen(std::uint64_t number, const Status& begin_refusal) {
  if (begin_refusal.ok()) {
    return Error(Code::kInvalidArgument, "unknown transaction {}: it is not open on this stream",
                 number);
  }
  return Error(Code::kAborted, "transaction {} is not open, and a begin was refused: {}", number,
               begin_refusal.ToString());
}

// In a transaction, these never wait for a lock.
bool IsBuffered(wire::Verb verb) {
  return verb == v1::Request::kPut || verb == v1::Request::kDelete || verb == v1::Request::kAdd ||
         verb == v1::Request::kExpire || verb == v1::Request::kWrites;
}

// Assigning would keep the strings' memory.
void DropPayload(DecodedRequest& request) {
  const wire::Arguments dropped = std::exchange(request.arguments, {});
  std::string().swap(request.large_apply);
  request.payload_bytes = 0;
}

}  // namespace

TransactionRunner::OpenTransaction::OpenTransaction(TransactionRunner& owner, Instant now)
    : RequestFlowControl(owner.call_),
      runner(owner),
      counted(call_.quota(), Resource::kTransactions, 1),
      transaction(call_.worker.database(), call_.worker),
      reporter(call_, transaction, now) {
  transaction.ActFor(MakeCaller({}, Instant::max()));
}

void TransactionRunner::Enqueue(const PendingRequest& pending, DecodedRequest&& request) {
  const std::uint64_t number = pending.transaction;
  const bool begins = pending.verb == v1::Request::kBegin;
  auto found = by_number_.find(number);
  if (found != by_number_.end() && begins) {
    request.refusal = Error(Code::kInvalidArgument, "transaction {} is already open", number);
  } else if (found == by_number_.end()) {
    if (!call_.why_stopped().ok()) return void(tracker_.Answer(pending, call_.why_stopped()));
    if (!begins) return void(tracker_.Answer(pending, NotOpen(number, begin_refusal_)));
    const Status possible = call_.CheckRoomForTransaction();
    if (!possible.ok()) return void(tracker_.Answer(pending, begin_refusal_ = possible));
    const auto open = transactions_.emplace(transactions_.end(), *this, pending.arrived);
    found = by_number_.emplace(number, open).first;
  }

  const OpenList::iterator open = found->second;
  if (pending.ends_transaction()) by_number_.erase(found);
  QueuedRequest& queued =
      open->queue.emplace_back(pending, std::move(request), open, ++last_serial_);
  if (open->queue.size() == 1) return void(RunQueue(open));
  MakeInterruptible(queued);
  if (!open->parked) return;
  Park(queued);
  if (open->interrupted()) Unstall(open);
}

Detached TransactionRunner::RunQueue(OpenList::iterator open) {
  bool ended = false;
  Instant now;
  for (; !open->queue.empty(); open->queue.pop_front()) {
    while (tracker_.IsOutboxFull()) {
      MakeInterruptible(open->queue.front());
      co_await call_.changed().Wait();
    }
    QueuedRequest& queued = open->queue.front();
    if (worker_.cluster() != nullptr && queued.pending.verb == v1::Request::kBegin) {
      ++worker_.held_begins;
      while (worker_.cluster()->holds_begins() && call_.why_stopped().ok()) {
        MakeInterruptible(queued);
        co_await call_.changed().Wait();
      }
      --worker_.held_begins;
    }
    if (queued.payload != QueuedRequest::Payload::kPresent && RequestResendOfFirst(*open)) {
      open->stalled = true;
      // The stream may be held back, with the resend unread.
      if (open->holds_locks()) call_.changed().Notify();
      co_return;
    }
    const PendingRequest& pending = queued.pending;
    const auto* const scan = std::get_if<ScanOptions>(&queued.request.arguments);
    const bool waits_for_work = scan != nullptr && scan->wait.count() != 0;
    ended = pending.ends_transaction();
    open->reporter.BeforeRequest(queued.request);

    wire::Answer answer;
    const Status status = co_await Run(*open, queued, answer);
    const bool rejected =
        status.code() == Code::kAborted && queued.serial <= open->rejected_through;
    now = rejected ? tracker_.Answer(pending, call_.NoRoomToWait())
                   : tracker_.Answer(pending, status, answer);
    RecycleAnswer(answer);
    UpdateLockHolders(*open);
    open->reporter.AfterRequest();
    if (pending.commits()) open->reporter.SetCommitted(status.ok());
    if (waits_for_work) open->reporter.Restart(now);
  }
  open->parked = false;
  if (ended || tracker_.closed()) End(open, now);
}

void TransactionRunner::UpdateLockHolders(OpenTransaction& open) {
  if (open.transaction.locker().held().empty()) return open.unlink();
  if (!open.is_linked()) lock_holders_.push_back(open);
}

Task<Status> TransactionRunner::Run(OpenTransaction& open, QueuedRequest& queued,
                                    wire::Answer& answer) {
  DecodedRequest& request = queued.request;
  Transaction& transaction = open.transaction;
  if (queued.pending.verb == v1::Request::kRollback) return Status();
  if (!request.refusal.ok()) {
    return RefuseInTransaction(transaction, queued.pending, request.refusal, answer);
  }
  transaction.Prepare(queued.pending.deadline);
  if (open.interrupted()) transaction.Interrupt();

  // Any number of reads can wait for one fence, or for the disk, and would then all copy their
  // values at once.
  const bool waits = (transaction.options().deferrable || transaction.options().at) &&
                     (request.verb == v1::Request::kGet || request.reads_page());
  const std::size_t bytes = waits ? kPageMemoryBytes : request.scan_bytes();
  const bool at_once = bytes == 0 && call_.quota().replies.HasRoom(kPageMemoryBytes);
  Task<Status> run = open.Finish(at_once ? HandleInTransaction(transaction, request, answer)
                                         : RunWithRoom(open, request, bytes, answer));
  if (!run.done()) MakeInterruptible(queued);
  return run;
}

void TransactionRunner::MakeInterruptible(QueuedRequest& queued) {
  if (!queued.is_linked()) queued_.insert(queued_.end(), queued);
}

// Scans wait for each other when there is no room. One that starts to wait for a lock gives up its
// reservation, so the lock's holder is never behind it.
Task<Status> TransactionRunner::RunWithRoom(OpenTransaction& open, DecodedRequest& request,
                                            std::size_t bytes, wire::Answer& answer) {
  if (bytes != 0) {
    while (scans_ > 0 && !call_.HasBufferRoom()) co_await call_.changed().Wait();
    open.scan_reservation.emplace(call_.quota(), Resource::kBufferBytes, bytes);
    ++scans_;
  }
  Status status = co_await open.Prepare(request, bytes);
  if (status.ok()) {
    status = co_await HandleInTransaction(open.transaction, request, answer);
  } else {
    status = co_await RefuseInTransaction(open.transaction, request, status, answer);
  }
  EndScan(open);
  co_return status;
}

void TransactionRunner::EndScan(OpenTransaction& open) {
  if (!open.scan_reservation) return;
  open.scan_reservation.reset();
  --scans_;
  call_.changed().Notify();
}

void TransactionRunner::End(OpenList::iterator open, Instant now) {
  open->reporter.Report(now);
  transactions_.erase(open);
}

bool TransactionRunner::Interrupt(std::uint64_t id) {
  const auto queued = queued_.find(id);
  if (queued == queued_.end()) return false;
  // Nor may those ahead of it keep it waiting.
  const OpenList::iterator open = queued->open;
  open->interrupted_through = std::max(open->interrupted_through, queued->serial);
  open->transaction.Interrupt();
  Unstall(open);
  return true;
}

void TransactionRunner::CancelIdle(Instant now) {
  for (OpenTransaction& open : lock_holders_) open.transaction.CancelIfIdle(now);
}

void TransactionRunner::CancelAll() {
  for (OpenTransaction& open : transactions_) {
    open.transaction.Cancel(call_.why_stopped().message());
  }
}

void TransactionRunner::Close() {
  by_number_.clear();
  const Instant now = Clock::System().Now();
  for (auto next = transactions_.begin(); next != transactions_.end();) {
    const auto open = next++;
    open->queue.empty() ? End(open, now) : Unstall(open);
  }
}

void TransactionRunner::ParkQueue(OpenTransaction& open) {
  EndScan(open);
  QueuedRequest& first = open.queue.front();
  if (!first.pending.parked()) {
    // The limit on transactions bounds the small ones. A large one cannot be shed, because the
    // engine already has its payload.
    const std::size_t bytes = first.request.waiting_bytes();
    if (first.request.payload_bytes < kWorthSheddingBytes ||
        call_.HasRoomToWait(ParkMode::kPlaceholder, bytes)) {
      tracker_.Recharge(first.pending, Resource::kPlaceholderBytes, bytes);
    } else {
      RejectForLackOfRoom(first);
    }
  }
  if (std::exchange(open.parked, true)) return;
  for (auto next = std::next(open.queue.begin()); next != open.queue.end(); ++next) Park(*next);
}

void TransactionRunner::Park(QueuedRequest& queued) {
  DecodedRequest& request = queued.request;
  PendingRequest& pending = queued.pending;
  if (pending.ends_transaction() && !std::holds_alternative<wire::Writes>(request.arguments)) {
    return tracker_.Recharge(pending, Resource::kPlaceholderBytes, sizeof queued);
  }

  const bool large = request.payload_bytes >= kWorthSheddingBytes;
  const std::size_t bytes = sizeof queued + request.payload_bytes;
  if (large && call_.HasRoomToWait(tracker_.park_mode(), bytes)) {
    tracker_.Recharge(pending, Resource::kWaitingBytes, bytes);
  } else if (!large && call_.HasRoomToWait(ParkMode::kPlaceholder, bytes)) {
    tracker_.Recharge(pending, Resource::kPlaceholderBytes, bytes);
  } else if (large && tracker_.may_shed() &&
             call_.HasRoomToWait(ParkMode::kPlaceholder, sizeof queued)) {
    DropPayload(request);
    queued.payload = QueuedRequest::Payload::kShed;
    tracker_.Recharge(pending, Resource::kPlaceholderBytes, sizeof queued);
  } else {
    DropPayload(request);
    if (request.refusal.ok()) request.refusal = call_.NoRoomToWait();
    RejectForLackOfRoom(queued);
  }
}

// The request stays charged to the buffers until it is answered, and answers must come in order. So
// nothing ahead of it may wait for a lock either.
void TransactionRunner::RejectForLackOfRoom(QueuedRequest& queued) {
  OpenTransaction& open = *queued.open;
  open.rejected_through = std::max(open.rejected_through, queued.serial);
  open.interrupted_through = std::max(open.interrupted_through, queued.serial);
  open.transaction.Interrupt();
}

bool TransactionRunner::RequestResendOfFirst(OpenTransaction& open) {
  QueuedRequest& first = open.queue.front();
  Status& refusal = first.request.refusal;
  const bool futile = open.transaction.doomed() && first.pending.verb != v1::Request::kRollbackTo;
  if (refusal.ok() && (futile || tracker_.closed() || open.interrupted())) {
    refusal = Error(Code::kAborted, "cancelled before the request was resent");
  }
  if (!refusal.ok()) return false;
  if (first.payload == QueuedRequest::Payload::kRequested) return true;

  // Resent requests are charged to the buffers, so ask for none behind a request that can wait.
  std::size_t bytes = 0;
  for (QueuedRequest& queued : open.queue) {
    bytes += sizeof queued + queued.request.body_bytes;
    if (queued.payload == QueuedRequest::Payload::kShed) {
      queued.payload = QueuedRequest::Payload::kRequested;
      tracker_.outbox().AddResendRequest(queued.pending.id);
    }
    if (bytes >= ResendQueue::kWindowBytes || !IsBuffered(queued.pending.verb)) break;
  }
  tracker_.CountBuffers();
  call_.changed().Notify();
  return true;
}

void TransactionRunner::Unstall(OpenList::iterator open) {
  if (std::exchange(open->stalled, false)) RunQueue(open);
}

void TransactionRunner::TakeResent(DecodedRequest&& request) {
  const auto queued = queued_.find(request.id);
  if (queued == queued_.end() || queued->payload != QueuedRequest::Payload::kRequested) return;
  tracker_.CheckResent(request, queued->pending, queued->request.body_bytes);
  if (!queued->request.refusal.ok()) request.refusal = queued->request.refusal;
  queued->request = std::move(request);
  queued->payload = QueuedRequest::Payload::kPresent;
  tracker_.Recharge(queued->pending, Resource::kBufferBytes, queued->request.memory_bytes());
  Unstall(queued->open);
}

}  // namespace baton::server
