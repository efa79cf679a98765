#include "replication/read_index.h"

namespace baton::replication {

std::uint64_t ReadIndex::Request() {
  wanted_ = started_ + 1;  // The round under way began before this read.
  Advance();
  return wanted_;
}

void ReadIndex::OnReply(MemberId from, const ConfirmReply& reply) {
  if (reply.round <= confirmed_ || reply.round != started_) return;
  if (!consensus_.log().membership().IsVoter(from)) return;
  answered_[from] = reply.round;
  Advance();
}

void ReadIndex::Retry() {
  if (confirmed_ < started_) Ask([this](MemberId id) { return !HasAnswered(id, started_); });
  Advance();
}

bool ReadIndex::HasAnswered(MemberId id, std::uint64_t round) const {
  const auto found = answered_.find(id);
  return id == self_ || (found != answered_.end() && found->second == round);
}

void ReadIndex::Ask(const std::function<bool(MemberId)>& is_asked) {
  for (const Member& member : consensus_.log().membership().members()) {
    if (member.is_voter && member.id != self_ && is_asked(member.id)) {
      transport_.Send({self_, member.id, consensus_.term(), ConfirmRequest{started_}});
    }
  }
}

void ReadIndex::Advance() {
  const Membership& membership = consensus_.log().membership();
  while (true) {
    if (membership.HasQuorum([this](MemberId id) { return HasAnswered(id, started_); })) {
      confirmed_ = started_;
    }
    if (confirmed_ < started_ || started_ == wanted_) return;
    ++started_;
    const auto was_quick = [this](MemberId id) { return HasAnswered(id, confirmed_); };
    const bool they_suffice = membership.HasQuorum(was_quick);
    Ask([&](MemberId id) { return !they_suffice || was_quick(id); });
  }
}

}  // namespace baton::replication
