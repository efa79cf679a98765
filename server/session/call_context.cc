#include "server/session/call_context.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/not_leader.h"
#include "base/quote.h"
#include "server/access/authorize.h"
#include "server/session/server_state.h"
#include "server/session/worker.h"

namespace baton::server {
namespace {

constexpr std::size_t kLabelBytesMax = 256;

constexpr std::size_t kHeaderBytesMax = 64 * kKiB;
// gRPC keeps the headers for as long as the call, so each this much of them counts as another call.
constexpr std::size_t kHeaderBytesEachCall = 8 * kKiB;

constexpr std::uint64_t kHealthWatchesMax = 1024;

constexpr std::int64_t kTicksLingeringMax = std::chrono::seconds(5) / kTickInterval;

// A longer queue at a lock would outlast the lock timeout. In the ResendQueue, that timeout runs
// only while the queue does not move.
constexpr std::int64_t kSheddableBytesMax = 256 * kMiB;

// The memory for parked requests, for each ParkMode. Both numbers are sixteenths of max-memory.
// With 16 GiB, {2, 12} allows 2 GiB while the server uses less than 12 GiB. Past that it allows
// 1/32 as much, 64 MiB, and leaves the rest to data.
struct ParkingLimit {
  std::uint64_t size;
  std::uint64_t until_in_use;
  Resource resource;
};
constexpr std::array<ParkingLimit, 3> kParkingLimits = {{{2, 12, Resource::kWaitingBytes},
                                                         {8, 14, Resource::kWaitingBytes},
                                                         {8, 15, Resource::kPlaceholderBytes}}};

// How long a write may take while others wait for buffers: this, and the time for its
// connection's bytes on a slow link.
constexpr std::int64_t kTicksWritingMax = std::chrono::seconds(2) / kTickInterval;
constexpr std::int64_t kBytesEachTickMin = 128 * kKiB;

Status QuotaExhausted(std::uint64_t limit, std::string_view what) {
  return Error(Code::kOverloaded, "this connection has its share of the limit of {} {}", limit,
               what);
}

Result<Route> ParseRoute(std::string_view header) {
  if (header.empty()) return Route::kAny;
  if (header == "leader") return Route::kLeader;
  if (header == "here") return Route::kHere;
  return Error(Code::kInvalidArgument, "the header baton-route is `leader` or `here`, and not {}",
               QuoteBriefly(header));
}

}  // namespace

CallContext::CallContext(Worker& executor) : worker(executor), changed_(executor) {}

CallContext::~CallContext() {
  if (is_linked()) worker.admitted.erase(worker.admitted.iterator_to(*this));
}

const ServerLimits& CallContext::limits() const { return *worker.server_state().limits; }

Status CallContext::Admit(Kind kind, const Origin& origin) {
  if (origin.header_bytes > kHeaderBytesMax) {
    return Error(Code::kTooLarge, "headers of {} bytes exceed the limit of {}", origin.header_bytes,
                 FormatSize(kHeaderBytesMax));
  }
  if (kind == Kind::kData || kind == Kind::kAdmin) BATON_TRY(Authenticate(origin.authorization));
  if (kind == Kind::kData && worker.draining()) return worker.ShuttingDown();
  const Result<Route> route = ParseRoute(origin.route);
  BATON_TRY(route);
  route_ = *route;
  kind_ = kind;
  deadline_ = origin.deadline;
  call_slots_ += static_cast<std::int64_t>(origin.header_bytes / kHeaderBytesEachCall);
  label_ = origin.label.substr(0, kLabelBytesMax);
  quota_ = worker.quota_pool().QuotaOf(origin.peer);

  // Only the connection's first call sets this. Later, other threads may be reading it.
  if (quota_.use_count() == 1) quota_->replies.bytes_max = limits().buffer_bytes();
  if (kind == Kind::kData || kind == Kind::kHealthWatch) BATON_TRY(ReserveCallSlots());
  worker.admitted.push_back(*this);
  if (worker.draining()) Stop(worker.ShuttingDown());
  return {};
}

Status CallContext::ReserveCallSlots() {
  if (worker.server_state().connections.IsSurplus(peer())) {
    return Error(Code::kOverloaded, "the server has its limit of {} connections (max-connections)",
                 limits().connections);
  }
  const bool health = kind_ != Kind::kData;
  const Resource resource = health ? Resource::kHealthWatches : Resource::kCalls;
  const std::uint64_t limit = health ? kHealthWatchesMax : limits().calls;
  if (!quota_->Allows(resource, limit, call_slots_)) {
    return QuotaExhausted(limit, health ? "health watches" : "calls and streams (max-calls)");
  }
  counted_.emplace(*quota_, resource, call_slots_);
  return {};
}

Status CallContext::Authenticate(std::string_view authorization) {
  const Tokens& tokens = *worker.server_state().tokens;
  if (tokens.required()) {
    constexpr std::string_view kScheme = "Bearer ";
    if (authorization.size() <= kScheme.size() ||
        strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) != 0) {
      return Error(Code::kUnauthenticated, "this server needs a token, and the call has none");
    }
    token_ = HashOf(authorization.substr(kScheme.size()));
  }
  principal_ = tokens.Find(token_);
  if (principal_ != nullptr) return {};
  return Error(Code::kUnauthenticated, "the token is not one that this server knows");
}

// A call has been checked against the rights that it began with, so it cannot go on with others.
void CallContext::CheckToken() {
  if (principal_ == nullptr) return;
  const Principal* const now = worker.server_state().tokens->Find(token_);
  if (now == nullptr) {
    Stop(Error(Code::kUnauthenticated, "the token has been withdrawn"));
  } else if (*now != *principal_) {
    Stop(Error(Code::kUnavailable, "the token's rights have changed; call again"));
  }
}

void CallContext::FollowLead(Leadership::Tenure tenure) {
  if (is_bound_to_lead() && tenure != tenure_) Stop(worker.NotLeader());
  changed_.Notify();
}

void CallContext::Stop(const Status& why) {
  if (stop_.stop_requested()) return;
  why_stopped_ = why;
  stop_.request_stop();
  changed_.Notify();
  worker.reply_queue().WakeWaiters();
}

Status CallContext::ErrorForClient(const Status& failure) const {
  if (failure.code() == Code::kAborted && !why_stopped_.ok()) return why_stopped_;
  if (IsNotLeader(failure) && failure.details().leader->empty() && worker.CheckOpen().ok() &&
      !worker.draining()) {
    return worker.NotLeader();
  }
  return Redact(principal(), failure);
}

void CallContext::LogSlow(const SlowLog::Entry& entry, Instant now) const {
  worker.slow_log().Report({peer(), principal().name, label_}, entry, now);
}

// The answer needs time for a sync and the way back. And gRPC's own clients tell the server a
// deadline up to 4% later than theirs, to save bytes.
Instant CallContext::DeadlineLessMargin(Instant now) const {
  using std::chrono::milliseconds;
  const Instant::duration left = std::max(deadline_ - now, Instant::duration::zero());
  const auto way_back =
      std::clamp<Instant::duration>(left / 20, milliseconds(20), milliseconds(200));
  return deadline_ - std::min(left / 20 + way_back, left / 2);
}

bool CallContext::HasRoomToWait(ParkMode mode, std::size_t bytes) const {
  const ParkingLimit& room = kParkingLimits.at(static_cast<std::size_t>(mode));
  const std::uint64_t sixteenth = limits().memory_bytes / 16;
  const std::uint64_t size = room.size * sixteenth;
  if (mode == ParkMode::kSheddable && quota_->held(room.resource) > kSheddableBytesMax) {
    return false;
  }
  auto more = static_cast<std::int64_t>(bytes);
  // However large a request is, it can wait alone while anything is free.
  if (quota_->held(room.resource) == 0) {
    more = std::min(more, ConnectionQuota::kGuaranteedBytes + 1);
  }
  return quota_->Allows(room.resource, size / 32, more) ||
         (quota_->Allows(room.resource, size, more) &&
          worker.server_state().memory_in_use() < room.until_in_use * sixteenth);
}

Status CallContext::NoRoomToWait() const {
  return Error(Code::kOverloaded,
               "this connection's requests that wait for locks have their share of the memory "
               "limit of {}; send fewer at a time",
               FormatSize(limits().memory_bytes));
}

bool CallContext::HasReplyRoom(std::size_t bytes) {
  if (quota_->replies.HasRoom(bytes)) return true;
  starved_ = true;
  return false;
}

Status CallContext::CheckRoomForTransaction() const {
  if (quota_->Allows(Resource::kTransactions, limits().transactions)) return {};
  return QuotaExhausted(limits().transactions, "open transactions (max-transactions)");
}

Status CallContext::Grow(std::uint64_t bytes) {
  const auto more = static_cast<std::int64_t>(bytes);
  const std::uint64_t memory = limits().memory_bytes;
  // Half of all memory while there is room, and then enough to delete with.
  if (!quota_->Allows(Resource::kTransactionBytes, memory / 16, more) &&
      (!quota_->Allows(Resource::kTransactionBytes, memory / 2, more) ||
       worker.server_state().memory_in_use() >= memory)) {
    return Error(Code::kOutOfMemory,
                 "this connection's open transactions have their share of the memory limit of "
                 "{}; use fewer or smaller ones",
                 FormatSize(memory));
  }
  quota_->Add(Resource::kTransactionBytes, more);
  return {};
}

void CallContext::Shrink(std::uint64_t bytes) {
  quota_->Add(Resource::kTransactionBytes, -static_cast<std::int64_t>(bytes));
}

bool CallContext::MayUse(std::string_view owner, const LeaseKeys& keys) const {
  return MayUseLease(principal(), owner, keys);
}

bool CallContext::HasBufferRoom() {
  const auto coming = static_cast<std::int64_t>(quota_->replies.awaiting_sync.load());
  if (quota_->Allows(Resource::kBufferBytes, limits().buffer_bytes(), coming + 1)) return true;
  starved_ = true;
  return false;
}

Status CallContext::NoBufferRoom() const {
  return Error(Code::kOverloaded,
               "this connection has its share of the limit of {} for requests in flight and unsent "
               "replies (a sixteenth of max-memory)",
               FormatSize(limits().buffer_bytes()));
}

Task<> CallContext::AwaitBufferRoom() {
  while (why_stopped_.ok() && !HasBufferRoom()) co_await changed_.Wait();
}

// A call that no quota counts is meant to be short, and a client without a token must not be able
// to keep one open. So one that is still here after a whole tick is counted after all, and has only
// a few seconds left.
void CallContext::EndIfLingering() {
  const bool unwanted = kind_ != Kind::kData || stop_.stop_requested();
  if (kind_ != Kind::kHealthCheck && !(awaiting_message_ && unwanted)) return;
  if (++ticks_lingering_ < 2) return;
  if (!counted_ && quota_->Allows(Resource::kHealthWatches, kHealthWatchesMax, call_slots_)) {
    counted_.emplace(*quota_, Resource::kHealthWatches, call_slots_);
  }
  if (!counted_ || ticks_lingering_ > kTicksLingeringMax) ForceCancel();
}

void CallContext::Tick(std::uint64_t tick, MemoryPressure pressure) {
  EndIfLingering();
  if (needs_quorum_ && worker.cluster()->leaderless_for() >= kLeaderlessTimeMax) Stop(NotLeader());
  if (std::exchange(notify_at_tick_, false)) changed_.Notify();
  if (std::exchange(starved_, false)) {
    changed_.Notify();
    if (writing_bytes_ == 0) quota_->starved_at_tick = tick;
  }
  if (writing_bytes_ == 0 || worker.draining()) return;
  // A call whose client does not read is cancelled only once others need its memory.
  const bool wanted = pressure.buffers || tick - quota_->starved_at_tick <= 1;
  const bool in_the_way = (wanted && writing_bytes_ > ConnectionQuota::kGuaranteedBytes) ||
                          pressure.replies || stop_.stop_requested();
  const std::int64_t ticks_max =
      kTicksWritingMax + quota_->held(Resource::kBufferBytes) / kBytesEachTickMin;
  if (in_the_way && ++ticks_writing_ > ticks_max) ForceCancel();
}

}  // namespace baton::server
