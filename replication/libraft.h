#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.h"
#include "replication/log_outline.h"
#include "replication/message.h"
#include "replication/options.h"
#include "replication/storage.h"

struct raft;
struct raft_event;

namespace baton::replication {

// The adapter around libraft 0.22.1, which decides elections, whether logs match, and what has
// committed. It does no I/O: each call leaves an Update for the caller to carry out.
//
// The library has defects, and checks nothing that peers send. The workarounds are here, but for
// the conditions on Submit and Transfer, which Raft meets. Each has a test in tests/replication/
// that fails without it. A few write to the library's struct, because no call does the same.
//
// Threads:   one at a time.
// Invariant: log() is the log as libraft sees it, and commit() never falls.
class Libraft {
 public:
  // To be carried out in this order.
  struct Update {
    std::optional<Vote> vote;
    std::optional<Snapshot> snapshot;
    std::vector<LogWrite> writes;
    std::vector<Message> messages;
  };

  Libraft(MemberId self, const RaftOptions& options, const Clock& clock, StoredState stored);
  ~Libraft();
  Libraft(const Libraft&) = delete;
  Libraft& operator=(const Libraft&) = delete;

  Update TakeUpdate();

  // The message has passed its Check, and is no confirmation. Fails, and changes nothing, if it
  // contradicts what this node knows for sure.
  Status Receive(const Message& message);
  // Lets time pass. A follower needs it at election_deadline(), and a leader at each heartbeat.
  void Tick();
  void OnSynced(std::uint64_t write_number);
  // `through` has committed and is synced.
  void Compact(LogIndex through, LogIndex keep_after);

  // For a leader that is not handing over. A membership must wait until the last has committed,
  // and must keep this node as a voter.
  void Submit(LogEntry entry);
  // Likewise. `voter` has synced the whole log.
  void Transfer(MemberId voter);

  Term term() const;
  bool is_leader() const;
  bool is_transferring() const;
  MemberId leader() const;  // Of this term. 0 if there is none, or it has fallen silent.
  Instant election_deadline() const;

  const LogOutline& log() const { return log_; }
  LogIndex commit() const { return commit_; }
  LogIndex synced() const;

 private:
  struct PendingWrite {
    std::uint64_t number;
    LogIndex last;  // How much of the log, as it is now, this write completes.
  };

  void Start(Vote vote);
  // `offered` are the entries that the event carries, if any.
  void Step(raft_event event, std::span<const LogEntry> offered = {});
  void NoteWrite(LogIndex first, std::span<const LogEntry> entries);
  void ClipPendingWrites(LogIndex last);
  // After the steps of each call.
  void Settle();
  void RaiseCommit(LogIndex index);

  Status CheckFromLeader(const Message& message) const;
  void NoteLeader(MemberId leader);
  void StepMessage(const Message& message, std::span<const LogEntry> entries = {});
  void ReceiveAppend(const Message& message, const AppendRequest& request);
  void ReceiveSnapshot(const Message& message, const Snapshot& snapshot);
  void ReceiveVoteRequest(const Message& message);

  const MemberId self_;
  const RaftOptions options_;
  const Clock& clock_;
  const std::unique_ptr<raft> raft_;

  LogOutline log_;
  LogIndex commit_ = 0;
  std::uint64_t writes_ = 0;
  std::deque<PendingWrite> pending_;
  Update update_;

  // The last leader that was heard from.
  MemberId leader_ = 0;
  Term leader_term_ = 0;
  Instant leader_heard_at_;
};

}  // namespace baton::replication
