#include "replication/followers.h"

#include <algorithm>
#include <utility>

namespace baton::replication {

void Followers::FollowMembership() {
  if (membership_index_ == log().membership_index()) return;
  membership_index_ = log().membership_index();
  const Membership& membership = log().membership();
  std::erase_if(followers_, [&](const auto& entry) { return !membership.Find(entry.first); });
  for (const Member& member : membership.members()) {
    if (member.id == env_.self || followers_.contains(member.id)) continue;
    Follower& follower = followers_[member.id];
    follower.id = member.id;
    Probe(follower, log().last().index - 1);  // The last is our opening, or has just added it.
  }
}

void Followers::SendEntries() {
  FollowMembership();
  for (auto& [id, follower] : followers_) Stream(follower);
}

void Followers::SendHeartbeats() {
  for (auto& [id, follower] : followers_) {
    follower.sent < log().base().index ? Probe(follower, follower.sent) : Send(follower, {});
  }
}

void Followers::AnnounceCommit() {
  const LogIndex last = log().last().index;
  if (env_.consensus.commit() < last) return;
  for (auto& [id, follower] : followers_) {
    if (!follower.is_probed && follower.sent == last && follower.announced_commit < last) {
      Send(follower, {});
    }
  }
}

void Followers::OnReply(MemberId from, const AppendReply& reply) {
  const auto found = followers_.find(from);
  if (found == followers_.end()) return;
  Follower& follower = found->second;
  follower.heard_at = env_.clock.Now();
  reply.rejected == 0 ? OnSuccess(follower, reply.last) : OnRejection(follower, reply);
}

void Followers::OnSuccess(Follower& follower, LogIndex last) {
  const bool has_advanced = last > follower.match;
  follower.match = std::max(follower.match, last);
  for (auto& in_flight = follower.in_flight; !in_flight.empty() && in_flight.front().last <= last;
       in_flight.pop_front()) {
    follower.in_flight_bytes -= in_flight.front().bytes;
  }

  // Any other success answers an old request, and says nothing of the probe.
  if (follower.is_probed && (has_advanced || last >= follower.sent) &&
      follower.match >= log().base().index) {
    follower.is_probed = follower.needs_snapshot = false;
    follower.sent = follower.match;
  }
  follower.sent = std::max(follower.sent, follower.match);
  if (!follower.is_probed && follower.sent == log().last().index) follower.restored_to.reset();
}

void Followers::OnRejection(Follower& follower, const AppendReply& reply) {
  // One loss has all that was sent behind it rejected, and only the first of those counts.
  const bool is_stale =
      follower.is_probed ? reply.rejected != follower.sent : reply.rejected > follower.sent;
  if (is_stale || reply.rejected <= follower.match) return;

  const LogIndex next = std::max(reply.last, follower.match);
  if (next >= log().base().index || follower.sent != log().base().index || !follower.is_probed) {
    return Probe(follower, next);
  }
  SendSnapshot(follower);
}

void Followers::Probe(Follower& follower, LogIndex index) {
  follower.is_probed = true;
  follower.sent = std::max(index, log().base().index);
  follower.in_flight.clear();
  follower.in_flight_bytes = 0;
  Send(follower, {});
}

void Followers::Stream(Follower& follower) {
  const RaftOptions& options = env_.options;
  const LogIndex last = std::min(log().last().index, follower.match + options.in_flight_entries);
  while (!follower.is_probed && follower.sent < last &&
         follower.in_flight_bytes < options.in_flight_bytes) {
    if (follower.sent < log().base().index) return Probe(follower, follower.sent);
    std::vector<LogEntry> entries = env_.storage.Read(
        follower.sent + 1, std::min(last, follower.sent + AppendRequest::kEntriesMax),
        options.message_bytes);
    if (entries.empty()) return;

    InFlight sent{follower.sent + entries.size(), 0};
    for (const LogEntry& entry : entries) sent.bytes += entry.bytes().size();
    Send(follower, std::move(entries));
    follower.sent = sent.last;
    follower.in_flight.push_back(sent);
    follower.in_flight_bytes += sent.bytes;
  }
}

void Followers::Send(Follower& follower, std::vector<LogEntry> entries) {
  follower.announced_commit = env_.consensus.commit();
  env_.transport.Send(
      {env_.self, follower.id, env_.consensus.term(),
       AppendRequest{*log().IdOf(follower.sent), env_.consensus.commit(), std::move(entries)}});
}

// Heartbeats go on meanwhile, and each is rejected.
void Followers::SendSnapshot(Follower& follower) {
  // The pause after a failure. After a success, it lets the last of those rejections arrive.
  const Instant due = follower.snapshot_ended_at + env_.options.election_timeout;
  if (follower.is_receiving_snapshot || env_.clock.Now() < due) return;
  follower.is_receiving_snapshot = follower.needs_snapshot = true;
  follower.restored_to = log().snapshot().last.index;
  env_.transport.SendSnapshot(
      {env_.self, follower.id, env_.consensus.term(), InstallSnapshot{log().snapshot()}});
}

void Followers::OnSnapshotEnded(MemberId to, bool was_sent_whole) {
  const auto found = followers_.find(to);
  if (found == followers_.end()) return;
  Follower& follower = found->second;
  follower.is_receiving_snapshot = false;
  if (!was_sent_whole) follower.restored_to.reset();
  follower.snapshot_ended_at = env_.clock.Now();
}

bool Followers::IsAwaited(const Follower& follower) const {
  const Instant silent_since =
      std::max(follower.heard_at.value_or(Instant::min()), follower.snapshot_ended_at);
  return follower.is_receiving_snapshot ||
         env_.clock.Now() < silent_since + env_.options.load_timeout;
}

Progress Followers::ProgressOf(MemberId id) const {
  const auto found = followers_.find(id);
  return found == followers_.end() ? Progress() : static_cast<const Progress&>(found->second);
}

LogIndex Followers::LogNeededAfter() const {
  LogIndex needed = log().last().index;
  for (const auto& [id, follower] : followers_) {
    if (follower.restored_to && IsAwaited(follower)) {
      needed = std::min(needed, std::max(*follower.restored_to, follower.match));
    }
  }
  return needed;
}

bool Followers::IsResponsive(MemberId id) const {
  const std::optional<Instant> heard_at = ProgressOf(id).heard_at;
  return heard_at && env_.clock.Now() - *heard_at < env_.options.election_timeout;
}

}  // namespace baton::replication
