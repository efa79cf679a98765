// What a node does beside moving entries: keeping its log, its view and its list of members.

#include <algorithm>
#include <utility>
#include <vector>

#include "base/coding.h"
#include "base/error.h"
#include "base/not_leader.h"
#include "base/quote.h"
#include "replication/log_retention.h"
#include "replication/node.h"

namespace baton::replication {
namespace {

constexpr std::chrono::milliseconds kHousekeepingPause{50};
constexpr std::chrono::seconds kPauseAfterFailure{1};
constexpr std::chrono::seconds kPauseBetweenAbdications{5};

// Of applied entries, what a leader keeps in memory for followers that lag.
constexpr std::uint64_t kRecentBytesMax = 8 * kMiB;

const Member* FindByName(const Membership& membership, std::string_view name) {
  const auto found = std::ranges::find(membership.members(), name, &Member::name);
  return found == membership.members().end() ? nullptr : &*found;
}

Status NoMemberNamed(std::string_view name) {
  return Error(Code::kInvalidArgument, "the cluster has no member named {}", QuoteBriefly(name));
}

}  // namespace

void Node::Tick() {
  const std::scoped_lock lock(mutex_);
  if (!ended_.ok()) return;
  raft_->Tick();
  Settle();
  if (ended_.ok()) KeepHouse();
  UpdateView(true);
}

void Node::KeepHouse() {
  if (lead_) {
    LogIndex sent_to_all = applied_;
    for (const Member& member : raft_->log().membership().members()) {
      const LogIndex match = raft_->ProgressOf(member.id).match;
      if (raft_->IsResponsive(member.id)) sent_to_all = std::min(sent_to_all, match);
    }
    const bool is_too_much = storage_.BytesBetween(sent_to_all, applied_) > kRecentBytesMax;
    storage_.ForgetThrough(is_too_much ? applied_ : sent_to_all);
    if (lead_->needs_fence) lead_->needs_fence = !log_.TryAppendFence();
  }

  const Instant now = env_.clock.Now();
  if (lead_) catch_up_.NoteCommitted(applied_, now);
  catch_up_.NoteApplied(applied_, now);
  if (now < next_housekeeping_) return;
  next_housekeeping_ = now + kHousekeepingPause;
  if (env_.database.log().lost()) {
    return End(Error(Code::kIoError, "the data directory has been removed or replaced"), false);
  }
  FollowCheckpoints();
  if (floor_ > compacted_ && now >= next_compaction_) env_.wake(Job::kCompact);
  if (lead_ && !lead_->closed_at && now >= next_abdication_) HandOverIfUnfit();
  Settle();
}

void Node::FollowCheckpoints() {
  // After a restart, the tier may be ahead of what consensus has yet heard to have committed.
  const LogIndex through = log_.SummaryAt(replica_.checkpointer.position()).last.index;
  if (through <= raft_->commit()) raft_->Compact(through, log_.base());

  const std::optional<LogIndex> needed = LogRetention{options_.retained_bytes_max}.NeededAfter(
      *raft_, self_, env_.database.log().stats(), floor_ > compacted_);
  log_.Hold(needed && *needed < applied_ ? log_.EndOf(*needed) : kNever);
}

// If its disk was full from the start, so were those of the others, as far as anybody knows.
void Node::HandOverIfUnfit() {
  const Instant now = env_.clock.Now();
  const bool is_stalled = writing_since_ && now - *writing_since_ >= options_.stall_timeout;
  const bool is_full = env_.database.log().stats().short_of_room;
  lead_->began_short_of_room &= is_full;
  if (!is_stalled && (!is_full || lead_->began_short_of_room)) return;
  const Result<MemberId> successor = raft_->ChooseSuccessor(0);
  if (!successor.ok()) return;
  BeginHandover(*successor);
  next_abdication_ = now + kPauseBetweenAbdications;
}

bool Node::Fetch() {
  std::unique_lock lock(mutex_);
  const std::optional<NodeStorage::Wanted> wanted = storage_.TakeWanted();
  if (!wanted || !ended_.ok()) return false;
  lock.unlock();
  Result<std::vector<LogEntry>> entries = log_.Read(wanted->first, wanted->last);
  lock.lock();
  if (!ended_.ok()) return false;

  if (entries.ok()) {
    storage_.OnFetched(wanted->first, *std::move(entries));
  } else if (const LogIndex through = raft_->log().snapshot().last.index;
             wanted->first <= through && entries.status().code() != Code::kOverloaded) {
    raft_->Compact(through, wanted->first);  // It is cut or damaged, and a snapshot will do.
  } else {
    next_fetch_ = env_.clock.Now() + kPauseAfterFailure;  // Damage ends in a new checkpoint.
    return false;
  }
  raft_->OnEntriesRead();
  return storage_.has_wanted();
}

void Node::OnSnapshotEnded(MemberId to, Term term, bool was_sent_whole) {
  const std::scoped_lock lock(mutex_);
  ++snapshots_sent_;
  if (ended_.ok()) raft_->OnSnapshotEnded(to, term, was_sent_whole);
}

void Node::Compact() {
  std::unique_lock lock(mutex_);
  const Position floor = floor_;
  if (floor <= compacted_ || !ended_.ok() || env_.clock.Now() < next_compaction_) return;
  // It would rewrite the tier, and then fail to remove the segments that are held.
  const bool holds_log = raft_->holds_log_for_snapshot();
  lock.unlock();
  Status erased = holds_log ? Error(Code::kUnavailable,
                                    "a member needs the log to catch up from a snapshot; the "
                                    "compaction will run once it has, or has been removed")
                            : env_.database.maintenance().EraseBefore(floor);
  const Status saved = erased.ok() ? replica_.member_file->SaveCompacted(floor) : Status();
  lock.lock();
  if (!saved.ok() && ended_.ok()) return End(saved, false);  // It could save no vote either.
  if (erased.ok()) compacted_ = floor;
  if (!erased.ok()) next_compaction_ = env_.clock.Now() + kPauseAfterFailure;
  ++compaction_tries_;
  compaction_failure_ = std::move(erased);
}

// The view.

std::shared_ptr<const View> Node::view() const {
  const std::scoped_lock lock(view_mutex_);
  return view_;
}

void Node::UpdateView(bool always) {
  const LogOutline& log = raft_->log();
  const MemberId leader = ended_.ok() ? raft_->leader() : 0;
  const std::uint64_t tenure = replica_.leadership.tenure();
  const LogIndex known = std::min(std::max(raft_->commit(), applied_), log.last().index);
  const auto committed = std::prev(log.memberships().upper_bound(known));
  const bool is_caught_up = lead_ || catch_up_.is_caught_up();
  const bool has_changed =
      leader != view_->leader || tenure != view_->tenure || is_caught_up != view_->is_caught_up ||
      log.membership_index() != viewed_membership_ || committed->first != view_->committed_index ||
      ended_.ok() != view_->ended.ok();
  if (!has_changed && !always) return;

  MemberId successor = leader == 0 ? view_->successor : 0;
  if (lead_ && lead_->closed_at) successor = lead_->successor;
  const bool has_new_leader = leader != 0 && raft_->term() != viewed_leader_term_;
  if (has_new_leader) viewed_leader_term_ = raft_->term();
  viewed_membership_ = log.membership_index();
  View view{.cluster = replica_.directory.id(),
            .self = self_,
            .term = raft_->term(),
            .leader = leader,
            .successor = successor,
            .tenure = tenure,
            .is_caught_up = is_caught_up,
            .committed = committed->second,
            .committed_index = committed->first,
            .leader_changes = view_->leader_changes + (has_new_leader ? 1 : 0),
            .snapshots_sent = snapshots_sent_,
            .compacted = compacted_,
            .compaction_tries = compaction_tries_,
            .compaction_failure = compaction_failure_,
            .ended = ended_,
            .needs_reload = needs_reload_};
  FillMembers(view);
  {
    auto shared = std::make_shared<const View>(std::move(view));
    const std::scoped_lock lock(view_mutex_);
    view_.swap(shared);
  }
  if (has_changed) env_.on_change();
}

void Node::FillMembers(View& view) const {
  const LogIndex commit = raft_->commit();
  view.lag_entries = commit - std::min(commit, applied_);
  for (const Member& member : raft_->log().membership().members()) {
    const LogIndex match = raft_->ProgressOf(member.id).match;
    View::MemberState state{member};
    if (member.id == self_) {
      state.position = env_.database.durable();
      state.is_answering = true;
    } else if (view.leader == self_) {
      state.position = match < log_.base() ? 0 : log_.EndOf(std::min(match, applied_));
      state.is_answering = raft_->IsResponsive(member.id);
      // Of one that has never answered, nothing is known.
      if (match != 0 || state.is_answering) {
        view.lag_entries = std::max(view.lag_entries, commit - std::min(commit, match));
      }
    } else {
      state.is_answering = member.id == view.leader;
    }
    view.members.push_back(std::move(state));
  }
}

// For operators.

Status Node::CheckServing() const { return lead_ && !lead_->closed_at ? Status() : NotLeader(); }

template <typename Change>
Status Node::RunChange(Change change) {
  const std::scoped_lock lock(mutex_);
  BATON_TRY(CheckServing());
  Status begun = change(raft_->log().membership());
  Settle();
  return begun;
}

Status Node::AddMember(const std::string& name, const std::string& address) {
  return RunChange([&](const Membership& members) -> Status {
    const Member* const known = FindByName(members, name);
    if (known != nullptr && known->address == address) return {};
    MemberId id = Member::kFirstPlaceholder;
    while (members.Find(id) != nullptr) ++id;
    return StatusOf(raft_->AddMember({id, name, address}));
  });
}

Status Node::Join(const Member& node) {
  return RunChange([&](const Membership& members) -> Status {
    const Member* const known = FindByName(members, node.name);
    if (known != nullptr && known->id == node.id) return {};
    if (known != nullptr && !known->is_placeholder()) return HasAnotherDirectory(node.name);
    if (node.is_placeholder()) return Error(Code::kInvalidArgument, "no directory has that id");
    if (known == nullptr && node.address.empty()) {
      return Error(Code::kUnavailable, "it waits for `cluster add {} ADDRESS`", Quote(node.name));
    }
    return StatusOf(raft_->AddMember({node.id, node.name, known ? known->address : node.address}));
  });
}

Status Node::RemoveMember(const std::string& name) {
  return RunChange([&](const Membership& members) -> Status {
    const Member* const member = FindByName(members, name);
    return member != nullptr ? StatusOf(raft_->RemoveMember(member->id)) : NoMemberNamed(name);
  });
}

Status Node::CheckOthersHaveQuorum() {
  return RunChange([&](const Membership& members) {
    return raft_->MembershipWithout(*members.Find(self_)).status();
  });
}

Result<MemberId> Node::ChooseSuccessor(const std::string& name) const {
  const Member* const member = FindByName(raft_->log().membership(), name);
  if (member == nullptr && !name.empty()) return NoMemberNamed(name);
  return raft_->ChooseSuccessor(member != nullptr ? member->id : 0);
}

Status Node::CheckHandOver(const std::string& name) {
  return RunChange([&](const Membership& /*members*/) { return ChooseSuccessor(name).status(); });
}

Status Node::HandOver(const std::string& name) {
  return RunChange([&](const Membership& /*members*/) {
    const Result<MemberId> successor = ChooseSuccessor(name);
    if (successor.ok() && *successor != self_) BeginHandover(*successor);
    return successor.status();
  });
}

Status Node::RequestCompaction(Position floor) {
  return RunChange([&](const Membership& /*members*/) -> Status {
    if (const Position newest = env_.database.durable(); floor > newest) {
      return Error(Code::kOutOfRange, "version {} is in the future; the newest is {}", floor,
                   newest);
    }
    auto payload = std::make_shared<std::string>();
    PutVarint(*payload, floor);
    return StatusOf(raft_->Propose(std::move(payload), LogEntry::Kind::kCompaction));
  });
}

}  // namespace baton::replication
