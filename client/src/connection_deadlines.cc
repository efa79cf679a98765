// Giving up on the requests that a server does not answer in time.

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "client/src/connection.h"

namespace baton::client {

void Connection::WakeBy(Deadline deadline) {
  if (deadline >= wake_at_ || closed_) return;
  // An alarm that is set too late rings at once, and is then set right.
  if (std::exchange(wake_at_, deadline) != kNoDeadline) return void(ring_now_.request_stop());
  ring_now_ = {};
  RunAt(loop_, deadline, ring_now_.get_token(), [this] { OnAlarm(); });
}

void Connection::OnAlarm() {
  std::unique_lock lock(mutex_);
  const Deadline now = Deadline::clock::now();
  // Kept even if its request has been answered, or each short call beside a long one would ring.
  Deadline next = wake_at_ > now ? wake_at_ : kNoDeadline;
  std::vector<std::pair<Deadline, std::uint64_t>> due;
  pending_.ForEach([&](std::uint64_t id, const Pending& pending) {
    if (pending.deadline <= now) return void(due.emplace_back(pending.deadline, id));
    next = std::min(next, pending.deadline);
  });
  wake_at_ = kNoDeadline;
  WakeBy(next);

  std::ranges::sort(due);
  std::vector<std::pair<std::uint64_t, Pending>> overdue;
  std::set<std::uint64_t> unsent_batches;
  for (const auto& [deadline, id] : due) {
    const Pending& pending = overdue.emplace_back(id, *pending_.Take(id)).second;
    if (pending.batch > batches_sent_) unsent_batches.insert(pending.batch);
  }
  for (const std::uint64_t batch : unsent_batches) {
    WithdrawOverdue(outbox_[batch - batches_sent_ - 1]);
  }
  const std::uint64_t batches_sent = batches_sent_;
  const bool is_reconnecting = !serving_since_ && !last_cause_.ok();
  const std::string last_cause = last_cause_.message();
  lock.unlock();

  for (const auto& [id, pending] : overdue) {
    const Delivery& delivery = pending.delivery;
    const bool has_lost_a_stream = is_reconnecting || pending.give_up_at != kNoDeadline;
    const std::string silence = fmt::format("no answer came from {} in time{}", address(),
                                            has_lost_a_stream ? ": " + last_cause : "");
    Status failure = pending.in_doubt || (delivery.commits && pending.batch <= batches_sent)
                         ? Status(Code::kOutcomeUnknown, "the commit was sent and " + silence)
                         : Status(Code::kUnavailable, silence);
    if (delivery.interceptor) failure = delivery.interceptor->OnTimeout(id, failure);
    wire::Response response{id, failure};
    Dispatch(delivery, response);
  }
}

// For the unsent requests that have been given up. Their callers will hear that nothing was
// written, so nothing may be. The other requests of a transaction stay as they are: they write
// nothing by themselves, and the server needs its `begin`.
void Connection::WithdrawOverdue(std::string& batch) {
  std::string rest;
  BATON_CHECK(wire::ForEachField(batch, [&](const wire::Field& request) {
    if (!request.has_bytes()) {
      return wire::FieldWriter(rest).Number(request.field(), request.number);
    }
    // Its first copy has been sent, so its caller has been promised nothing.
    if (request.field() == v1::RequestBatch::kResentFieldNumber) {
      return wire::FieldWriter(rest).PresentBytes(request.field(), request.bytes);
    }
    wire::Envelope envelope;
    wire::Submessage body;
    BATON_CHECK(wire::DecodeEnvelope(request.bytes, envelope, body));
    const bool given_up = !pending_.Contains(envelope.id);
    if (given_up && envelope.transaction == 0) return;
    const bool rolls_back = given_up && envelope.commits();
    if (rolls_back) envelope.verb = v1::Request::kRollback;
    wire::AppendToBatch(rest, envelope, rolls_back ? std::string_view() : body.bytes());
  }));
  batch = std::move(rest);
}

}  // namespace baton::client
