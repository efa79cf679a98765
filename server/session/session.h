#pragma once

#include <cstdint>
#include <list>
#include <string>

#include "base/clock.h"
#include "baton/status.h"
#include "server/session/async_condition.h"
#include "server/session/call_context.h"
#include "server/session/decoded_request.h"
#include "server/session/outbox.h"
#include "server/session/request_tracker.h"
#include "server/session/standalone_runner.h"
#include "server/session/transaction_runner.h"

namespace baton::server {

// The requests and transactions of one Exchange or Transact stream: decoded requests go in, and
// encoded responses come out. A request goes to the TransactionRunner if it names a transaction,
// and otherwise to the StandaloneRunner. The RequestTracker accounts for both kinds.
//
// A request is at first charged to its connection's *buffers*, and the stream is not read while
// those are full. Requests that wait for a lock must not fill them, or the commit that frees the
// lock might never be read. So a request that starts to wait is:
//
//  1. *parked*: charged to a separate limit for waiting requests; or, if that has no room,
//  2. *shed*: its payload is dropped, and the client is later asked to send it again; or, if the
//     client cannot do that,
//  3. failed with OVERLOADED.
//
// Threads:   its worker's.
// Lifetime:  closed and idle when it is destroyed. Its call outlives it.
// Invariant: whatever is charged to the buffers ends without another request being read.
class Session {
 public:
  Session(CallContext& call, Outbox::Framing framing);
  ~Session();

  // The client has set RequestBatch.can_resend, and so will resend a request when asked.
  void AllowShedding() { tracker_.AllowShedding(); }

  // Call for each message that arrives, before its requests are submitted.
  void NoteMessage() { standalone_.NoteMessage(); }
  // Call only after HasRoom. The request's latency is measured from `arrived`.
  void Submit(DecodedRequest&& request, Instant arrived);

  // Opens a transaction with the default options, and gives no response for that.
  void BeginSilently(std::uint64_t number);

  // The client will send no more. Each transaction rolls back when it runs out of requests.
  void Close();
  // Close, for a call that has been stopped. It also ends all lock waits. Requests that have not
  // started, or are submitted later, fail with the reason that the call was stopped.
  void Abort();

  // Cancels idle transactions, and fails the shed requests whose time is up.
  void Tick(Instant now);

  // Whether to read another message, and whether to submit the next request of one that has been
  // read. While the stream is not read, gRPC's flow control holds the client back.
  bool MayRead();
  bool HasRoom() { return tracker_.HasRoom(); }
  bool idle() const { return tracker_.unanswered() == 0; }
  // Whether all that is unanswered is one write, which lacks nothing but its sync.
  bool awaits_one_sync() const {
    return tracker_.unanswered() == 1 && standalone_.awaiting_sync() == 1;
  }
  // How the latest commit ended.
  const Status& final_status() const { return tracker_.final_status(); }

  // The next message to write to the client.
  bool has_message() const { return tracker_.has_message(); }
  std::string TakeMessage() { return tracker_.TakeMessage(); }

  // Notified when any of the above may have changed.
  AsyncCondition& changed() { return call_.changed(); }

  const CallContext& call() const { return call_; }
  std::uint64_t buffer_bytes() const { return tracker_.buffer_bytes(); }

  template <typename Visit>
  void ForEachTransaction(Visit visit) {
    transactions_.ForEach(visit);
  }

 private:
  void Interrupt(std::uint64_t id);

  CallContext& call_;
  const std::list<Session*>::iterator listing_;  // In its worker's list of sessions.
  RequestTracker tracker_;
  StandaloneRunner standalone_{call_, tracker_};
  TransactionRunner transactions_{call_, tracker_};
};

}  // namespace baton::server
