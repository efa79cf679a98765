#include "server/admission.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "server/access/authorize.h"
#include "server/commons.h"
#include "server/worker.h"

namespace baton::server {
namespace {

constexpr std::size_t kLabelBytesMax = 256;

constexpr std::size_t kHeaderBytesMax = 64 * kKiB;
// gRPC keeps the headers for as long as the call, so each this much of them counts as another call.
constexpr std::size_t kHeaderBytesEachCall = 8 * kKiB;

constexpr std::uint64_t kHealthWatchesMax = 1024;

constexpr std::int64_t kTicksLingeringMax = std::chrono::seconds(5) / kTickPause;

// A longer queue at a lock would outlast the lock timeout. In line, that runs only at a standstill.
constexpr std::int64_t kSheddableBytesMax = 256 * kMiB;

// For each Stay. The first two are in sixteenths of the memory limit.
struct WaitingRoom {
  std::uint64_t size;
  std::uint64_t until_in_use;  // Beyond that it has 1/32 of its size, and leaves the rest to data.
  Resource resource;
};
constexpr std::array<WaitingRoom, 3> kWaitingRooms = {{{2, 12, Resource::kWaitingBytes},
                                                       {8, 14, Resource::kWaitingBytes},
                                                       {8, 15, Resource::kPlaceBytes}}};

// How long a write may take while others wait for buffers: this, and the time for its
// connection's bytes on a slow link.
constexpr std::int64_t kTicksWritingMax = std::chrono::seconds(2) / kTickPause;
constexpr std::int64_t kBytesEachTickMin = 128 * kKiB;

Status ShareUsed(std::uint64_t limit, std::string_view what) {
  return Error(Code::kOverloaded, "this connection has its share of the limit of {} {}", limit,
               what);
}

}  // namespace

Status ShuttingDown() { return Error(Code::kUnavailable, "the server is shutting down"); }

Admission::Admission(Worker& home) : worker(home), changed_(home) {}

Admission::~Admission() {
  if (is_linked()) worker.admitted.erase(worker.admitted.iterator_to(*this));
}

const ServerLimits& Admission::limits() const { return *worker.commons().limits; }

Status Admission::Admit(Kind kind, const Origin& origin) {
  if (origin.header_bytes > kHeaderBytesMax) {
    return Error(Code::kTooLarge, "headers of {} bytes exceed the limit of {}", origin.header_bytes,
                 FormatSize(kHeaderBytesMax));
  }
  if (kind == Kind::kData || kind == Kind::kAdmin) BATON_TRY(Authenticate(origin.authorization));
  if (kind == Kind::kData && worker.draining()) return ShuttingDown();
  kind_ = kind;
  deadline_ = origin.deadline;
  places_ += static_cast<std::int64_t>(origin.header_bytes / kHeaderBytesEachCall);
  label_ = origin.label.substr(0, kLabelBytesMax);
  share_ = worker.ledger().ShareOf(origin.peer);

  // Later, other threads may be reading it.
  if (share_.use_count() == 1) share_->replies.bytes_max = limits().buffer_bytes();
  if (kind == Kind::kData || kind == Kind::kHealthWatch) BATON_TRY(TakePlace());
  worker.admitted.push_back(*this);
  if (worker.draining()) Stop(ShuttingDown());
  return {};
}

Status Admission::TakePlace() {
  if (worker.commons().connections.IsSurplus(peer())) {
    return Error(Code::kOverloaded, "the server has its limit of {} connections (max-connections)",
                 limits().connections);
  }
  const bool health = kind_ != Kind::kData;
  const Resource resource = health ? Resource::kHealthWatches : Resource::kCalls;
  const std::uint64_t limit = health ? kHealthWatchesMax : limits().calls;
  if (!share_->Allows(resource, limit, places_)) {
    return ShareUsed(limit, health ? "health watches" : "calls and streams (max-calls)");
  }
  counted_.emplace(*share_, resource, places_);
  return {};
}

Status Admission::Authenticate(std::string_view authorization) {
  const Tokens& tokens = *worker.commons().tokens;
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
void Admission::CheckToken() {
  if (principal_ == nullptr) return;
  const Principal* const now = worker.commons().tokens->Find(token_);
  if (now == nullptr) {
    Stop(Error(Code::kUnauthenticated, "the token has been withdrawn"));
  } else if (*now != *principal_) {
    Stop(Error(Code::kUnavailable, "the token's rights have changed; call again"));
  }
}

void Admission::Stop(const Status& why) {
  if (stop_.stop_requested()) return;
  why_stopped_ = why;
  stop_.request_stop();
  changed_.Notify();
  worker.reply_line().Advance();
}

Status Admission::Explain(const Status& failure) const {
  if (failure.code() == Code::kAborted && !why_stopped_.ok()) return why_stopped_;
  return Redact(principal(), failure);
}

// The answer needs time for a sync and the way back. And gRPC's own clients tell the server a
// deadline up to 4% later than theirs, to save bytes.
Instant Admission::ShortOfDeadline(Instant now) const {
  using std::chrono::milliseconds;
  const Instant::duration left = std::max(deadline_ - now, Instant::duration::zero());
  const auto way_back =
      std::clamp<Instant::duration>(left / 20, milliseconds(20), milliseconds(200));
  return deadline_ - std::min(left / 20 + way_back, left / 2);
}

bool Admission::HasRoomToWait(Stay stay, std::size_t bytes) const {
  const WaitingRoom& room = kWaitingRooms.at(static_cast<std::size_t>(stay));
  const std::uint64_t sixteenth = limits().memory_bytes / 16;
  const std::uint64_t size = room.size * sixteenth;
  if (stay == Stay::kSheddable && share_->held(room.resource) > kSheddableBytesMax) return false;
  auto more = static_cast<std::int64_t>(bytes);
  // However large a request is, it can wait alone while anything is free.
  if (share_->held(room.resource) == 0) more = std::min(more, Share::kModestBytes + 1);
  return share_->Allows(room.resource, size / 32, more) ||
         (share_->Allows(room.resource, size, more) &&
          worker.commons().memory_in_use() < room.until_in_use * sixteenth);
}

Status Admission::NoRoomToWait() const {
  return Error(Code::kOverloaded,
               "this connection's requests that wait for locks have their share of the memory "
               "limit of {}; send fewer at a time",
               FormatSize(limits().memory_bytes));
}

bool Admission::HasReplyRoom(std::size_t bytes) {
  if (share_->replies.HasRoom(bytes)) return true;
  starved_ = true;
  return false;
}

Status Admission::CheckRoomForTransaction() const {
  if (share_->Allows(Resource::kTransactions, limits().transactions)) return {};
  return ShareUsed(limits().transactions, "open transactions (max-transactions)");
}

Status Admission::Grow(std::uint64_t bytes) {
  const auto more = static_cast<std::int64_t>(bytes);
  const std::uint64_t memory = limits().memory_bytes;
  // Half of all memory while there is room, and then enough to delete with.
  if (!share_->Allows(Resource::kTransactionBytes, memory / 16, more) &&
      (!share_->Allows(Resource::kTransactionBytes, memory / 2, more) ||
       worker.commons().memory_in_use() >= memory)) {
    return Error(Code::kOutOfMemory,
                 "this connection's open transactions have their share of the memory limit of "
                 "{}; use fewer or smaller ones",
                 FormatSize(memory));
  }
  share_->Add(Resource::kTransactionBytes, more);
  return {};
}

void Admission::Shrink(std::uint64_t bytes) {
  share_->Add(Resource::kTransactionBytes, -static_cast<std::int64_t>(bytes));
}

bool Admission::HasBufferRoom() {
  const auto coming = static_cast<std::int64_t>(share_->replies.awaiting_sync.load());
  if (share_->Allows(Resource::kBufferBytes, limits().buffer_bytes(), coming + 1)) return true;
  starved_ = true;
  return false;
}

Status Admission::NoBufferRoom() const {
  return Error(Code::kOverloaded,
               "this connection has its share of the limit of {} for requests in flight and unsent "
               "replies (a sixteenth of max-memory)",
               FormatSize(limits().buffer_bytes()));
}

Task<> Admission::AwaitBufferRoom() {
  while (why_stopped_.ok() && !HasBufferRoom()) co_await changed_.Wait();
}

// A call that takes no share is meant to be short, and a stranger's must not be able to stay. So
// one that is still here after a whole tick needs a share after all, and has only a few seconds.
void Admission::EndIfLingering() {
  const bool unwanted = kind_ != Kind::kData || stop_.stop_requested();
  if (kind_ != Kind::kHealthCheck && !(awaiting_message_ && unwanted)) return;
  if (++ticks_lingering_ < 2) return;
  if (!counted_ && share_->Allows(Resource::kHealthWatches, kHealthWatchesMax, places_)) {
    counted_.emplace(*share_, Resource::kHealthWatches, places_);
  }
  if (!counted_ || ticks_lingering_ > kTicksLingeringMax) Sever();
}

void Admission::Tick(std::uint64_t tick, Shortage shortage) {
  EndIfLingering();
  if (std::exchange(notify_at_tick_, false)) changed_.Notify();
  if (std::exchange(starved_, false)) {
    changed_.Notify();
    if (writing_bytes_ == 0) share_->crowded_at = tick;
  }
  if (writing_bytes_ == 0 || worker.draining()) return;
  // A call whose client does not read is let be until it is in somebody's way.
  const bool wanted = shortage.of_buffers || tick - share_->crowded_at <= 1;
  const bool in_the_way = (wanted && writing_bytes_ > Share::kModestBytes) || shortage.of_replies ||
                          stop_.stop_requested();
  const std::int64_t ticks_max =
      kTicksWritingMax + share_->held(Resource::kBufferBytes) / kBytesEachTickMin;
  if (in_the_way && ++ticks_writing_ > ticks_max) Sever();
}

}  // namespace baton::server
