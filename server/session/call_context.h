#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/task.h"
#include "baton/status.h"
#include "server/access/tokens.h"
#include "server/monitoring/slow_log.h"
#include "server/quota/connection_quota.h"
#include "server/quota/reservation.h"
#include "server/session/async_condition.h"
#include "txn/common/caller.h"
#include "txn/common/leadership.h"

namespace baton::server {

class Worker;
struct ServerLimits;

// How much of a request is kept while it waits for a lock. As memory runs short, the first mode
// runs out of room first and the last one last.
enum class ParkMode : std::uint8_t {
  kSheddable,    // All of it, though its client could resend it.
  kWithPayload,  // All of it, because it cannot be resent now.
  kPlaceholder,  // Little more than its place in the queue.
};

// Where a client of a cluster wants its call to run. baton.proto explains the header.
enum class Route : std::uint8_t { kAny, kLeader, kHere };

// What the server knows of one call, apart from gRPC: who made it, how much of its connection's
// quota it may still take, and whether it must end. It is also the memory budget of the call's
// transactions.
//
// Threads:  its worker's.
// Lifetime: from before the call arrives until all its requests have ended. The worker outlives it.
class CallContext : public boost::intrusive::list_base_hook<>,
                    private MemoryBudget,
                    private LeaseRights {
 public:
  enum class Kind : std::uint8_t {
    kData,
    kAdmin,        // Short, and most needed under overload, so no quota counts it.
    kHealthCheck,  // Likewise, and needs no token.
    kHealthWatch,  // Needs no token.
  };

  struct Origin {
    std::string peer;
    std::string_view authorization;  // This and the next two are values of headers.
    std::string_view label;
    std::string_view route;
    std::size_t header_bytes = 0;
    Instant deadline = Instant::max();
  };

  // Which limits the server as a whole has nearly used up.
  struct MemoryPressure {
    bool buffers;
    bool replies;  // Set only if a request is also waiting for reply memory.
  };

  explicit CallContext(Worker& executor);
  virtual ~CallContext();

  // Authenticates the call and counts it against its connection's quota. Call it once. Only
  // admitted, Stop, stopped and why_stopped may be used unless it has succeeded.
  Status Admit(Kind kind, const Origin& origin);

  bool admitted() const { return is_linked(); }
  const Principal& principal() const {
    return principal_ != nullptr ? *principal_ : Principal::Nobody();
  }
  const std::string& peer() const { return quota_->peer(); }
  const std::string& label() const { return label_; }
  Route route() const { return route_; }
  // What the history says has made its changes.
  const std::string& writer() const { return principal().name.empty() ? label_ : principal().name; }
  ConnectionQuota& quota() const { return *quota_; }
  MemoryBudget& memory_budget() { return *this; }
  const LeaseRights& lease_rights() const { return *this; }

  // Asks whoever serves the call to end it, with this status. Only the first reason counts.
  void Stop(const Status& why);
  std::stop_token stopped() const { return stop_.get_token(); }
  const Status& why_stopped() const { return why_stopped_; }

  // In a cluster. The first has the call stopped when that tenure ends, and the second once the
  // node has known no leader for a while.
  void BindToLead(Leadership::Tenure tenure) { tenure_ = tenure; }
  void BindToQuorum() { needs_quorum_ = true; }
  bool is_bound_to_lead() const { return tenure_ != 0; }

  // A request's failure without the keys that the client may not read. If Stop interrupted the
  // request, this gives Stop's reason instead, which may say to try again later.
  Status ErrorForClient(const Status& failure) const;

  // When the lock waits of a request must end, so that its answer beats the call's deadline.
  Instant WaitDeadline(Instant arrived) const {
    return deadline_ == Instant::max() ? deadline_ : DeadlineLessMargin(arrived);
  }

  Status CheckRoomForTransaction() const;

  // Whether a request of `bytes` may be parked while it waits for a lock, and the error if not.
  bool HasRoomToWait(ParkMode mode, std::size_t bytes) const;
  Status NoRoomToWait() const;

  // Whether a reply of `bytes` may be built now. If not, wait in the worker's ReplyMemoryQueue.
  bool HasReplyRoom(std::size_t bytes);

  // Whether the connection may take on more requests and replies. If not, changed() will be
  // notified when it is worth asking again.
  bool HasBufferRoom();
  Status NoBufferRoom() const;
  Task<> AwaitBufferRoom();  // Also ends when the call is stopped.
  AsyncCondition& changed() { return changed_; }
  void NotifyByNextTick() { notify_at_tick_ = true; }

  // Before each write, and with 0 after it, so that a client that has stopped reading can be found.
  void SetWriting(std::size_t bytes) {
    writing_bytes_ = bytes;
    ticks_writing_ = 0;
  }

  // Set while the call waits for its request, so that a client that never sends one can be cut off.
  void SetAwaitingMessage(bool awaiting) { awaiting_message_ = awaiting; }

  // Reports a slow request or transaction of this call to the worker's SlowLog.
  void LogSlow(const SlowLog::Entry& entry, Instant now) const;

  // The worker calls these: every kTickInterval, when the tokens have been reloaded, and when the
  // cluster has changed.
  void Tick(std::uint64_t tick, MemoryPressure pressure);
  void CheckToken();
  void FollowLead(Leadership::Tenure tenure);

  Worker& worker;

 protected:
  // Ends the call even if its client takes no more bytes.
  virtual void ForceCancel() {}

 private:
  const ServerLimits& limits() const;
  Instant DeadlineLessMargin(Instant now) const;
  Status ReserveCallSlots();
  void EndIfLingering();
  Status Authenticate(std::string_view authorization);
  Status Grow(std::uint64_t bytes) override;
  void Shrink(std::uint64_t bytes) override;
  bool MayUse(std::string_view owner, const LeaseKeys& keys) const override;  // Any thread.

  const Principal* principal_ = nullptr;  // Null for health calls. Reloads do not free it.
  TokenHash token_{};
  std::string label_;
  Kind kind_ = Kind::kData;
  Route route_ = Route::kAny;
  Leadership::Tenure tenure_ = 0;
  bool needs_quorum_ = false;
  Instant deadline_ = Instant::max();
  std::int64_t call_slots_ = 1;  // How many calls it counts as. Large headers add more.
  std::shared_ptr<ConnectionQuota> quota_;
  std::optional<Reservation> counted_;

  std::stop_source stop_;
  Status why_stopped_;
  AsyncCondition changed_;
  bool starved_ = false;  // It has found no room since the last tick.
  bool notify_at_tick_ = false;
  bool awaiting_message_ = false;
  std::int64_t ticks_lingering_ = 0;
  std::size_t writing_bytes_ = 0;
  std::int64_t ticks_writing_ = 0;
};

}  // namespace baton::server
