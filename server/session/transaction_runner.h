#pragma once

#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/clock.h"
#include "base/recycler.h"
#include "base/task.h"
#include "baton/status.h"
#include "proto/response.h"
#include "server/quota/reservation.h"
#include "server/session/call_context.h"
#include "server/session/decoded_request.h"
#include "server/session/pending_request.h"
#include "server/session/request_flow_control.h"
#include "server/session/request_index.h"
#include "server/session/request_tracker.h"
#include "server/session/transaction_reporter.h"
#include "txn/transaction.h"

namespace baton::server {

// Owns the open transactions of one stream, and runs each one's requests in the order they came.
//
// When a request waits for a lock, it is parked together with those queued behind it. A large one
// with no room to be parked is shed: it keeps its place in the queue but loses its payload. When it
// reaches the front, the transaction *stalls* until the client has resent it.
//
// Threads:  its worker's.
// Lifetime: that of its Session.
class TransactionRunner {
 public:
  TransactionRunner(CallContext& call, RequestTracker& tracker)
      : call_(call), worker_(call.worker), tracker_(tracker) {}

  // For a request that the tracker has accepted. A begin opens its transaction.
  void Enqueue(const PendingRequest& pending, DecodedRequest&& request);
  // Gives a shed request its payload back. One that was not asked for is dropped: it may have been
  // answered while it was on its way.
  void TakeResent(DecodedRequest&& request);

  // Ends the lock waits of this request and of those ahead of it in its transaction. Returns false
  // if no queued request has this id.
  bool Interrupt(std::uint64_t id);
  // Cancels the transactions that have passed the idle timeout.
  void CancelIdle(Instant now);
  // Cancels every transaction, for the reason that the call was stopped.
  void CancelAll();
  // Once the tracker is closed. Each transaction rolls back when it runs out of requests.
  void Close();

  // Whether a transaction held locks when its last request ended.
  bool has_lock_holder() const { return !lock_holders_.empty(); }

  template <typename Visit>
  void ForEach(Visit visit) {
    for (OpenTransaction& open : transactions_) visit(open.transaction);
  }

 private:
  struct OpenTransaction;
  using OpenList = std::list<OpenTransaction, RecyclingAllocator<OpenTransaction>>;
  using HolderHook =
      boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  struct QueuedRequest : RequestIndexHook {
    enum class Payload : std::uint8_t { kPresent, kShed, kRequested };

    QueuedRequest(const PendingRequest& accepted, DecodedRequest&& decoded,
                  OpenList::iterator owner, std::uint64_t number)
        : pending(accepted), request(std::move(decoded)), open(owner), serial(number) {}

    PendingRequest pending;
    DecodedRequest request;
    OpenList::iterator open;
    std::uint64_t serial;  // Counts up in order of arrival, which a client's ids need not.
    Payload payload = Payload::kPresent;
  };

  struct OpenTransaction final : RequestFlowControl, HolderHook {
    OpenTransaction(TransactionRunner& owner, Instant now);

    void Park() override { runner.ParkQueue(*this); }
    bool interrupted() const override { return queue.front().serial <= interrupted_through; }
    bool holds_locks() const { return is_linked(); }  // As of the end of its last request.

    TransactionRunner& runner;
    Reservation counted;  // Against max-transactions.
    Transaction transaction;
    TransactionReporter reporter;
    // The first is running, unless the transaction is stalled.
    std::list<QueuedRequest, RecyclingAllocator<QueuedRequest>> queue;
    // Requests up to this serial fail instead of waiting for a lock.
    std::uint64_t interrupted_through = 0;
    // Those up to this serial are told that the cause was a lack of room to wait.
    std::uint64_t rejected_through = 0;
    std::optional<Reservation> scan_reservation;  // Of buffers, while a request scans a range.
    bool parked = false;                          // From its first wait until its queue is empty.
    bool stalled = false;                         // Until its first request is resent.
  };

  // Running.

  Detached RunQueue(OpenList::iterator open);
  Task<Status> Run(OpenTransaction& open, QueuedRequest& queued, wire::Answer& answer);
  Task<Status> RunWithRoom(OpenTransaction& open, DecodedRequest& request, std::size_t bytes,
                           wire::Answer& answer);
  void UpdateLockHolders(OpenTransaction& open);
  void MakeInterruptible(QueuedRequest& queued);
  void EndScan(OpenTransaction& open);
  void End(OpenList::iterator open, Instant now);

  // Parking and shedding.

  void ParkQueue(OpenTransaction& open);
  void Park(QueuedRequest& queued);
  void RejectForLackOfRoom(QueuedRequest& queued);
  // For a queue whose first request is shed. Returns false if that is refused instead.
  bool RequestResendOfFirst(OpenTransaction& open);
  void Unstall(OpenList::iterator open);

  CallContext& call_;
  Worker& worker_;
  RequestTracker& tracker_;

  RequestIndex<QueuedRequest> queued_;  // Requests that end at once are never added.
  OpenList transactions_;
  // By the client's number for each, which is free again once its commit or rollback has arrived.
  std::unordered_map<std::uint64_t, OpenList::iterator, std::hash<std::uint64_t>, std::equal_to<>,
                     RecyclingAllocator<std::pair<const std::uint64_t, OpenList::iterator>>>
      by_number_;
  // Only these can pass the idle timeout. Each tick visits them, and not the thousands that may be
  // queued behind them, which would stop the worker for milliseconds.
  boost::intrusive::list<OpenTransaction, boost::intrusive::constant_time_size<false>>
      lock_holders_;

  std::uint64_t last_serial_ = 0;
  int scans_ = 0;
  Status begin_refusal_;  // Of the latest begin that was refused before it had a transaction.
};

}  // namespace baton::server
