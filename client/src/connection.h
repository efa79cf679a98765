#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "baton/call.h"
#include "client/src/channel.h"
#include "client/src/loop.h"
#include "client/src/messages.h"
#include "client/src/router.h"
#include "client/src/slot_table.h"
#include "client/src/timer.h"

namespace baton::client {

// Batches requests onto an Exchange stream, matches its responses to them, and opens a new stream
// when a request finds the last one lost.
//
// One write is in flight at a time, and the next carries whatever gathered meanwhile. An I/O thread
// holds its requests until it has run all the callbacks of the event at hand. So batches grow with
// the load, a lone request leaves at once, and there is no timer to tune.
//
// A copy of each request is kept until it is answered. A server that has no memory for a request to
// wait in may drop it, and ask for it to be sent again.
//
// The copies also outlive their stream, in a cluster or if they have a timeout: those that are safe
// to repeat go on the next, to the node that the router picks. A stream to a cluster carries
// nothing until its node has answered a ping. So only a node that was serving can leave a write in
// doubt.
//
// Requests have no timers of their own. One alarm is set for the earliest deadline, and when it
// rings it scans the unanswered requests. So a healthy connection pays for one scan each timeout
// period.
//
// Threads:  any method, from any thread. No callback runs inside one.
// Locks:    a transaction's mutex, then `mutex_`, which is never held across a callback or a write,
//           and then the router's.
// Lifetime: until its loop has stopped.
class Connection final : private Channel::Listener {
 public:
  // Sees each response before the caller's Reply does, and may change it. Transactions use this.
  class Interceptor {
   public:
    virtual void OnResponse(const Reply& reply, wire::Response& response) = 0;
    // Before OnResponse, for a request that is given up. Returns the failure to report.
    virtual Status OnTimeout(std::uint64_t id, const Status& failure) = 0;
    // Whether all that it has sent is still unanswered, and wanted. It must take no lock.
    virtual bool MayStartOver() const = 0;

   protected:
    ~Interceptor() = default;
  };

  struct Delivery {
    Reply reply;  // A request that nobody awaits may stay behind until another leaves.
    std::shared_ptr<Interceptor> interceptor;
    bool commits = false;  // Whether it may have written if it was sent and never answered.
  };

  // The stream that a request was put on, and its id there.
  struct SentRequest {
    std::uint64_t stream = 0;
    std::uint64_t id = 0;
  };

  static constexpr std::uint64_t kAnyStream = 0;

  // What a transaction adds to its requests.
  struct Context {
    std::uint64_t transaction = 0;
    std::uint64_t stream = kAnyStream;
    Deadline latest = kNoDeadline;  // Caps the call's timeout.
  };

  Connection(Router& router, Destination destination, Loop& loop)
      : router_(router), destination_(destination), loop_(loop) {}

  // The connection of the response that this thread is delivering, once for each response.
  // Null unless it is for the leader.
  static Connection* TakeJustAnswered();

  // Takes `delivery`, unless it fails: the request is refused or too large, or the stream is gone.
  Result<SentRequest> TrySend(Request request, Delivery& delivery, const CallOptions& call,
                              const Context& context);
  // A standalone request. Every failure goes to `reply`.
  void Send(Request request, Reply&& reply, const CallOptions& call = {});
  // The same as a unary call. For a get, put, delete, add or one-shot.
  void SendUnary(Request request, Reply reply);
  // Fails `reply` without asking the server.
  void Refuse(Reply reply, Status failure);

  // For a request that nobody awaited at first: sends it, and gives it the call's timeout.
  void Await(std::uint64_t id, const CallOptions& call, Deadline latest);
  // Ends the lock wait of a request, unless it has been answered.
  void Interrupt(std::uint64_t id);

  // The present channel, which may yet fail to connect. Null once closed.
  std::shared_ptr<Channel> AnyChannel();
  bool is_serving();  // Whether that channel's node takes its requests.
  Status WhyAway();   // How the last stream has ended, unless another is serving by now.

  bool HasLost(const Context& transaction);

  // Fails what is in flight, and all that comes later.
  void Close();

  std::uint64_t NameTransaction() { return ++transactions_; }
  std::chrono::milliseconds TimeoutOf(const CallOptions& call) const {
    return call.timeout.count() != 0 ? call.timeout : router_.given().timeout;
  }
  std::stop_token closing() const { return closing_.get_token(); }
  const Router& router() const { return router_; }
  const std::string& address() const { return router_.given().address; }
  Loop& loop() { return loop_; }

 private:
  using StopCallback = std::optional<std::stop_callback<std::function<void()>>>;

  struct Pending {
    Delivery delivery;
    std::uint64_t batch = 0;  // It has been sent once `batches_sent_` is this.
    Deadline deadline = kNoDeadline;
    std::shared_ptr<StopCallback> on_stop;  // Its destructor may wait for Interrupt: drop unlocked.
    std::unique_ptr<std::string> long_body;
    Deadline give_up_at = kNoDeadline;  // On finding a node for it, once a stream has failed it.
    Deadline wait_until = kNoWait;      // For a server that is away, even if nobody awaits it.
    Deadline repeatable_until = kNoDeadline;   // Once it is in doubt.
    std::optional<Deadline> callers_deadline;  // While `deadline` is an earlier one of our own.
    Resending resend = Resending::kUnlessInDoubt;
    bool in_doubt = false;  // It may have committed on an earlier stream.
    bool interrupted = false;
  };

  // What may come after a stream has ended.
  struct Outlook {
    bool HasTimeFor(const Pending& pending) const {
      return (has_other_nodes && now < pending.give_up_at) ||
             (may_come_back && now < pending.wait_until && !pending.interrupted);
    }

    Deadline now;
    bool has_other_nodes;
    bool may_come_back;
  };

  // What it takes to resend a request. The next request in the same slot reuses its memory, so a
  // long body goes in Pending::long_body instead.
  struct RequestCopy {
    wire::Envelope envelope;
    std::string body;
  };

  // A stream is kConnecting, then kIdle and kWriting by turns. A kBroken one takes no writes. While
  // kPausing there is none, and a timer will open the next.
  enum class State : std::uint8_t { kAbsent, kPausing, kConnecting, kIdle, kWriting, kBroken };

  // Short of the deadline, so that the server's LOCK_TIMEOUT, which leaves no doubt, can come
  // first.
  static std::chrono::milliseconds LockWaitLimit(std::chrono::milliseconds wanted,
                                                 Deadline deadline);

  void OnWritable(bool ok) override;
  Next OnResponses(std::string_view batch) override;
  void OnClosed(Status cause, bool refused) override;

  void OnAlarm();
  void Resend(std::uint64_t id);

  // Gives `use` a channel that has reached the server, perhaps inside this call. If there is none,
  // the failure comes on an I/O thread, and it is certain that nothing was sent.
  void WithChannel(Callback<std::shared_ptr<Channel>> use);

  // These need `mutex_`. Those that take the lock may release it.
  bool IsLost(const Context& transaction) const;
  Status WhyLost(std::uint64_t stream) const;
  void Connect();
  void WakeBy(Deadline deadline);
  void WithdrawOverdue(std::string& batch);
  std::string& BatchWithRoom(std::size_t body_bytes);
  std::uint64_t Enqueue(wire::Envelope envelope, std::string&& body, Pending&& pending);
  RequestCopy& CopyOf(std::uint64_t id) { return copies_[SlotTable<Pending>::IndexOf(id)]; }
  void AppendCopy(std::uint64_t id, int field);
  void EnqueueInterrupt(std::uint64_t id);
  void WriteSoon(std::unique_lock<std::mutex>& lock);
  void WriteNow(std::unique_lock<std::mutex>& lock);

  // So do these, which are in connection_failover.cc.
  void SendProbe(std::unique_lock<std::mutex>& lock);
  void NoteServing();
  // For a failure, which it may change. If true, the request stays unanswered.
  bool KeepsForNextLeader(wire::Response& response);
  void EndStream(std::unique_lock<std::mutex>& lock);
  void MarkUnanswered(Deadline now);
  void FindMovableTransactions(std::span<const std::uint64_t> ids, const Outlook& outlook);
  bool MayRequeue(std::uint64_t id, const Outlook& outlook);
  std::vector<std::pair<std::uint64_t, Pending>> RequeueOrTake(const Outlook& outlook);
  void ConnectAt(Deadline when, Deadline now);

  void Dispatch(const Delivery& delivery, wire::Response& response);

  Router& router_;
  const Destination destination_;
  Loop& loop_;
  std::atomic<std::uint64_t> transactions_ = 0;
  std::stop_source closing_;

  std::mutex mutex_;
  State state_ = State::kAbsent;
  std::shared_ptr<Channel> channel_;
  Target target_;                          // Of `channel_`.
  std::optional<Deadline> serving_since_;  // Requests stay in the outbox until it is set.
  std::set<std::uint64_t> moved_;          // The transactions that came here from the last stream.

  std::uint64_t stream_ = 1;  // Numbers the present stream, or else the next.
  Status close_cause_;        // From OnClosed, until its requests have been failed.
  bool close_refused_ = false;
  Status last_cause_;  // Likewise, of the stream before `stream_`.
  bool last_refused_ = false;
  bool write_deferred_ = false;
  bool closed_ = false;
  std::deque<std::string> outbox_;  // Each is a RequestBatch.
  std::uint64_t batches_sent_ = 0;
  SlotTable<Pending> pending_;
  std::vector<RequestCopy> copies_;  // Indexed by slot in `pending_`.
  Deadline wake_at_ = kNoDeadline;   // An alarm is set unless there is none.
  std::stop_source ring_now_{std::nostopstate};
};

}  // namespace baton::client
