#pragma once

#include <cstddef>
#include <stop_token>

#include "base/task.h"
#include "baton/status.h"
#include "server/quota/reservation.h"
#include "server/session/call_context.h"
#include "server/session/decoded_request.h"
#include "txn/common/caller.h"

namespace baton::server {

// The server's side of the engine's FlowControl, for one request or for each of a transaction's in
// turn. It holds a request back while there is no memory for its reply. It also hears from the
// engine when the request starts to wait for a lock, and then calls Park, which each kind of call
// implements.
//
// Threads:  its worker's, except that the engine calls OnWait and AwaitReplyRoom from any thread.
// Lifetime: the task that Finish gave has ended before it is destroyed.
class RequestFlowControl : public FlowControl {
 public:
  explicit RequestFlowControl(CallContext& call)
      : call_(call), reply_reservation_(call.quota(), Resource::kReplyBytes) {}
  RequestFlowControl(const RequestFlowControl&) = delete;
  RequestFlowControl& operator=(const RequestFlowControl&) = delete;

  // What to pass to the engine with the request.
  Caller MakeCaller(std::stop_token stop, Instant deadline);

  // Await this before a request runs. It waits for room if the reply may be large, and reserves
  // `reserved_bytes` of reply memory until the request ends or waits for a lock.
  Task<Status> Prepare(const DecodedRequest& request, std::size_t reserved_bytes);

  // Wraps the task that runs the request. Ends with its status, once any Park that is on its way
  // has been called and the reply memory is released.
  Task<Status> Finish(Task<Status> run);

 protected:
  ~RequestFlowControl() = default;

  // The request has begun to wait for a lock. Move its charge out of the buffers, or stop it.
  // Called at most once for each request, which may still be inside the engine or have its lock
  // already.
  virtual void Park() = 0;
  virtual bool interrupted() const { return false; }

  CallContext& call_;

 private:
  void OnWait() final;
  Task<Status> AwaitReplyRoom() final;

  Detached ParkOnWorker();
  Task<Status> AwaitRoomFor(std::size_t reply_bytes, std::size_t reserved_bytes);
  Task<Status> FinishLater(Task<Status> run);
  void ReleaseReplyMemory();

  Reservation reply_reservation_;
  // Both are set wherever the request is running, and cleared on the worker's thread.
  bool waited_ = false;
  bool park_scheduled_ = false;
};

}  // namespace baton::server
