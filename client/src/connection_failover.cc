// The end of a stream: what fails, and what goes on the next, to this server or another node.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "baton/v1/admin.pb.h"
#include "client/src/connection.h"
#include "client/src/credentials.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

// A stream that has served for this long ends one search for a node, and its own end starts
// another. Without that, a request that breaks each stream would go round for ever.
constexpr std::chrono::seconds kServedTimeMin{1};

// In the form of IsNotLeader, which tells the retry loop that another try may go to another node.
Status WorthAnotherNode(const Status& cause) {
  return {Code::kUnavailable, cause.message(), {.leader = cause.details().leader.value_or("")}};
}

Status Unanswered(const Status& cause) {
  return Error(Code::kOutcomeUnknown, "the commit was sent and no answer came: {}",
               cause.message());
}

// Whether a repeat that fails so has found its id unused. A request that is refused before that may
// have been taken the first time, by a member with other limits.
bool SettlesDoubt(Code code) {
  return code == Code::kConditionFailed || code == Code::kNotANumber || code == Code::kOutOfRange ||
         code == Code::kTooManyIds;
}

}  // namespace

// Its id is that of no request, so its response goes nowhere.
void Connection::SendProbe(std::unique_lock<std::mutex>& lock) {
  std::string batch;
  wire::FieldWriter(batch).Number(v1::RequestBatch::kCanResendFieldNumber, 1);
  wire::AppendToBatch(batch, {.verb = v1::Request::kPing}, {});
  state_ = State::kWriting;
  const std::shared_ptr<Channel> channel = channel_;
  lock.unlock();
  channel->Write(batch);
}

void Connection::NoteServing() {
  serving_since_ = Deadline::clock::now();
  if (target_.in_cluster) router_.NoteAnswer(target_);
  if (destination_ == Destination::kFirstAddress || !router_.TakeTurnToAskForMembers()) return;
  channel_->Call("/baton.v1.Admin/Cluster", {}, Code::kUnavailable, kSearchTimeMax,
                 [&router = router_](const Result<std::string_view>& bytes) {
                   v1::ClusterResponse response;
                   if (!bytes.ok() || !wire::Parse(*bytes, response).ok()) return;
                   std::vector<std::string> addresses;
                   for (const v1::Member& one : response.members()) {
                     addresses.push_back(one.address());
                   }
                   router.NoteMembers(addresses);
                 });
}

bool Connection::KeepsForNextLeader(wire::Response& response) {
  Pending* const pending = pending_.Find(response.id);
  if (pending == nullptr || pending->resend != Resending::kAlways) return false;
  if (response.failure.code() == Code::kOutcomeUnknown && router_.in_cluster()) {
    // The node has lost the lead, and is about to end the stream. The deadline is in case it is
    // not.
    pending->in_doubt = true;
    pending->callers_deadline = pending->deadline;
    pending->deadline = std::min(pending->deadline, DeadlineAfter(kSearchTimeMax));
    WakeBy(pending->deadline);
    return true;
  }
  if (pending->in_doubt && !SettlesDoubt(response.failure.code())) {
    response.failure = Unanswered(response.failure);
  }
  return false;
}

void Connection::EndStream(std::unique_lock<std::mutex>& lock) {
  // Its hold keeps the loops running for whatever the callbacks below start.
  const std::shared_ptr<Channel> channel = std::move(channel_);
  const Status cause = std::exchange(close_cause_, {});
  const Deadline now = Deadline::clock::now();
  const std::optional<Deadline> retry_at =
      closing_.stop_requested() ? std::nullopt : router_.NoteEnd(destination_, target_, cause, now);
  state_ = State::kAbsent;
  ++stream_;
  last_cause_ = retry_at ? WorthAnotherNode(cause) : cause;
  last_refused_ = close_refused_;
  outbox_.clear();
  moved_.clear();

  MarkUnanswered(now);
  const bool may_come_back = !closing_.stop_requested() && MayComeBack(cause);
  const auto orphans = RequeueOrTake({now, retry_at.has_value(), may_come_back});
  if (pending_.size() != 0) ConnectAt(retry_at.value_or(now + kReconnectPause), now);
  const Status failure = last_cause_;
  lock.unlock();

  for (const auto& [id, orphan] : orphans) {
    wire::Response response{id, failure};
    if (retry_at && std::max(orphan.give_up_at, orphan.wait_until) <= now) {
      response.failure = Error(Code::kUnavailable, "no node of {} has taken the request in {}: {}",
                               address(), FormatDuration(kSearchTimeMax), cause.message());
    }
    if (orphan.in_doubt) response.failure = Unanswered(response.failure);
    Dispatch(orphan.delivery, response);
  }
}

void Connection::MarkUnanswered(Deadline now) {
  const bool has_served = serving_since_ && now - *serving_since_ >= kServedTimeMin;
  serving_since_.reset();
  for (const std::uint64_t id : pending_.Ids()) {
    Pending& pending = *pending_.Find(id);
    pending.in_doubt |=
        !close_refused_ && pending.delivery.commits && pending.batch <= batches_sent_;
    if (has_served || pending.give_up_at == kNoDeadline) pending.give_up_at = now + kSearchTimeMax;
  }
}

// A transaction moves whole or not at all, and while any of its requests has time. Its `begin` is
// the oldest of them.
void Connection::FindMovableTransactions(std::span<const std::uint64_t> ids,
                                         const Outlook& outlook) {
  std::set<std::uint64_t> whole;
  for (const std::uint64_t id : ids) {
    const Pending& pending = *pending_.Find(id);
    const wire::Envelope& envelope = CopyOf(id).envelope;
    if (envelope.verb == v1::Request::kBegin && pending.delivery.interceptor->MayStartOver()) {
      whole.insert(envelope.transaction);
    }
    const bool has_time = outlook.HasTimeFor(pending);
    if (pending.in_doubt || (pending.interrupted && !has_time)) {
      whole.erase(envelope.transaction);
      moved_.erase(envelope.transaction);
    }
    if (has_time && whole.contains(envelope.transaction)) moved_.insert(envelope.transaction);
  }
}

bool Connection::MayRequeue(std::uint64_t id, const Outlook& outlook) {
  const Pending& pending = *pending_.Find(id);
  const wire::Envelope& envelope = CopyOf(id).envelope;
  if (envelope.transaction != 0) return moved_.contains(envelope.transaction);
  if (envelope.verb == v1::Request::kInterrupt || !outlook.HasTimeFor(pending)) return false;
  if (pending.resend == Resending::kIfAlone) return !outlook.has_other_nodes;
  return !pending.in_doubt ||
         (pending.resend == Resending::kAlways && outlook.now < pending.repeatable_until);
}

// Requests keep their ids, by which their callers and transactions know them.
std::vector<std::pair<std::uint64_t, Connection::Pending>> Connection::RequeueOrTake(
    const Outlook& outlook) {
  const std::vector<std::uint64_t> ids = pending_.Ids();
  FindMovableTransactions(ids, outlook);
  std::vector<std::pair<std::uint64_t, Pending>> taken;
  for (const std::uint64_t id : ids) {
    if (!MayRequeue(id, outlook)) {
      taken.emplace_back(id, *pending_.Take(id));
      continue;
    }
    Pending& pending = *pending_.Find(id);
    if (pending.callers_deadline) {
      pending.deadline = *std::exchange(pending.callers_deadline, std::nullopt);
    }
    if (pending.in_doubt) pending.deadline = std::min(pending.deadline, pending.repeatable_until);
    WakeBy(pending.deadline);
    // Nobody awaits a `begin`, but its waits for locks must end in time too.
    const Deadline due = pending.wait_until <= outlook.now
                             ? pending.deadline
                             : std::min(pending.deadline, pending.wait_until);
    wire::Envelope& envelope = CopyOf(id).envelope;
    envelope.timeout_ms =
        LockWaitLimit(std::chrono::milliseconds(envelope.timeout_ms), due).count();
    AppendCopy(id, v1::RequestBatch::kRequestsFieldNumber);
    pending.batch = batches_sent_ + outbox_.size();
    if (pending.interrupted) EnqueueInterrupt(id);
  }
  return taken;
}

void Connection::ConnectAt(Deadline when, Deadline now) {
  if (when <= now) return Connect();
  state_ = State::kPausing;
  RunAt(loop_, when, closing(), [this, stream = stream_] {
    const std::scoped_lock lock(mutex_);
    if (state_ == State::kPausing && stream_ == stream) Connect();
  });
}

}  // namespace baton::client
