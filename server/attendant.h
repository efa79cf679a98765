#pragma once

#include <cstddef>
#include <stop_token>

#include "base/task.h"
#include "baton/status.h"
#include "server/admission.h"
#include "server/incoming.h"
#include "txn/common/caller.h"

namespace baton::server {

// Stands by a request while it runs, or by each of a transaction's in turn. It learns from the
// engine when the request starts to wait for a lock, and holds it back while its reply has no room.
//
// Threads:  its worker's, but for the engine's two calls.
// Lifetime: settled when it is destroyed.
class Attendant : public FlowControl {
 public:
  explicit Attendant(Admission& call)
      : call_(call), gathering_(call.share(), Resource::kReplyBytes) {}
  Attendant(const Attendant&) = delete;
  Attendant& operator=(const Attendant&) = delete;

  Caller CallerWith(std::stop_token stop, Instant deadline);

  // Before a request runs. Waits for room if its reply may be large, and counts `gathering_bytes`
  // until the request ends or waits for a lock.
  Task<Status> Prepare(const Incoming& request, std::size_t gathering_bytes);

  // After a request has run.
  Task<Status> Settle(Task<Status> run);

 protected:
  ~Attendant() = default;

  // The request has begun to wait, and so must leave the buffers or be stopped. Once for each
  // request. It may be inside the engine, or have gone on already.
  virtual void Park() = 0;
  virtual bool interrupted() const { return false; }

  Admission& call_;

 private:
  void OnWait() final;
  Task<Status> AwaitReplyRoom() final;

  Detached Notice();
  Task<Status> AwaitRoomFor(std::size_t reply_bytes, std::size_t gathering_bytes);
  Task<Status> SettleLater(Task<Status> run);
  void EndGathering();

  Holding gathering_;
  // Both are set wherever the request is running, and cleared on the worker's thread.
  bool waited_ = false;
  bool notice_under_way_ = false;
};

}  // namespace baton::server
