#include "server/admission.h"

#include <strings.h>

#include <utility>

#include "base/error.h"
#include "server/access/authorize.h"
#include "server/commons.h"
#include "server/worker.h"

namespace baton::server {
namespace {

constexpr std::size_t kLabelBytesMax = 256;

constexpr std::uint64_t kHealthWatchesMax = 1024;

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
  if (kind != Kind::kHealthWatch) BATON_TRY(Authenticate(origin.authorization));
  if (kind == Kind::kData && worker.draining()) return ShuttingDown();
  label_ = origin.label.substr(0, kLabelBytesMax);
  share_ = worker.ledger().ShareOf(origin.peer);

  // Later, other threads may be reading it.
  if (share_.use_count() == 1) {
    share_->replies.bytes_max = std::max(limits().buffer_bytes(), 16 * kMiB);
  }
  if (kind != Kind::kAdmin) BATON_TRY(TakePlace(kind));
  worker.admitted.push_back(*this);
  if (worker.draining()) Stop(ShuttingDown());
  return {};
}

Status Admission::TakePlace(Kind kind) {
  if (worker.commons().connections.IsSurplus(peer())) {
    return Error(Code::kOverloaded, "the server has its limit of {} connections (max-connections)",
                 limits().connections);
  }
  const bool health = kind == Kind::kHealthWatch;
  const Resource resource = health ? Resource::kHealthWatches : Resource::kCalls;
  const std::uint64_t limit = health ? kHealthWatchesMax : limits().calls;
  if (!share_->Allows(resource, limit)) {
    return ShareUsed(limit, health ? "health watches" : "calls and streams (max-calls)");
  }
  counted_.emplace(*share_, resource, 1);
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
}

Status Admission::Explain(const Status& failure) const {
  if (failure.code() == Code::kAborted && !why_stopped_.ok()) return why_stopped_;
  return Redact(principal(), failure);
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

void Admission::Tick(std::uint64_t tick, bool short_of_buffers) {
  if (std::exchange(notify_at_tick_, false)) changed_.Notify();
  if (std::exchange(starved_, false)) {
    changed_.Notify();
    if (writing_bytes_ == 0) share_->crowded_at = tick;
  }
  if (writing_bytes_ == 0 || worker.draining()) return;
  // A call whose client does not read is let be until it is in somebody's way.
  const bool wanted = short_of_buffers || tick - share_->crowded_at <= 1;
  const bool in_the_way =
      (wanted && writing_bytes_ > Share::kModestBytes) || stop_.stop_requested();
  const std::int64_t ticks_max =
      kTicksWritingMax + share_->held(Resource::kBufferBytes) / kBytesEachTickMin;
  if (in_the_way && ++ticks_writing_ > ticks_max) Sever();
}

}  // namespace baton::server
