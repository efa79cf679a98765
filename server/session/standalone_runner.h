#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "base/clock.h"
#include "base/task.h"
#include "baton/status.h"
#include "server/session/call_context.h"
#include "server/session/decoded_request.h"
#include "server/session/handlers.h"
#include "server/session/pending_request.h"
#include "server/session/request_flow_control.h"
#include "server/session/request_index.h"
#include "server/session/request_tracker.h"
#include "server/session/sync_queue.h"

namespace baton::server {

// Runs the requests of one stream that belong to no transaction. Each starts at once, so they may
// end in any order.
//
// One that has to wait for a lock is parked. If there is no room for that, its wait is cancelled
// and it is shed into the ResendQueue, or fails if its client cannot resend it.
//
// Threads:  its worker's.
// Lifetime: that of its Session.
class StandaloneRunner {
 public:
  StandaloneRunner(CallContext& call, RequestTracker& tracker)
      : call_(call), worker_(call.worker), tracker_(tracker) {}

  // Call before the first request of each message.
  void NoteMessage() { ticket_.reset(); }
  // For a request that the tracker has accepted.
  void Start(const PendingRequest& pending, DecodedRequest&& request);
  // Starts a shed request again. Returns false, and leaves `request` alone, if its id is not one
  // that the ResendQueue has asked for.
  bool TakeResent(DecodedRequest& request);

  // Ends a running request's wait. Returns false if none has this id.
  bool Interrupt(std::uint64_t id);
  void InterruptAll();
  // Fails the shed request with this id, if there is one that has not come back.
  void CancelShed(std::uint64_t id);
  // Fails the shed requests whose time is up by `now`.
  void FailOverdue(Instant now);

  // The writes that lack nothing but their sync.
  std::size_t awaiting_sync() const { return unsynced_.size(); }

 private:
  // A request that may take long, and so must be possible to stop.
  struct Running final : RequestFlowControl, RequestIndexHook {
    Running(StandaloneRunner& owner, const PendingRequest& accepted, const DecodedRequest& decoded)
        : RequestFlowControl(owner.call_), runner(owner), pending(accepted), request(decoded) {}

    void Park() override;
    bool interrupted() const override { return was_interrupted; }

    StandaloneRunner& runner;
    PendingRequest pending;
    const DecodedRequest& request;
    std::stop_source stop;
    bool was_interrupted = false;
    bool lacks_room = false;  // It was stopped because it could not be parked.
  };

  // Returns false if the request needs more than the fast path.
  bool TryAnswerGet(const PendingRequest& pending, const DecodedRequest& request);
  Detached GetOnceConfirmed(PendingRequest pending, DecodedRequest request);
  Detached Run(PendingRequest pending, DecodedRequest request);
  // `waited` is the failure of the cancelled wait, which names the key. Returns false if the
  // request cannot be shed.
  bool Shed(const Running& running, const Status& waited);

  CallContext& call_;
  Worker& worker_;
  RequestTracker& tracker_;
  RequestIndex<Running> running_;
  SyncQueue unsynced_{worker_, tracker_};
  // In a cluster, the gets of one message wait for the same round, and so are answered together.
  std::optional<Leadership::Ticket> ticket_;
};

}  // namespace baton::server
