#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "replication/catch_up.h"
#include "replication/node_storage.h"
#include "replication/raft.h"
#include "replication/view.h"
#include "txn/database.h"

namespace baton::replication {

struct NodeOptions {
  RaftOptions raft;
  std::uint64_t retained_bytes_max = kGiB;  // Of log, for members that lag or are away.
  std::chrono::milliseconds seal_after{200};
  // A leader whose disk has kept a write waiting for this long hands over.
  std::chrono::milliseconds stall_timeout{3000};
};

// Joins one Database to its cluster. docs/replication.md follows a commit through it.
//
// While it leads, its engine commits as a lone server's does, and is ahead of the log: versions are
// installed and locks pass on before there is an entry, let alone a quorum. The node makes entries
// of those records, and raises D as they commit. While it follows, its engine is behind the log,
// and gets each entry once that has committed.
//
// So only a deposed leader can have versions in memory that will never commit. It cannot tell at
// first, and just keeps D below them. If they commit after all, it has lost nothing. If they are
// superseded it *ends*, and its owner opens the directory again, as it does after a snapshot.
// Undoing them in place would be quicker, but is a second kind of recovery, for an event that is
// rare and leaves a quorum at work.
//
// It has no thread. Its work comes as jobs, which NodeThreads or a simulation run.
//
// Threads:  any method, from any thread, but each job from one at a time. All but view() and
//           has_flush() may wait for the disk.
// Lifetime: Stop comes before its Env goes.
class Node {
 public:
  enum class Job : std::uint8_t { kFlush, kApply, kFetch, kCompact, kConfirm };

  // The callbacks and the transport must not call back, or wait.
  struct Env {
    Database& database;
    Transport& transport;
    const Clock& clock;
    std::function<void(Job)> wake;    // That job has work.
    std::function<void()> on_change;  // In the leader, the members or the tenure, or it has ended.
  };

  static Result<std::unique_ptr<Node>> Open(Env env, const NodeOptions& options);

  // Fails all who wait for it, and does nothing from then on. A job that is under way may finish.
  void Stop();
  // After Stop, when no job is under way. Spares the next start from waiting for a leader to say
  // what has committed.
  void Seal();

  // A few milliseconds old, except for what on_change tells of.
  std::shared_ptr<const View> view() const;

  // From the other members. Both fail with INVALID_ARGUMENT for what none of them could have sent.
  Status Receive(const Message& message);
  // For an InstallSnapshot, whose files are in place. It ends the node, unless it is not needed.
  Status ReceiveSnapshot(const Message& message) { return Deliver(message); }
  void OnSnapshotEnded(MemberId to, Term term, bool was_sent_whole);

  // The jobs.

  void Tick();  // Every few milliseconds.
  // kFlush, in two steps. The first makes entries of a leader's new records, and sends those on.
  bool has_flush() const;
  std::optional<NodeStorage::Flush> NextFlush();
  void Write(NodeStorage::Flush flush);
  // Whether NextFlush has kept one back, as for lack of room. If so, try again in a while.
  bool is_held_up() const { return is_held_up_; }
  // These return whether there may be more to do at once.
  bool Apply();
  bool Fetch();
  void Compact();
  void Confirm();

  // For operators. They fail as NotLeader unless this node serves, and return once the change has
  // begun. The view tells how it ends.

  // Makes a place that a new node of that name may take.
  Status AddMember(const std::string& name, const std::string& address);
  // Gives a node that place, or a new one if it knows its address.
  Status Join(const Member& node);
  Status RemoveMember(const std::string& name);
  Status CheckOthersHaveQuorum();  // Whether they could remove this node.
  // With no name, to the voter that is furthest on. Commits that are under way are finished first.
  Status HandOver(const std::string& name);
  Status CheckHandOver(const std::string& name);  // Whether that would begin.
  Status RequestCompaction(Position floor);

 private:
  // From when the engine may commit until the node is deposed.
  struct Lead {
    Term term;
    bool began_short_of_room;
    bool needs_fence = false;
    std::optional<Raft::ReadRound> round;
    LogIndex commit_at_round = 0;
    // In a handover: where the engine's records end, to whom, and whether consensus has been told.
    std::optional<Position> closed_at;
    MemberId successor = 0;
    bool is_transferring = false;
  };

  Node(Env env, const NodeOptions& options);

  Status Deliver(const Message& message);

  // All the rest under the mutex.

  // Ends every call that may have changed something.
  void Settle();
  void End(Status why, bool needs_reload);
  void UpdateView(bool always);
  void FillMembers(View& view) const;

  void BeginLeading();
  void OpenToCommits();
  void CloseToCommits();
  void StepDown();
  void ProposeRecords();
  void PublishOwn();
  void NoteApplied(const LogEntry& entry);
  void ConfirmReads();
  Result<MemberId> ChooseSuccessor(const std::string& name) const;
  void BeginHandover(MemberId successor);
  void ContinueHandover();

  LogIndex applicable() const { return std::min(raft_->commit(), raft_->synced()); }
  bool has_entries_to_apply() const;
  void KeepHouse();
  void FollowCheckpoints();
  void HandOverIfUnfit();
  Status CheckServing() const;
  template <typename Change>
  Status RunChange(Change change);

  const Env env_;
  const NodeOptions options_;
  Replica& replica_;
  wal::ReplicatedLog& log_;
  const MemberId self_;

  std::atomic<bool> has_writes_ = false;
  std::atomic<bool> takes_records_ = false;
  std::atomic<bool> is_held_up_ = false;

  std::mutex mutex_;  // Taken before the engine's locks, and the transport's.
  NodeStorage storage_;
  std::optional<Raft> raft_;
  std::optional<Lead> lead_;
  Status ended_;
  bool needs_reload_ = false;

  LogIndex applied_;  // Memory has the entries through here, and D is where that one ends.
  // The last entry that came from our memory, which is ahead until that is applied.
  LogIndex own_through_ = 0;
  bool is_applying_ = false;
  CatchUp catch_up_;

  std::optional<Instant> writing_since_;
  Instant written_at_;
  bool is_sealed_ = true;
  LogIndex written_commit_;

  Instant next_housekeeping_;
  Instant next_abdication_;
  Instant next_fetch_;
  Instant next_compaction_;
  Position floor_;  // The highest that an applied entry has asked for.
  Position compacted_;
  std::uint64_t compaction_tries_ = 0;
  Status compaction_failure_;
  std::uint64_t snapshots_sent_ = 0;

  mutable std::mutex view_mutex_;  // A leaf. Changing the view takes both.
  std::shared_ptr<const View> view_ = std::make_shared<const View>();
  LogIndex viewed_membership_ = 0;
  Term viewed_leader_term_ = 0;
};

}  // namespace baton::replication
