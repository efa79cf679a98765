// A node's roles, and the way of an entry through it. node_upkeep.cc has the rest.

#include "replication/node.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "base/coding.h"
#include "base/error.h"

namespace baton::replication {
namespace {

// A follower syncs no more while it has this much to apply, which makes its leader wait.
constexpr std::uint64_t kUnappliedBytesMax = 16 * kMiB;
constexpr std::uint64_t kAppliedAtOnceBytes = kMiB;

}  // namespace

Node::Node(Env env, const NodeOptions& options)
    : env_(std::move(env)),
      options_(options),
      replica_(*env_.database.replica()),
      log_(replica_.log),
      self_(replica_.directory.own_id()),
      // Those who wait for a deposed leader should not wait for its disk, which may have stalled.
      storage_(replica_,
               [this] {
                 if (!lead_) return;
                 StepDown();
                 UpdateView(false);
               }),
      applied_(replica_.applied),
      written_commit_(applied_),
      floor_(log_.SummaryThrough(applied_).floor),
      compacted_(replica_.member_file->state().compacted) {}

Result<std::unique_ptr<Node>> Node::Open(Env env, const NodeOptions& options) {
  std::unique_ptr<Node> node(new Node(std::move(env), options));
  Result<StoredState> stored = node->storage_.Load();
  BATON_TRY(stored);
  node->replica_.leadership.OnRoundWanted([&wake = node->env_.wake] { wake(Job::kConfirm); });

  const std::scoped_lock lock(node->mutex_);
  node->raft_.emplace(node->self_, options.raft,
                      Raft::Env{node->storage_, node->env_.transport, node->env_.clock},
                      *std::move(stored));
  BATON_TRY(node->raft_->failure());
  node->Settle();
  node->UpdateView(true);
  return node;
}

void Node::Stop() {
  const std::scoped_lock lock(mutex_);
  if (ended_.ok()) End(Error(Code::kUnavailable, "the server is shutting down"), false);
}

void Node::Seal() {
  const std::scoped_lock lock(mutex_);
  const NodeStorage::Flush seal = storage_.Seal(applied_);
  // After a failure, nobody knows what the files hold.
  const bool is_sound = !writing_since_ && !storage_.is_installed();
  if (is_sound && (!is_sealed_ || written_commit_ < seal.commit) && log_.MakeRoom(0)) {
    (void)log_.Write(seal.previous, {}, seal.commit);  // Nothing rests on it.
  }
}

void Node::End(Status why, bool needs_reload) {
  if (lead_ && !lead_->closed_at) CloseToCommits();
  lead_.reset();
  takes_records_ = false;
  has_writes_ = false;
  log_.SetWaitsFail(true);
  env_.database.log().StopWaitingForRoom();
  ended_ = std::move(why);
  needs_reload_ = needs_reload;
  UpdateView(true);
}

Status Node::Receive(const Message& message) {
  if (std::holds_alternative<InstallSnapshot>(message.body)) {
    return Error(Code::kInvalidArgument, "a peer has sent a snapshot without its files");
  }
  if (const auto* const append = std::get_if<AppendRequest>(&message.body)) {
    for (const LogEntry& entry : append->entries) {
      const Status sound = FollowerApplier::Check(entry);
      if (!sound.ok()) {
        return Error(Code::kInvalidArgument, "in a peer's entry, {}", sound.message());
      }
    }
  }
  return Deliver(message);
}

Status Node::Deliver(const Message& message) {
  const std::scoped_lock lock(mutex_);
  if (!ended_.ok()) return {};
  Status received = raft_->Receive(message);
  if (const auto* const append = std::get_if<AppendRequest>(&message.body);
      append != nullptr && received.ok()) {
    catch_up_.NoteCommitted(append->commit, env_.clock.Now());
  }
  Settle();
  return received;
}

void Node::Settle() {
  if (!ended_.ok()) return;
  if (!raft_->failure().ok()) return End(raft_->failure(), storage_.is_installed());
  if (lead_ && (!raft_->is_leader() || raft_->term() != lead_->term)) StepDown();
  if (const std::optional<LogIndex> superseded = storage_.TakeSuperseded();
      superseded && ended_.ok()) {
    if (*superseded <= applied_) {
      End(Error(Code::kCorruption, "a peer's log contradicts entry {}, which has committed",
                *superseded),
          false);
    } else if (*superseded <= own_through_) {
      End(Error(Code::kAborted, "the new leader lacks the last commits that it made"), true);
    }
  }
  if (!ended_.ok()) return;

  if (!lead_ && raft_->is_serving() && !is_applying_ &&
      raft_->log().IdOf(applied_)->term == raft_->term()) {
    BeginLeading();
  }
  if (lead_ && lead_->closed_at) ContinueHandover();
  PublishOwn();
  if (lead_) ConfirmReads();

  if (storage_.has_writes() && !has_writes_.exchange(true)) env_.wake(Job::kFlush);
  if (has_entries_to_apply() && !is_applying_) env_.wake(Job::kApply);
  if (storage_.has_wanted() && env_.clock.Now() >= next_fetch_) env_.wake(Job::kFetch);
  UpdateView(false);
}

// Leading.

// The term's opening has been applied, and with it all that any earlier leader has acknowledged.
void Node::BeginLeading() {
  lead_ = {raft_->term(), env_.database.log().stats().short_of_room};
  OpenToCommits();
}

void Node::OpenToCommits() {
  lead_->closed_at.reset();
  lead_->is_transferring = false;
  replica_.leases.RestartClocks();  // Renewals are in no log, and went to another node or failed.
  log_.Open();
  takes_records_ = true;
  replica_.leadership.Begin();
}

void Node::CloseToCommits() {
  lead_->closed_at = log_.Close();
  lead_->round.reset();
  replica_.leadership.End();
}

void Node::StepDown() {
  if (!lead_->closed_at) CloseToCommits();
  const bool has_lost_records = log_.taken() < *lead_->closed_at;
  lead_.reset();
  takes_records_ = false;
  storage_.ForgetFetched();
  if (has_lost_records) {
    End(Error(Code::kAborted, "it was deposed with commits that had not reached its log"), true);
  } else if (applied_ < own_through_) {
    log_.SetWaitsFail(true);
  }
}

void Node::ProposeRecords() {
  while (lead_ && !lead_->is_transferring) {
    std::string records = log_.TakeRecords();
    if (records.empty()) return;
    // It serves until it is deposed or told to transfer, and Settle has seen neither.
    own_through_ = raft_->Propose(std::make_shared<const std::string>(std::move(records)))->index;
  }
}

// Memory has these already, so they need only be shown.
void Node::PublishOwn() {
  const LogIndex last = lead_ ? applicable() : std::min(applicable(), own_through_);
  if (applied_ >= last) return;
  while (applied_ < last) {
    const LogEntry& entry = storage_.At(applied_ + 1);
    log_.Publish(entry);
    NoteApplied(entry);
  }
  if (!lead_ && applied_ == own_through_) log_.SetWaitsFail(false);
}

void Node::NoteApplied(const LogEntry& entry) {
  ++applied_;
  if (entry.kind == LogEntry::Kind::kCompaction) {
    floor_ = std::max(floor_, std::min(Decoder(entry.bytes()).Varint(), env_.database.durable()));
  }
  // A segment that ends with such an entry cannot be cut until the position has moved on.
  if (lead_ && entry.length() == 0) lead_->needs_fence = true;
}

void Node::Confirm() {
  const std::scoped_lock lock(mutex_);
  if (lead_) ConfirmReads();
}

// A round also waits for D to reach what had committed as it began. A quorum need not include our
// own disk, so a follower may have shown a watcher more than we can show yet.
void Node::ConfirmReads() {
  while (!lead_->closed_at) {
    if (lead_->round) {
      const bool is_confirmed = raft_->StateOf(*lead_->round) == Raft::ReadState::kConfirmed;
      if (!is_confirmed || applied_ < lead_->commit_at_round) return;
      lead_->round.reset();
      replica_.leadership.EndRound();
    }
    if (!replica_.leadership.StartRound()) return;
    lead_->round = *raft_->StartRead();
    lead_->commit_at_round = raft_->commit();
  }
}

void Node::BeginHandover(MemberId successor) {
  lead_->successor = successor;
  CloseToCommits();
}

void Node::ContinueHandover() {
  if (!lead_->is_transferring) {
    ProposeRecords();  // Not left to the flusher, whose disk may be the reason.
    if (log_.taken() < *lead_->closed_at) return;
    lead_->is_transferring = raft_->TransferLeadership(lead_->successor).ok();
  }
  if (raft_->is_serving()) OpenToCommits();  // Nobody has taken over.
}

// Writing.

bool Node::has_flush() const {
  return has_writes_ || (takes_records_ && log_.has_records_due()) || log_.wants_flush();
}

std::optional<NodeStorage::Flush> Node::NextFlush() {
  const std::scoped_lock lock(mutex_);
  has_writes_ = ended_.ok();  // So that Settle does not wake the caller.
  ProposeRecords();
  Settle();
  is_held_up_ = !ended_.ok();
  if (is_held_up_) return std::nullopt;
  has_writes_ = storage_.has_writes();

  const Instant now = env_.clock.Now();
  NodeStorage::Flush flush = storage_.NextFlush(std::max(raft_->commit(), applied_));
  const bool seal_is_due =
      (!is_sealed_ || written_commit_ < flush.commit) && now - written_at_ >= options_.seal_after;
  if (flush.entries.empty() && !seal_is_due && !log_.wants_flush()) return std::nullopt;
  is_held_up_ = storage_.BytesBetween(applied_, applicable()) > kUnappliedBytesMax ||
                !log_.MakeRoom(flush.bytes);
  if (is_held_up_) return std::nullopt;
  writing_since_ = now;
  return flush;
}

void Node::Write(NodeStorage::Flush flush) {
  const LogIndex last = flush.previous + flush.entries.size();
  const Status written = log_.Write(flush.previous, std::move(flush.entries), flush.commit);

  const std::scoped_lock lock(mutex_);
  if (!written.ok()) {
    if (ended_.ok()) End(written, false);
    return;
  }
  writing_since_.reset();
  written_at_ = env_.clock.Now();
  written_commit_ = flush.commit;
  is_sealed_ = flush.last_write == 0;
  storage_.OnFlushed(last, flush.last_write);
  if (!ended_.ok()) return;
  has_writes_ = storage_.has_writes();
  raft_->OnSynced(flush.last_write);
  Settle();
}

// Following.

bool Node::has_entries_to_apply() const {
  return ended_.ok() && !lead_ && own_through_ <= applied_ && applied_ < applicable();
}

bool Node::Apply() {
  std::vector<LogEntry> entries;
  std::unique_lock lock(mutex_);
  if (!has_entries_to_apply()) return false;
  for (LogIndex index = applied_;
       index < applicable() && storage_.BytesBetween(applied_, index) < kAppliedAtOnceBytes;) {
    entries.push_back(storage_.At(++index));
  }
  is_applying_ = true;
  lock.unlock();

  Status outcome;
  auto next = entries.begin();
  for (; next != entries.end(); ++next) {
    outcome = replica_.applier.Apply(*next, env_.database.durable());
    if (!outcome.ok()) break;
    log_.Publish(*next);
    replica_.leadership.NoteStamp(replica_.applier.newest_stamp());
  }

  lock.lock();
  std::for_each(entries.begin(), next, std::bind_front(&Node::NoteApplied, this));
  const bool is_blocked = outcome.code() == Code::kLockBusy;
  if (!outcome.ok() && !is_blocked && ended_.ok()) End(outcome, false);
  is_applying_ = false;
  if (is_blocked) return false;  // The next tick tries again.
  storage_.ForgetThrough(applied_);
  Settle();
  return has_entries_to_apply();
}

}  // namespace baton::replication
