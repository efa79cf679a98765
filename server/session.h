#pragma once

#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>

#include "base/task.h"
#include "baton/v1/baton.pb.h"
#include "server/decoding.h"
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
  void Submit(Incoming incoming, Instant arrived);

  // Opens a transaction with the default options, and gives no response for that.
  void BeginSilently(std::uint64_t name);

  // The client will send no more. Each transaction rolls back when it runs out of requests.
  void Close();
  // Also ends all lock waits, and fails with `why` whatever has not started or is submitted later.
  void Abort(const Status& why);

  // Whether to go on with the requests. A client that floods or never reads is held back by gRPC's
  // flow control.
  bool HasRoom();
  bool idle() const { return unanswered_ == 0; }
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
  // A request that has been accepted and not answered.
  struct Pending : Incoming {
    Instant arrived;
    Instant deadline = Instant::max();
    bool interrupted = false;
    bool silent = false;
  };

  struct Open {
    Open(Admission& call, Instant now);

    Holding counted;
    Transaction transaction;
    std::list<Pending> queue;  // The first is running.
    Instant began;             // Or last had to wait for work.
    bool committed = false;
    std::string key;  // One that it wrote or locked, noted only if it is slow.
  };
  using OpenList = std::list<Open>;

  // A standalone request that may take long.
  struct Stoppable : boost::intrusive::list_base_hook<> {
    std::uint64_t id = 0;
    std::stop_source source{std::nostopstate};
  };

  Pending Accept(Incoming incoming, Instant arrived);
  void Route(Pending pending);
  void Answer(const Pending& pending, const Status& status, v1::Response& response);
  void AnswerNow(const Pending& pending, const Status& status);
  void CountBuffers();
  void Interrupt(std::uint64_t id);
  Detached RunStandalone(Pending pending);
  Detached RunQueue(OpenList::iterator open);
  Task<Status> Run(Transaction& transaction, v1::Request& request, v1::Response& response);
  Task<Status> RunWalk(Transaction& transaction, v1::Request& request, std::size_t weight,
                       v1::Response& response);
  void NoteKeyIfSlow(Open& open, Instant now) const;
  OpenList::iterator End(OpenList::iterator open);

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
  int walks_ = 0;         // Transactions' requests that are walking a range, and take no locks.
  Status begin_refusal_;  // The latest that left no transaction to doom.
  bool closed_ = false;
  Status aborted_;
  Status commit_status_;
};

}  // namespace baton::server
