#include "txn/common/leadership.h"

#include "base/atomics.h"
#include "base/not_leader.h"

namespace baton {
namespace {

// A predecessor whose clock was further ahead than this had it wrong. To wait for that time would
// give all commits one stamp until then.
constexpr UnixMillis kStampLeadMaxMs = 60'000;

}  // namespace

Status Leadership::Check(Tenure tenure) const {
  return tenure != 0 && tenure == tenure_.load() ? Status() : NotLeader();
}

// The round is taken before the tenure is looked at, and End does the reverse. So either End covers
// this round, or we see that it has been called.
Leadership::Ticket Leadership::TakeTicket(Tenure tenure) const {
  const std::uint64_t round = started_.load() + 1;
  return Check(tenure).ok() ? Ticket{tenure, round} : Ticket();
}

WaitList::Waiter Leadership::Until(Ticket ticket, Executor& executor) const {
  stats_.CountCall(WaitKind::kQuorum);
  if (wanted_.load() < ticket.round) {
    RaiseTo(wanted_, ticket.round);
    // Otherwise the round under way has yet to end, and whoever ends it looks for the next.
    if (confirmed_.load() + 1 == ticket.round) round_wanted_();
  }
  return waiters_.Until(ticket.round, executor, WaitKind::kQuorum);
}

Task<Status> Leadership::Confirm(Ticket ticket, Executor& executor) const {
  co_await Until(ticket, executor);
  co_return Check(ticket.tenure);
}

void Leadership::JoinCluster() {
  in_cluster_ = true;
  tenure_.store(0);
}

void Leadership::Begin() {
  const UnixMillis reached = std::max(checkpoint_time_, newest_stamp());
  time_floor_.store(std::min(reached, clock_.SettledTime() + kStampLeadMaxMs));
  tenure_.store(++last_tenure_);
}

void Leadership::End() {
  tenure_.store(0);
  // A ticket that is taken between these two has seen the line above.
  confirmed_.store(++started_);
  waiters_.Wake();
}

bool Leadership::StartRound() {
  const std::uint64_t started = started_.load();
  if (confirmed_.load() < started || wanted_.load() <= started) return false;
  started_.store(started + 1);
  return true;
}

void Leadership::EndRound() {
  confirmed_.store(started_.load());
  waiters_.Wake();
}

}  // namespace baton
