#include "replication/read_index.h"

namespace baton::replication {

std::uint64_t ReadIndex::Request() {
  wanted_ = started_ + 1;  // The round under way began before this read.
  Advance();
  return wanted_;
}

void ReadIndex::OnReply(MemberId from, const ConfirmReply& reply) {
  if (reply.round != started_ || !consensus_.log().membership().IsVoter(from)) return;
  answered_[from] = reply.round;
  Advance();
}

void ReadIndex::Retry() {
  if (confirmed_ < started_) Ask();
  Advance();
}

bool ReadIndex::HasAnswered(MemberId id) const {
  const auto found = answered_.find(id);
  return id == self_ || (found != answered_.end() && found->second == started_);
}

void ReadIndex::Ask() {
  for (const Member& member : consensus_.log().membership().members()) {
    if (member.is_voter && !HasAnswered(member.id)) {
      transport_.Send({self_, member.id, consensus_.term(), ConfirmRequest{started_}});
    }
  }
}

void ReadIndex::Advance() {
  const Membership& membership = consensus_.log().membership();
  while (true) {
    if (membership.HasQuorum([this](MemberId id) { return HasAnswered(id); })) {
      confirmed_ = started_;
    }
    if (confirmed_ < started_ || started_ == wanted_) return;
    ++started_;
    Ask();
  }
}

}  // namespace baton::replication
