// What a session does with the requests that wait for locks: parking them, shedding those that
// have no room, and taking these back.

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "server/session.h"
#include "txn/database.h"

namespace baton::server {
namespace {

// Shedding a transaction's request with less than this would not free much.
constexpr std::size_t kWorthSheddingBytes = kKiB;
// In one look for those to call back. The next look goes on from there.
constexpr int kLinesPassedMax = 8;

// In a transaction, these never wait for a lock.
bool IsBuffered(wire::Verb verb) {
  return verb == v1::Request::kPut || verb == v1::Request::kDelete || verb == v1::Request::kAdd ||
         verb == v1::Request::kExpire;
}

// Assigning would keep the strings' memory.
void DropContents(Incoming& request) {
  const wire::Arguments dropped = std::exchange(request.arguments, {});
  std::string().swap(request.bulky_apply);
  request.kept_bytes = 0;
}

}  // namespace

void Session::Running::Park() {
  const std::size_t weight = request.waiting_weight();
  // One that was called back had its room set aside, by what it weighed the first time.
  if (ticket.parked() && weight <= ticket.weight) return;
  if (call_.HasRoomToWait(session.may_shed_ ? Stay::kSheddable : Stay::kWhole, weight)) {
    return session.Recharge(ticket, Resource::kWaitingBytes, weight);
  }
  crowded_out = true;
  stop.request_stop();
}

bool Session::Shed(const Running& running, const Status& waited) {
  const Ticket& ticket = running.ticket;
  const std::vector<std::string>& keys = waited.details().keys;
  const std::string_view key = keys.empty() ? std::string_view() : keys.front();
  const std::size_t weight = Waitlist::WeightOfPlace(key);
  if (!may_shed_ || waitlist_.Find(ticket.id) != nullptr ||
      !call_.HasRoomToWait(Stay::kPlace, weight)) {
    return false;
  }
  Database& database = worker_.database();
  Waitlist::Place& place =
      waitlist_.Add(ticket, key, running.request.body_bytes, running.request.waiting_weight(),
                    database.clock().Now(), database.engine().limits().lock_timeout);
  Recharge(place.ticket, Resource::kPlaceBytes, weight);
  CallBack();
  return true;
}

void Session::CallBack() {
  for (int misses = 0; may_shed_ && misses < kLinesPassedMax;) {
    Waitlist::Place* const place = waitlist_.Next();
    if (place == nullptr) return;
    if (!call_.HasRoomToWait(Stay::kWhole, place->waiting_weight)) {
      waitlist_.PassOver();  // A smaller one for another key may still fit.
      ++misses;
      continue;
    }
    waitlist_.MarkCalled(*place);
    outbox_.AskFor(place->ticket.id);
    Recharge(place->ticket, Resource::kWaitingBytes, place->ticket.weight + place->waiting_weight);
  }
}

void Session::EndOverduePlaces(Instant now) {
  while (const Waitlist::Place* const place = waitlist_.Overdue(now)) {
    const Ticket ticket = place->ticket;
    const std::string_view key = Waitlist::KeyOf(*place);
    if (closed_) {
      Answer(ticket, Error(Code::kAborted, "the stream was closed before the request was resent"));
    } else if (key.empty()) {
      Answer(ticket, Error(Code::kLockTimeout, "timed out in line for its idempotency id"));
    } else {
      Answer(ticket, {Code::kLockTimeout,
                      fmt::format("timed out in line for {}", QuoteBriefly(key)),
                      {.keys = {std::string(key)}}});
    }
  }
}

void Session::ParkQueue(Open& open) {
  EndWalk(open);
  Queued& first = open.queue.front();
  if (!first.ticket.parked()) {
    // The limit on transactions bounds the small ones. The engine has the contents of any other.
    const std::size_t weight = first.request.waiting_weight();
    if (first.request.kept_bytes < kWorthSheddingBytes ||
        call_.HasRoomToWait(Stay::kPlace, weight)) {
      Recharge(first.ticket, Resource::kPlaceBytes, weight);
    } else {
      CrowdOut(first);
    }
  }
  if (std::exchange(open.parked, true)) return;
  for (auto next = std::next(open.queue.begin()); next != open.queue.end(); ++next) Park(*next);
}

void Session::Park(Queued& queued) {
  Incoming& request = queued.request;
  Ticket& ticket = queued.ticket;
  if (ticket.ends_transaction()) return Recharge(ticket, Resource::kPlaceBytes, sizeof queued);

  const bool large = request.kept_bytes >= kWorthSheddingBytes;
  const std::size_t weight = sizeof queued + request.kept_bytes;
  if (large && call_.HasRoomToWait(may_shed_ ? Stay::kSheddable : Stay::kWhole, weight)) {
    Recharge(ticket, Resource::kWaitingBytes, weight);
  } else if (!large && call_.HasRoomToWait(Stay::kPlace, weight)) {
    Recharge(ticket, Resource::kPlaceBytes, weight);
  } else if (large && may_shed_ && call_.HasRoomToWait(Stay::kPlace, sizeof queued)) {
    DropContents(request);
    queued.contents = Queued::Contents::kShed;
    Recharge(ticket, Resource::kPlaceBytes, sizeof queued);
  } else {
    DropContents(request);
    if (request.refusal.ok()) request.refusal = call_.NoRoomToWait();
    CrowdOut(queued);
  }
}

// It stays in the buffers, and its answer must come in order. So nothing ahead of it may wait.
void Session::CrowdOut(Queued& queued) {
  Open& open = *queued.open;
  open.crowded_through = std::max(open.crowded_through, queued.serial);
  open.interrupted_through = std::max(open.interrupted_through, queued.serial);
  open.transaction.Interrupt();
}

bool Session::AskForFirst(Open& open) {
  Queued& first = open.queue.front();
  Status& refusal = first.request.refusal;
  const bool futile = open.transaction.doomed() && first.ticket.verb != v1::Request::kRollbackTo;
  if (refusal.ok() && (futile || closed_ || open.interrupted())) {
    refusal = Error(Code::kAborted, "cancelled before the request was resent");
  }
  if (!refusal.ok()) return false;
  if (first.contents == Queued::Contents::kAskedFor) return true;

  // They come back into the buffers, so none of them may stand behind a request that can wait.
  std::size_t bytes = 0;
  for (Queued& queued : open.queue) {
    bytes += sizeof queued + queued.request.body_bytes;
    if (queued.contents == Queued::Contents::kShed) {
      queued.contents = Queued::Contents::kAskedFor;
      outbox_.AskFor(queued.ticket.id);
    }
    if (bytes >= Waitlist::kWindowBytes || !IsBuffered(queued.ticket.verb)) break;
  }
  CountBuffers();
  changed().Notify();
  return true;
}

void Session::Unstall(OpenList::iterator open) {
  if (std::exchange(open->stalled, false)) RunQueue(open);
}

// One that is not awaited is dropped: it may have been answered while it was on its way.
void Session::TakeResent(Incoming&& request) {
  Waitlist::Place* const place = waitlist_.Find(request.id);
  if (place != nullptr && place->state == Waitlist::Place::State::kCalled) {
    waitlist_.MarkBack(*place);
    const Ticket ticket = place->ticket;
    CheckResent(request, ticket, place->body_bytes);
    return StartStandalone(ticket, std::move(request));
  }

  const auto queued = queued_.find(request.id);
  if (queued == queued_.end() || queued->contents != Queued::Contents::kAskedFor) return;
  CheckResent(request, queued->ticket, queued->request.body_bytes);
  if (!queued->request.refusal.ok()) request.refusal = queued->request.refusal;
  queued->request = std::move(request);
  queued->contents = Queued::Contents::kHere;
  Recharge(queued->ticket, Resource::kBufferBytes, queued->request.weight());
  Unstall(queued->open);
}

// It is checked afresh, so what it holds matters only for the room that it was given.
void Session::CheckResent(Incoming& request, const Ticket& ticket, std::size_t body_bytes) const {
  if (request.verb != ticket.verb || request.transaction != ticket.transaction ||
      request.body_bytes != body_bytes) {
    request.refusal =
        Error(Code::kInvalidArgument, "request {} was resent with other contents", ticket.id);
  }
  Check(request);
}

}  // namespace baton::server
