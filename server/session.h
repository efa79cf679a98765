#pragma once

#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/task.h"
#include "server/handlers.h"
#include "server/incoming.h"
#include "server/monitoring/transaction_tally.h"
#include "server/outbox.h"
#include "server/worker.h"
#include "txn/transaction.h"

namespace baton::server {

// The requests and transactions of one stream. Standalone requests start at once, each
// transaction's run in order, and every one ends as a response in the outbox.
//
// Threads:  its worker's.
// Lifetime: closed and idle when it is destroyed.
class Session {
 public:
  Session(Admission& call, Outbox::Framing framing);
  ~Session();

  // Call only after HasRoom. `arrived` is when the request's turn came.
  void Submit(Incoming&& request, Instant arrived);

  // Opens a transaction with the default options, and gives no response for that.
  void BeginSilently(std::uint64_t name);

  // The client will send no more. Each transaction rolls back when it runs out of requests.
  void Close();
  // For a call that has been stopped. Also ends all lock waits, and fails for the call's reason
  // whatever has not started or is submitted later.
  void Abort();

  // Whether to go on with the requests. A client that floods or never reads is held back by gRPC's
  // flow control.
  bool HasRoom();
  bool idle() const { return unanswered_ == 0; }
  // Whether all that is unanswered is one write, which lacks nothing but its sync.
  bool awaits_one_sync() const { return unanswered_ == 1 && awaiting_sync_ == 1; }
  // How the latest commit ended.
  const Status& commit_status() const { return commit_status_; }

  bool has_message() const { return !outbox_.empty(); }
  std::string TakeMessage();

  // Notified when any of the above may have changed.
  Signal& changed() { return call_.changed(); }

  const Admission& call() const { return call_; }
  std::uint64_t buffer_bytes() const { return buffered_.amount(); }

  template <typename Visit>
  void ForEachTransaction(Visit visit) {
    for (Open& open : transactions_) visit(open.transaction);
  }

 private:
  // What is kept of a request from when it is accepted until it is answered.
  struct Ticket : wire::Envelope {
    Instant arrived;
    Instant deadline = Instant::max();
    std::size_t weight = 0;
    bool silent = false;
  };

  struct Queued {
    Queued(const Ticket& accepted, Incoming&& incoming)
        : ticket(accepted), request(std::move(incoming)) {}

    Ticket ticket;
    Incoming request;
    bool interrupted = false;
  };

  struct Open {
    Open(Admission& call, Instant now);

    Holding counted;
    Transaction transaction;
    TransactionTally tally;
    std::list<Queued> queue;  // The first is running.
  };
  using OpenList = std::list<Open>;

  // A standalone request that may take long.
  struct Stoppable : boost::intrusive::list_base_hook<> {
    std::uint64_t id = 0;
    std::stop_source source;
  };

  // Sets the request's refusal if it may not run.
  Ticket Accept(Incoming& request, Instant arrived);
  // Returns the time.
  Instant Answer(const Ticket& ticket, const Status& status, const wire::Answer& answer = {});
  void CountBuffers();
  void Interrupt(std::uint64_t id);

  void StartStandalone(const Ticket& ticket, Incoming&& request);
  void AnswerGet(const Ticket& ticket, Result<std::optional<Entry>>&& found);
  Detached AnswerGetLater(Ticket ticket, Task<Result<std::optional<Entry>>> get);
  Detached AnswerAfterSync(Ticket ticket, PromptWrite write);
  Detached RunStandalone(Ticket ticket, Incoming request);

  void Enqueue(const Ticket& ticket, Incoming&& request);
  Detached RunQueue(OpenList::iterator open);
  Task<Status> Run(Transaction& transaction, Queued& queued, wire::Answer& answer);
  Task<Status> RunWalk(Transaction& transaction, Incoming& request, std::size_t weight,
                       wire::Answer& answer);
  OpenList::iterator End(OpenList::iterator open, Instant now);

  Admission& call_;
  Worker& worker_;
  const std::list<Session*>::iterator listing_;
  Outbox outbox_;
  Holding buffered_;

  OpenList transactions_;
  // A name is free again as soon as its commit or rollback has arrived.
  std::unordered_map<std::uint64_t, OpenList::iterator> by_name_;
  boost::intrusive::list<Stoppable> stoppable_;

  std::size_t unanswered_ = 0;
  std::size_t unanswered_bytes_ = 0;
  std::size_t awaiting_sync_ = 0;
  int walks_ = 0;         // Transactions' requests that are walking a range, and take no locks.
  Status begin_refusal_;  // The latest that left no transaction to doom.
  bool closed_ = false;
  Status commit_status_;
};

}  // namespace baton::server
