#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "baton/status.h"
#include "replication/followers.h"
#include "replication/libraft.h"
#include "replication/read_index.h"

namespace baton::replication {

// One node's part in keeping a replicated log. docs/consensus.md explains the rules.
//
// It has no thread, and touches the world only through its Env, so a simulation can run it by seed.
// Its owner hands it each message, each sync and the passing of time, and after any call looks at
// what has changed: the commit index, and whether it serves.
//
// Threads:   one at a time.
// Invariant: every node has the same entries up to its commit(), and a quorum has synced them.
class Raft {
 public:
  struct Env {
    Storage& storage;
    Transport& transport;
    const Clock& clock;
  };

  // A read that waits to hear that this node still leads.
  struct ReadRound {
    Term term = 0;
    std::uint64_t number = 0;
  };
  enum class ReadState : std::uint8_t { kWaiting, kConfirmed, kDeposed };

  // To found a cluster, store its first membership as entry 1, of term 1, on each of its members.
  Raft(MemberId self, const RaftOptions& options, const Env& env, StoredState stored);

  // Fails with INVALID_ARGUMENT, and changes nothing, if no sound member could have sent it.
  Status Receive(const Message& message);
  // Due at next_tick(). An earlier call tells followers sooner of the last commit before a pause.
  void Tick();
  Instant next_tick() const;

  // All writes up to this one are durable.
  void OnSynced(std::uint64_t write_number);
  void OnEntriesRead();
  // For each call of Transport::SendSnapshot, with that message's receiver and term.
  void OnSnapshotEnded(MemberId to, Term term, bool was_sent_whole);

  // A checkpoint now has the entries through `through`, which have committed and are synced here.
  // Only those after `keep_after` will be read again.
  void Compact(LogIndex through, LogIndex keep_after);
  // The owner keeps the entries after this, unless its disk cannot afford them. Otherwise a
  // follower that is taking in a snapshot will need another.
  LogIndex LogNeededAfter() const;
  bool holds_log_for_snapshot() const { return LogNeededAfter() < log().last().index; }

  // The rest of the actions fail with UNAVAILABLE, having done nothing, unless this node serves.

  // The entry has committed once commit() reaches it, if the log then still has that id. A node
  // that stops leading before that cannot tell whether it ever will.
  Result<EntryId> Propose(std::shared_ptr<const std::string> payload,
                          LogEntry::Kind kind = LogEntry::Kind::kData);

  // Once it is confirmed, a read that sees all through the present commit() is linearizable.
  Result<ReadRound> StartRead();
  ReadState StateOf(ReadRound round) const;

  // It is added as a standby, and promoted to a voter once it has caught up. It takes the
  // place of any placeholder with its name. One change is made at a time, so these two also fail
  // while the last has yet to commit.
  Result<EntryId> AddMember(Member member);
  // Refuses the leader itself, and a voter without which too few would be answering.
  Result<EntryId> RemoveMember(MemberId id);
  // The members that would be left. Fails if too few of their voters are answering for a quorum.
  Result<Membership> MembershipWithout(const Member& leaving) const;

  // Hands the lead to this voter, or with 0 to the one that is furthest on. This node stops
  // serving, and starts again if nobody has taken over within about two election timeouts.
  Status TransferLeadership(MemberId to);
  // Whom that would choose now, or why it would fail.
  Result<MemberId> ChooseSuccessor(MemberId to) const;

  Term term() const { return consensus_.term(); }
  bool is_leader() const { return leadership_.has_value(); }
  // Whether it leads, has committed its opening, and is not handing over.
  bool is_serving() const;
  MemberId leader() const { return failure_.ok() ? consensus_.leader() : 0; }  // 0 if unknown.

  const LogOutline& log() const { return consensus_.log(); }
  // Never falls until a restart. It may be ahead of synced(), since others can make a quorum.
  LogIndex commit() const { return consensus_.commit(); }
  LogIndex synced() const { return consensus_.synced(); }
  // The default unless this node leads that one.
  Progress ProgressOf(MemberId id) const;
  bool IsResponsive(MemberId id) const {
    return leadership_ && leadership_->followers.IsResponsive(id);
  }

  // Set once the storage has failed. The node then does nothing more, as if it had crashed.
  const Status& failure() const { return failure_; }

 private:
  struct Handover {
    MemberId to;
    Instant deadline;
  };

  // What lasts for one term in which this node leads.
  struct Leadership {
    explicit Leadership(Raft& raft);

    const Term term;
    const LogIndex opening;
    Followers followers;
    ReadIndex reads;
    Instant next_heartbeat;
    LogIndex commit_at_heartbeat;      // At least the opening.
    std::optional<Handover> handover;  // While the receiver catches up.
  };

  // Ends every call that may have changed something.
  void Settle();
  Status CarryOut(Libraft::Update update);
  void Heartbeat();
  void HandOverIfDrained();
  void PromoteStandby();

  Status CheckServing() const;
  Status CheckCanChangeMembers() const;
  EntryId Submit(LogEntry entry);

  const MemberId self_;
  const RaftOptions options_;
  const Env env_;
  Libraft consensus_;
  std::optional<Leadership> leadership_;
  Status failure_;
};

}  // namespace baton::replication
