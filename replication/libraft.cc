#include "replication/libraft.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>
#include <variant>

#include "base/error.h"
#include "replication/libraft_types.h"

namespace baton::replication {
namespace {

using std::chrono::milliseconds;

bool BringsMembers(const LogEntry& entry) { return entry.kind == LogEntry::Kind::kMembership; }

// Nothing if the request does not reach to there.
std::optional<EntryId> IdIn(const AppendRequest& request, LogIndex index) {
  const LogIndex previous = request.previous.index;
  if (index < previous || index > previous + request.entries.size()) return std::nullopt;
  if (index == previous) return request.previous;
  return EntryId{index, request.entries[index - previous - 1].term};
}

}  // namespace

Libraft::Libraft(MemberId self, const RaftOptions& options, const Clock& clock, StoredState stored)
    : self_(self),
      options_(options),
      clock_(clock),
      raft_(std::make_unique<raft>()),
      log_(std::move(stored.log)),
      commit_(log_.snapshot().last.index) {
  BATON_CHECK(options_.heartbeat_interval.count() > 0 &&
              options_.election_timeout > options_.heartbeat_interval);
  BATON_CHECK(raft_init(raft_.get(), nullptr, nullptr, self_, LibraftAddress(self_).c_str()) == 0);
  raft_->tracer = nullptr;  // The default formats every event, into static buffers.
  raft_seed(raft_.get(), options_.seed);
  raft_set_pre_vote(raft_.get(), true);
  raft_set_election_timeout(raft_.get(), options_.election_timeout.count());
  Start(stored.vote);
  Settle();
}

Libraft::~Libraft() { raft_close(raft_.get(), nullptr); }

void Libraft::Start(Vote vote) {
  // A new cluster's first entry is stored without a vote.
  if (vote.term < log_.last().term) vote = {log_.last().term};
  // A sole voter leads at once, and libraft would do so in the term that it led before the restart.
  // A standby may have entries of that term which the crash erased here.
  if (log_.membership().IsVoter(self_) && log_.membership().voter_count() == 1) {
    vote = {vote.term + 1, self_};
    update_.vote = vote;
  }

  const LogIndex first = log_.snapshot().last.index + 1;
  LibraftEntries entries;
  for (LogIndex index = first; index <= log_.last().index; ++index) {
    const auto members = log_.memberships().find(index);
    entries.Add(log_.IdOf(index)->term,
                members == log_.memberships().end() ? nullptr : &members->second);
  }
  raft_snapshot_metadata snapshot = ToLibraft(log_.snapshot());
  Step({.type = RAFT_START,
        .start = {vote.term, vote.candidate, first > 1 ? &snapshot : nullptr, first, entries.data(),
                  entries.size()}});
  // No leader appends a membership before the one before has committed.
  if (log_.memberships().size() > 1) RaiseCommit(std::next(log_.memberships().rbegin())->first);
}

Libraft::Update Libraft::TakeUpdate() { return std::exchange(update_, {}); }

void Libraft::Step(raft_event event, std::span<const LogEntry> offered) {
  event.time = std::chrono::floor<milliseconds>(clock_.Now().time_since_epoch()).count();
  raft_update update{};
  // It fails only for lack of memory, or for what our callers and checks rule out.
  BATON_CHECK(raft_step(raft_.get(), &event, &update) == 0);

  if ((update.flags & (RAFT_UPDATE_CURRENT_TERM | RAFT_UPDATE_VOTED_FOR)) != 0) {
    update_.vote = Vote{term(), raft_voted_for(raft_.get())};
  }
  if ((update.flags & RAFT_UPDATE_ENTRIES) != 0) {
    raft_free(update.entries.batch->batch);
    const LogEntry opening{term(), LogEntry::Kind::kOpening};  // The only entry of its own making.
    NoteWrite(update.entries.index,
              offered.empty() ? std::span(&opening, 1) : offered.last(update.entries.n));
  }
  for (const raft_message& sent : std::span(update.messages.batch, update.messages.n)) {
    if (std::optional<Message> message = FromLibraft(sent, self_)) {
      update_.messages.push_back(*std::move(message));
    }
  }
  // The files are here already, and the caller swaps them in before it sends our reply. So libraft
  // never stays in its state of installing, in which it drops entries and leaks configurations.
  if ((update.flags & RAFT_UPDATE_SNAPSHOT) != 0) {
    Step({.type = RAFT_PERSISTED_SNAPSHOT,
          .persisted_snapshot = {update.snapshot.metadata, 0, true}});
  }
}

void Libraft::NoteWrite(LogIndex first, std::span<const LogEntry> entries) {
  if (first <= log_.last().index) ClipPendingWrites(first - 1);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    BATON_CHECK(log_.Append(first + i, entries[i]).ok());
  }
  pending_.push_back({++writes_, log_.last().index});
  update_.writes.push_back({writes_, first, {entries.begin(), entries.end()}});
}

// libraft is told of a sync by index alone, and would take it for the entry that is there now.
void Libraft::ClipPendingWrites(LogIndex last) {
  for (PendingWrite& write : pending_) write.last = std::min(write.last, last);
}

void Libraft::OnSynced(std::uint64_t write_number) {
  LogIndex last = 0;
  for (; !pending_.empty() && pending_.front().number <= write_number; pending_.pop_front()) {
    last = pending_.front().last;
  }
  if (last <= synced()) return;
  Step({.type = RAFT_PERSISTED_ENTRIES, .persisted_entries = {last}});
  Settle();
}

void Libraft::Settle() {
  RaiseCommit(raft_commit_index(raft_.get()));
  // If libraft had other members than the log, it would count the wrong quorum.
  BATON_CHECK(raft_->configuration_uncommitted_index ==
              (log_.membership_index() > commit_ ? log_.membership_index() : 0));
  // libraft opens a term only if it sees entries that may not have committed.
  if (is_leader() && log_.last().term < term()) Submit({term(), LogEntry::Kind::kOpening});
}

// libraft must be told when its configuration commits. It keeps only that one and the one before,
// to which it goes back if the log is truncated.
void Libraft::RaiseCommit(LogIndex index) {
  commit_ = std::max(commit_, index);
  const LogIndex since = raft_->configuration_uncommitted_index;
  if (since == 0 || since > commit_) return;
  Step({.type = RAFT_CONFIGURATION, .configuration = {since, ToLibraft(log_.membership())}});
}

void Libraft::Submit(LogEntry entry) {
  LibraftEntries entries;
  entries.Add(entry);
  entries.AllocateBatch();
  Step({.type = RAFT_SUBMIT, .submit = {entries.data(), 1}}, {&entry, 1});
}

void Libraft::Transfer(MemberId voter) { Step({.type = RAFT_TRANSFER, .transfer = {voter}}); }

void Libraft::Tick() {
  // Once past its pre-vote, a candidate would raise its term at every timeout, even if cut off.
  if (raft_state(raft_.get()) == RAFT_CANDIDATE && clock_.Now() >= election_deadline()) {
    raft_->candidate_state.in_pre_vote = true;
    raft_->candidate_state.disrupt_leader = false;
  }
  Step({.type = RAFT_TIMEOUT});
  Settle();
}

void Libraft::Compact(LogIndex through, LogIndex keep_after) {
  BATON_CHECK(through <= commit_ && through <= synced());
  const bool is_new = through > log_.snapshot().last.index;
  log_.Compact(through, keep_after);
  // Followers are served from our outline, so libraft need keep nothing for them.
  if (is_new) Step({.type = RAFT_SNAPSHOT, .snapshot = {ToLibraft(log_.snapshot()), 0}});
}

Status Libraft::Receive(const Message& message) {
  const auto* const append = std::get_if<AppendRequest>(&message.body);
  const auto* const install = std::get_if<InstallSnapshot>(&message.body);
  if (append != nullptr || install != nullptr) {
    // libraft's own answer to a deposed leader has a field that it never sets.
    if (message.term < term()) {
      update_.messages.push_back({self_, message.from, term(), AppendReply{}});
      return {};
    }
    BATON_TRY(CheckFromLeader(message));
    append != nullptr ? ReceiveAppend(message, *append)
                      : ReceiveSnapshot(message, install->snapshot);
    NoteLeader(message.from);
  } else if (std::holds_alternative<VoteRequest>(message.body)) {
    ReceiveVoteRequest(message);
  } else if (std::holds_alternative<VoteReply>(message.body)) {
    // In any other state, libraft would take the term that a pre-vote proposed for a real one.
    if (raft_state(raft_.get()) == RAFT_CANDIDATE) StepMessage(message);
  } else if (const auto* const reply = std::get_if<AppendReply>(&message.body)) {
    if (is_leader() && message.term == term() && reply->last > log_.last().index) {
      return Error(Code::kInvalidArgument, "a peer claims entry {}, which its leader lacks",
                   reply->last);
    }
    // Rejections are for Followers to act on. libraft learns only that the follower is there.
    StepMessage({message.from, self_, message.term, reply->rejected == 0 ? *reply : AppendReply{}});
  } else {
    StepMessage(message);
  }
  Settle();
  return {};
}

void Libraft::NoteLeader(MemberId leader) {
  // A follower would keep the timeout with which it lost the last election, and so a long one.
  // Setting the base timeout again makes libraft draw a new one.
  if (leader_term_ != term()) {
    raft_set_election_timeout(raft_.get(), options_.election_timeout.count());
  }
  leader_ = leader;
  leader_term_ = term();
  leader_heard_at_ = clock_.Now();
}

// libraft would corrupt its own memory over the first of these, and stop over the second.
Status Libraft::CheckFromLeader(const Message& message) const {
  const MemberId known = is_leader() ? self_ : leader_term_ == term() ? leader_ : message.from;
  if (message.term == term() && known != message.from) {
    return Error(Code::kInvalidArgument, "a peer claims to lead term {}, which another leads",
                 term());
  }
  const auto* const append = std::get_if<AppendRequest>(&message.body);
  const std::optional<EntryId> theirs = append != nullptr
                                            ? IdIn(*append, commit_)
                                            : std::get<InstallSnapshot>(message.body).snapshot.last;
  if (theirs && theirs->index == commit_ && theirs != log_.IdOf(commit_)) {
    return Error(Code::kInvalidArgument, "a peer's log contradicts entry {}, which has committed",
                 commit_);
  }
  return {};
}

void Libraft::StepMessage(const Message& message, std::span<const LogEntry> entries) {
  const std::string address = LibraftAddress(message.from);
  raft_message received = ToLibraft(message, address);
  LibraftEntries batch;
  if (!entries.empty()) {
    for (const LogEntry& entry : entries) batch.Add(entry);
    batch.AllocateBatch();
    received.append_entries.entries = batch.data();
    received.append_entries.n_entries = batch.size();
  }
  Step({.type = RAFT_RECEIVE, .receive = {&received}}, entries);
}

void Libraft::ReceiveAppend(const Message& message, const AppendRequest& request) {
  // What has committed is in every later leader's log, so it is skipped. Otherwise libraft would
  // reject a request that starts below its snapshot, and could let its commit index fall.
  EntryId previous = request.previous;
  std::span<const LogEntry> rest = request.entries;
  if (previous.index < commit_) {
    rest = rest.subspan(std::min<std::size_t>(commit_ - previous.index, rest.size()));
    previous = *log_.IdOf(commit_);
  }

  // libraft gives a membership the index of the first entry of its message, so each begins one.
  do {
    const auto end =
        rest.empty() ? rest.end() : std::find_if(rest.begin() + 1, rest.end(), BringsMembers);
    const std::span<const LogEntry> piece(rest.begin(), end);
    const bool follows = log_.IdOf(previous.index) == previous;
    // A membership shows that the one before it has committed, whatever the request says.
    if (follows && !piece.empty() && BringsMembers(piece.front())) {
      RaiseCommit(log_.SnapshotAt(previous.index).membership_index);
    }
    StepMessage({message.from, self_, message.term, AppendRequest{previous, request.commit}},
                piece);
    if (!follows && previous.index <= log_.last().index) {
      // libraft would have the leader go back by one entry for each round trip.
      std::get<AppendReply>(update_.messages.back().body).last =
          std::max(commit_, log_.BeforeTermOf(previous.index));
    }
    if (!follows || piece.empty()) return;
    previous = {previous.index + piece.size(), piece.back().term};
    rest = rest.subspan(piece.size());
  } while (!rest.empty());
}

void Libraft::ReceiveSnapshot(const Message& message, const Snapshot& snapshot) {
  if (snapshot.last.index <= commit_ || log_.IdOf(snapshot.last.index) == snapshot.last) {
    return ReceiveAppend(message, {snapshot.last, snapshot.last.index});
  }
  StepMessage(message);
  log_ = LogOutline(snapshot);
  pending_.clear();
  update_.snapshot = snapshot;
}

void Libraft::ReceiveVoteRequest(const Message& message) {
  // libraft refuses a vote while it has a leader, and forgets that only by standing for election.
  // So a failover would wait for the slowest timeout, and a standby would refuse for good.
  if (raft_state(raft_.get()) == RAFT_FOLLOWER && leader() == 0) {
    raft_free(raft_->follower_state.current_leader.address);
    raft_->follower_state.current_leader = {};
  }

  // A standby that is asked has been promoted, by an entry that it has yet to get. Without its vote
  // there may never be a leader to send that.
  const std::span servers(raft_->configuration.servers, raft_->configuration.n);
  const auto own = std::ranges::find(servers, self_, &raft_server::id);
  const int role = own == servers.end() ? 0 : std::exchange(own->role, RAFT_VOTER);
  StepMessage(message);
  if (own != servers.end()) own->role = role;

  // libraft refuses a pre-vote in the candidate's term, so one that is behind would never catch up.
  Term& answered_in = update_.messages.back().term;
  answered_in = std::max(answered_in, term());
}

Term Libraft::term() const { return raft_current_term(raft_.get()); }

bool Libraft::is_leader() const { return raft_state(raft_.get()) == RAFT_LEADER; }

bool Libraft::is_transferring() const { return raft_transferee(raft_.get()) != 0; }

MemberId Libraft::leader() const {
  if (is_leader()) return self_;
  const bool is_recent = clock_.Now() - leader_heard_at_ < options_.election_timeout;
  return leader_term_ == term() && is_recent ? leader_ : 0;
}

Instant Libraft::election_deadline() const {
  return Instant(milliseconds(raft_timeout(raft_.get())));
}

LogIndex Libraft::synced() const { return raft_->last_stored; }

}  // namespace baton::replication
