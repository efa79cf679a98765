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
#include "server/quota.h"
#include "server/signal.h"
#include "txn/common/caller.h"

namespace baton::server {

class Worker;
struct ServerLimits;

// How a request waits for a lock. Each has room after those above it have none.
enum class Stay : std::uint8_t {
  kSheddable,  // With its contents, though its client could send those again.
  kWhole,      // With its contents.
  kPlace,      // With little more than its place.
};

// A call's standing with the server: who made it, what it may still take, and whether it must end.
//
// Threads: its worker's.
class Admission : public boost::intrusive::list_base_hook<>, private MemoryBudget {
 public:
  enum class Kind : std::uint8_t {
    kData,
    kAdmin,        // Short, and most needed under overload, so it takes no share.
    kHealthCheck,  // Likewise, and needs no token.
    kHealthWatch,  // Needs no token.
  };

  struct Origin {
    std::string peer;
    std::string_view authorization;  // The headers.
    std::string_view label;
    std::size_t header_bytes = 0;
    Instant deadline = Instant::max();
  };

  // What the server as a whole is short of.
  struct Shortage {
    bool of_buffers;
    bool of_replies;  // And a request is waiting for that.
  };

  explicit Admission(Worker& home);
  virtual ~Admission();

  // Once. All below needs it to have succeeded, but for Stop and its two.
  Status Admit(Kind kind, const Origin& origin);

  bool admitted() const { return is_linked(); }
  const Principal& principal() const { return *principal_; }
  const std::string& peer() const { return share_->peer(); }
  const std::string& label() const { return label_; }
  Share& share() const { return *share_; }
  MemoryBudget& allowance() { return *this; }

  // Asks whoever serves the call to end it, with this status. The first reason stands.
  void Stop(const Status& why);
  std::stop_token stopped() const { return stop_.get_token(); }
  const Status& why_stopped() const { return why_stopped_; }

  // A request's failure as its client may be told it. One that Stop interrupted fails for that
  // reason, which may say to try again later.
  Status Explain(const Status& failure) const;

  // When the lock waits of a request must end, so that its answer beats the call's deadline.
  Instant WaitDeadline(Instant arrived) const {
    return deadline_ == Instant::max() ? deadline_ : ShortOfDeadline(arrived);
  }

  Status CheckRoomForTransaction() const;

  bool HasRoomToWait(Stay stay, std::size_t bytes) const;
  Status NoRoomToWait() const;

  // If not, wait in the worker's ReplyLine.
  bool HasReplyRoom(std::size_t bytes);

  // Whether the connection may take on more requests and replies. If not, changed() will be
  // notified when it is worth asking again.
  bool HasBufferRoom();
  Status NoBufferRoom() const;
  Task<> AwaitBufferRoom();  // Or for Stop.
  Signal& changed() { return changed_; }
  void NotifyByNextTick() { notify_at_tick_ = true; }

  // Before each write, and with 0 after it, so that a client that has stopped reading can be found.
  void SetWriting(std::size_t bytes) {
    writing_bytes_ = bytes;
    ticks_writing_ = 0;
  }

  // Around the wait for the message of a call that has only one.
  void SetAwaitingMessage(bool awaiting) { awaiting_message_ = awaiting; }

  // For the worker.
  void Tick(std::uint64_t tick, Shortage shortage);
  void CheckToken();

  Worker& worker;

 protected:
  // Ends the call even if its client takes no more bytes.
  virtual void Sever() {}

 private:
  const ServerLimits& limits() const;
  Instant ShortOfDeadline(Instant now) const;
  Status TakePlace();
  void EndIfLingering();
  Status Authenticate(std::string_view authorization);
  Status Grow(std::uint64_t bytes) override;
  void Shrink(std::uint64_t bytes) override;

  const Principal* principal_ = nullptr;  // Null for health. Lasts, as all that is Reloadable.
  TokenHash token_{};
  std::string label_;
  Kind kind_ = Kind::kData;
  Instant deadline_ = Instant::max();
  std::int64_t places_ = 1;
  std::shared_ptr<Share> share_;
  std::optional<Holding> counted_;

  std::stop_source stop_;
  Status why_stopped_;
  Signal changed_;
  bool starved_ = false;
  bool notify_at_tick_ = false;
  bool awaiting_message_ = false;
  std::int64_t ticks_lingering_ = 0;
  std::size_t writing_bytes_ = 0;
  std::int64_t ticks_writing_ = 0;
};

Status ShuttingDown();

}  // namespace baton::server
