#pragma once

#include <boost/intrusive/set.hpp>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/task.h"
#include "server/attendant.h"
#include "server/handlers.h"
#include "server/incoming.h"
#include "server/monitoring/transaction_tally.h"
#include "server/outbox.h"
#include "server/ticket.h"
#include "server/waitlist.h"
#include "server/worker.h"
#include "txn/transaction.h"

namespace baton::server {

// The requests and transactions of one stream. Standalone requests start at once, each
// transaction's run in order, and every one ends as a response in the outbox.
//
// A request that waits for a lock is *parked*, with those behind it in its transaction: it counts
// against the room for waiting and not against the buffers. With no room there, it is *shed* if the
// client can send it again, and fails otherwise.
//
// Threads:   its worker's.
// Invariant: whatever counts against the buffers ends without another request being read. So
//            holding the stream back for them never keeps a lock from being freed.
// Lifetime:  closed and idle when it is destroyed.
class Session {
 public:
  Session(Admission& call, Outbox::Framing framing);
  ~Session();

  // The client has made the promise of RequestBatch.can_resend.
  void AllowShedding() { may_shed_ = true; }

  // Call only after HasRoom. `arrived` is when the request's turn came.
  void Submit(Incoming&& request, Instant arrived);

  // Opens a transaction with the default options, and gives no response for that.
  void BeginSilently(std::uint64_t name);

  // The client will send no more. Each transaction rolls back when it runs out of requests.
  void Close();
  // For a call that has been stopped. Also ends all lock waits, and fails for the call's reason
  // whatever has not started or is submitted later.
  void Abort();

  // Ends idle transactions, and the waits of shed requests whose time is up.
  void Tick(Instant now);

  // Whether to read another message, and whether to go on with its requests. A client that floods
  // or never reads is held back by gRPC's flow control.
  bool MayRead();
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
  // Clients mostly count their ids up, and then adding one at the end takes constant time.
  using IdHook =
      boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  struct IdOf {
    using type = std::uint64_t;
    type operator()(const auto& request) const { return request.ticket.id; }
  };
  template <typename T>
  using ById = boost::intrusive::multiset<T, boost::intrusive::key_of_value<IdOf>,
                                          boost::intrusive::constant_time_size<false>>;

  // A standalone request that may take long.
  struct Running final : Attendant, IdHook {
    Running(Session& owner, const Ticket& accepted, const Incoming& incoming)
        : Attendant(owner.call_), session(owner), ticket(accepted), request(incoming) {}

    void Park() override;
    bool interrupted() const override { return was_interrupted; }

    Session& session;
    Ticket ticket;
    const Incoming& request;
    std::stop_source stop;
    bool was_interrupted = false;
    bool crowded_out = false;
  };

  struct Open;
  using OpenList = std::list<Open>;

  // A transaction's request.
  struct Queued : IdHook {
    enum class Contents : std::uint8_t { kHere, kShed, kAskedFor };

    Queued(const Ticket& accepted, Incoming&& incoming, OpenList::iterator owner,
           std::uint64_t number)
        : ticket(accepted), request(std::move(incoming)), open(owner), serial(number) {}

    Ticket ticket;
    Incoming request;
    OpenList::iterator open;
    std::uint64_t serial;
    Contents contents = Contents::kHere;
  };

  struct Open final : Attendant {
    Open(Session& owner, Instant now);

    void Park() override { session.ParkQueue(*this); }
    bool interrupted() const override { return queue.front().serial <= interrupted_through; }

    Session& session;
    Holding counted;
    Transaction transaction;
    TransactionTally tally;
    std::list<Queued> queue;  // The first is running, unless it is stalled.
    // Serials, up to which lock waits fail, and up to which that is for want of room.
    std::uint64_t interrupted_through = 0;
    std::uint64_t crowded_through = 0;
    std::optional<Holding> walk;  // Of buffers, while its request walks a range.
    bool parked = false;          // From its first wait until its queue is empty.
    bool stalled = false;         // Until its first request is sent again.
    bool holds_locks = false;     // As of its last request.
  };

  // session.cc

  // Sets the request's refusal if it may not run.
  Ticket Accept(Incoming& request, Instant arrived);
  void Check(Incoming& request) const;
  // Returns the time.
  Instant Answer(const Ticket& ticket, const Status& status, const wire::Answer& answer = {});
  void Charge(const Ticket& ticket, int sign);
  void Recharge(Ticket& ticket, Resource account, std::size_t weight);
  void CountBuffers();
  void Interrupt(std::uint64_t id);

  void StartStandalone(const Ticket& ticket, Incoming&& request);
  Detached AnswerAfterSync(Ticket ticket, PromptWrite write);
  Detached RunStandalone(Ticket ticket, Incoming request);

  void Enqueue(const Ticket& ticket, Incoming&& request);
  // For a transaction that cannot go on until more of the stream is read.
  void CountAsHolder(Open& open);
  Detached RunQueue(OpenList::iterator open);
  Task<Status> Run(Open& open, Queued& queued, wire::Answer& answer);
  Task<Status> RunWithRoom(Open& open, Incoming& request, std::size_t weight, wire::Answer& answer);
  void MakeInterruptible(Queued& queued);
  void EndWalk(Open& open);
  void End(OpenList::iterator open, Instant now);

  // session_waiting.cc

  // `waited` is the failure of the wait that was cut short. Returns false if it has no place.
  bool Shed(const Running& running, const Status& waited);
  void CallBack();
  void EndOverduePlaces(Instant now);

  void ParkQueue(Open& open);
  void Park(Queued& queued);
  void CrowdOut(Queued& queued);
  // For a queue whose first request is shed. Returns false if that is refused instead.
  bool AskForFirst(Open& open);
  void Unstall(OpenList::iterator open);

  void TakeResent(Incoming&& request);
  void CheckResent(Incoming& request, const Ticket& ticket, std::size_t body_bytes) const;

  Admission& call_;
  Worker& worker_;
  const std::list<Session*>::iterator listing_;
  Outbox outbox_;
  Holding buffered_;
  Holding unsent_;

  ById<Running> running_;
  ById<Queued> queued_;  // But for those that end at once.
  Waitlist waitlist_;
  OpenList transactions_;
  // A name is free again as soon as its commit or rollback has arrived.
  std::unordered_map<std::uint64_t, OpenList::iterator> by_name_;

  std::size_t unanswered_ = 0;
  std::size_t unparked_bytes_ = 0;
  std::size_t awaiting_sync_ = 0;
  std::uint64_t last_serial_ = 0;
  int walks_ = 0;
  int lock_holders_ = 0;
  Status begin_refusal_;  // The latest that left no transaction to doom.
  bool may_shed_ = false;
  bool closed_ = false;
  Status commit_status_;
};

}  // namespace baton::server
