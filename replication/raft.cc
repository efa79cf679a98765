#include "replication/raft.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/quote.h"

namespace baton::replication {
namespace {

std::vector<Member> MembersOf(const Membership& membership) {
  return {membership.members().begin(), membership.members().end()};
}

Status NoSuchMember() { return Error(Code::kInvalidArgument, "the cluster has no such member"); }

Status LostEntries() {
  return Error(Code::kIoError,
               "this node lacks entries that it has acknowledged, as when an old copy of its "
               "directory is put back; remove the member, and let it join with an empty directory");
}

}  // namespace

Raft::Leadership::Leadership(Raft& raft)
    : term(raft.term()),
      opening(raft.log().last().index),
      followers({raft.self_, raft.options_, raft.consensus_, raft.env_.storage, raft.env_.transport,
                 raft.env_.clock}),
      reads(raft.self_, raft.consensus_, raft.env_.transport),
      next_heartbeat(raft.env_.clock.Now() + raft.options_.heartbeat_interval),
      commit_at_heartbeat(opening) {}

Raft::Raft(MemberId self, const RaftOptions& options, const Env& env, StoredState stored)
    : self_(self),
      options_(options),
      env_(env),
      consensus_(self, options, env.clock, std::move(stored)) {
  Settle();
}

// Nothing is sent before the vote and the snapshot that it speaks of are durable. Entries need not
// be: a follower reports them only after their sync, and a leader's sync overlaps its followers'.
Status Raft::CarryOut(Libraft::Update update) {
  if (update.vote) BATON_TRY(env_.storage.SaveVote(*update.vote));
  if (update.snapshot) BATON_TRY(env_.storage.Install(*update.snapshot));
  for (LogWrite& write : update.writes) env_.storage.Append(std::move(write));
  for (Message& message : update.messages) env_.transport.Send(std::move(message));
  return {};
}

void Raft::Settle() {
  if (leadership_ && (!consensus_.is_leader() || leadership_->term != term())) leadership_.reset();
  if (leadership_ && leadership_->handover) HandOverIfDrained();
  failure_ = CarryOut(consensus_.TakeUpdate());
  if (!failure_.ok()) return leadership_.reset();
  if (!consensus_.is_leader()) return;
  if (!leadership_) leadership_.emplace(*this);
  leadership_->followers.SendEntries();
}

Status Raft::Receive(const Message& message) {
  BATON_TRY(failure_);
  if (message.to != self_) {
    return Error(Code::kInvalidArgument, "a peer's message is for another member");
  }
  BATON_TRY(message.Check());

  const bool is_current = message.term == term();
  if (const auto* const request = std::get_if<ConfirmRequest>(&message.body)) {
    if (is_current) {
      env_.transport.Send({self_, message.from, term(), ConfirmReply{request->round}});
    }
  } else if (const auto* const reply = std::get_if<ConfirmReply>(&message.body)) {
    if (is_current && leadership_) leadership_->reads.OnReply(message.from, *reply);
  } else if (const auto* const reminder = std::get_if<Reminder>(&message.body)) {
    if (is_current && !leadership_ && log().last().index < reminder->synced) {
      failure_ = LostEntries();
    }
  } else {
    BATON_TRY(consensus_.Receive(message));
    const auto* const appended = std::get_if<AppendReply>(&message.body);
    if (appended != nullptr && is_current && leadership_) {
      // Either the reply is late, or the follower has lost entries. Only it can tell which.
      if (const LogIndex match = ProgressOf(message.from).match;
          appended->rejected != 0 && appended->last < match) {
        env_.transport.Send({self_, message.from, term(), Reminder{match}});
      }
      leadership_->followers.OnReply(message.from, *appended);
    }
    Settle();
  }
  return {};
}

Instant Raft::next_tick() const {
  if (!failure_.ok()) return Instant::max();
  return leadership_ ? leadership_->next_heartbeat : consensus_.election_deadline();
}

void Raft::Tick() {
  if (env_.clock.Now() < next_tick()) {
    if (leadership_) leadership_->followers.AnnounceCommit();
    return;
  }
  consensus_.Tick();
  if (leadership_ && consensus_.is_leader()) Heartbeat();
  Settle();
}

void Raft::Heartbeat() {
  leadership_->next_heartbeat = env_.clock.Now() + options_.heartbeat_interval;
  leadership_->followers.SendHeartbeats();
  leadership_->reads.Retry();
  PromoteStandby();
  leadership_->commit_at_heartbeat = std::max(commit(), leadership_->opening);
}

void Raft::OnSynced(std::uint64_t write_number) {
  if (!failure_.ok()) return;
  consensus_.OnSynced(write_number);
  Settle();
}

void Raft::OnEntriesRead() {
  if (leadership_) leadership_->followers.SendEntries();
}

void Raft::OnSnapshotEnded(MemberId to, Term term, bool was_sent_whole) {
  if (!leadership_ || leadership_->term != term) return;
  leadership_->followers.OnSnapshotEnded(to, was_sent_whole);
}

void Raft::Compact(LogIndex through, LogIndex keep_after) {
  // A snapshot may have arrived while the checkpoint was made.
  if (!failure_.ok() || through < log().snapshot().last.index) return;
  consensus_.Compact(through, keep_after);
}

LogIndex Raft::LogNeededAfter() const {
  return leadership_ ? leadership_->followers.LogNeededAfter() : log().last().index;
}

bool Raft::is_serving() const {
  return leadership_ && commit() >= leadership_->opening && !leadership_->handover &&
         !consensus_.is_transferring();
}

Status Raft::CheckServing() const {
  if (is_serving()) return {};
  return Error(Code::kUnavailable, "this node {}",
               !leadership_                      ? "is not the leader"
               : commit() < leadership_->opening ? "has been elected, but has yet to reach a quorum"
                                                 : "is handing over the lead");
}

EntryId Raft::Submit(LogEntry entry) {
  consensus_.Submit(std::move(entry));
  Settle();
  return log().last();
}

Result<EntryId> Raft::Propose(std::shared_ptr<const std::string> payload, LogEntry::Kind kind) {
  BATON_TRY(CheckServing());
  return Submit({term(), kind, std::move(payload)});
}

Result<Raft::ReadRound> Raft::StartRead() {
  BATON_TRY(CheckServing());
  return ReadRound{term(), leadership_->reads.Request()};
}

Raft::ReadState Raft::StateOf(ReadRound round) const {
  if (!leadership_ || leadership_->term != round.term) return ReadState::kDeposed;
  return leadership_->reads.confirmed() >= round.number ? ReadState::kConfirmed
                                                        : ReadState::kWaiting;
}

// A quorum of one membership meets every quorum of the next only if they differ by one voter. The
// opening rules out that an earlier leader's change, which we have not seen, commits beside ours.
Status Raft::CheckCanChangeMembers() const {
  BATON_TRY(CheckServing());
  if (log().membership_index() <= commit()) return {};
  return Error(Code::kUnavailable, "the last change of members has yet to commit");
}

Result<EntryId> Raft::AddMember(Member member) {
  BATON_TRY(CheckCanChangeMembers());
  member.is_voter = false;
  std::vector<Member> members = MembersOf(log().membership());
  std::erase_if(members,
                [&](const Member& one) { return one.is_placeholder() && one.name == member.name; });
  members.push_back(std::move(member));
  const Result<Membership> next = Membership::Of(std::move(members));
  BATON_TRY(next);
  return Submit(next->ToEntry(term()));
}

// A voter is never made a standby again. If that entry reached it and was then lost here, it would
// have the longest log and never stand for election.
Result<EntryId> Raft::RemoveMember(MemberId id) {
  BATON_TRY(CheckCanChangeMembers());
  const Member* const leaving = log().membership().Find(id);
  if (leaving == nullptr) return NoSuchMember();
  // Besides, libraft would let the other of two voters lead in this same term.
  if (id == self_) {
    return Error(Code::kInvalidArgument, "{} is the leader; transfer the lead first",
                 Quote(leaving->name));
  }
  const Result<Membership> next = MembershipWithout(*leaving);
  BATON_TRY(next);
  return Submit(next->ToEntry(term()));
}

Result<Membership> Raft::MembershipWithout(const Member& leaving) const {
  const auto is_answering = [this](MemberId id) { return id == self_ || IsResponsive(id); };
  std::vector<Member> members = MembersOf(log().membership());
  std::erase(members, leaving);
  Result<Membership> rest = Membership::Of(std::move(members));  // Fails if no voter is left.
  if (rest.ok() && rest->HasQuorum(is_answering)) return rest;
  return Error(Code::kUnavailable, "without {}, too few voters are answering to make a quorum",
               Quote(leaving.name));
}

// A standby has caught up if it is less than a heartbeat behind, and knows that it is a member.
void Raft::PromoteStandby() {
  if (!CheckCanChangeMembers().ok()) return;
  const LogIndex needed = std::max(leadership_->commit_at_heartbeat, log().membership_index());
  const Followers& followers = leadership_->followers;
  const auto is_ready = [&](const Member& member) {
    return !member.is_voter && followers.IsResponsive(member.id) &&
           followers.ProgressOf(member.id).match >= needed;
  };
  if (std::ranges::none_of(log().membership().members(), is_ready)) return;
  std::vector<Member> members = MembersOf(log().membership());
  std::ranges::find_if(members, is_ready)->is_voter = true;
  consensus_.Submit(Membership::Of(std::move(members))->ToEntry(term()));
}

Status Raft::TransferLeadership(MemberId to) {
  const Result<MemberId> successor = ChooseSuccessor(to);
  BATON_TRY(successor);
  if (*successor == self_) return {};
  leadership_->handover = {*successor, env_.clock.Now() + options_.election_timeout};
  Settle();
  return {};
}

Result<MemberId> Raft::ChooseSuccessor(MemberId to) const {
  BATON_TRY(CheckServing());
  const Followers& followers = leadership_->followers;
  const Member* best = nullptr;
  for (const Member& member : log().membership().members()) {
    if (!member.is_voter || !followers.IsResponsive(member.id)) continue;
    if (to != 0 && member.id != to) continue;
    if (best == nullptr || ProgressOf(member.id).match > ProgressOf(best->id).match) best = &member;
  }

  if (best != nullptr) return best->id;
  if (to == self_) return self_;
  if (to == 0) return Error(Code::kUnavailable, "no other voter is answering");
  const Member* const member = log().membership().Find(to);
  if (member == nullptr) return NoSuchMember();
  return Error(Code::kUnavailable, "{} {}", Quote(member->name),
               member->is_voter ? "is not answering" : "is a standby that has yet to catch up");
}

// Told any sooner, libraft would call the election at the receiver's next reply, and only once. The
// receiver ignores that call while it lacks an entry. Waiting for the commit as well lets this node
// answer all that it has proposed.
void Raft::HandOverIfDrained() {
  const auto [to, deadline] = *leadership_->handover;
  const LogIndex last = log().last().index;
  const bool is_overdue = env_.clock.Now() >= deadline;
  // A disk that has stalled here is a reason to hand over, so that is not waited for to the end.
  const bool is_drained =
      ProgressOf(to).match == last && commit() == last && (synced() == last || is_overdue);
  if (is_drained) consensus_.Transfer(to);
  if (is_drained || is_overdue) leadership_->handover.reset();
}

Progress Raft::ProgressOf(MemberId id) const {
  return leadership_ ? leadership_->followers.ProgressOf(id) : Progress();
}

}  // namespace baton::replication
