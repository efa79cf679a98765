#include "tests/replication/simulated_cluster.h"

#include <algorithm>
#include <chrono>
#include <variant>

namespace baton::replication {
namespace {

std::uint64_t DigestAfter(std::uint64_t digest, const LogEntry& entry) {
  return (digest ^ std::hash<std::string_view>()(entry.bytes())) * 0x100000001b3 + entry.term;
}

}  // namespace

SimulatedCluster::Node::Node(SimulatedCluster& cluster, MemberId number)
    : id(number), disk(cluster.now_, cluster.dice_), cluster_(cluster) {}

void SimulatedCluster::Node::Start() {
  RaftOptions options = cluster_.options_;
  options.seed = cluster_.dice_.Below(UINT32_MAX);
  seen_commit_ = 0;
  applied_ = 0;
  digest_ = 0;
  raft_.emplace(id, options, Raft::Env{disk, *this, clock_}, disk.stored());
  Observe();
}

void SimulatedCluster::Node::Crash() {
  raft_.reset();
  reads_.clear();
  transfers_.clear();
  disk.CutPower();
}

void SimulatedCluster::Node::Compact(LogIndex kept) {
  const LogIndex keep_after =
      std::min(applied_ - std::min(applied_, kept), raft_->LogNeededAfter());
  disk.Checkpoint(applied_, keep_after, digest_);
  raft_->Compact(applied_, keep_after);
}

bool SimulatedCluster::Node::StartRead() {
  const Result<Raft::ReadRound> round = raft_->StartRead();
  if (round.ok()) reads_.push_back({*round, raft_->commit(), cluster_.committed_});
  return round.ok();
}

void SimulatedCluster::Node::Send(Message message) {
  EXPECT_OK(message.Check());
  const Vote& vote = disk.stored().vote;
  const auto* const asked = std::get_if<VoteRequest>(&message.body);
  const auto* const answered = std::get_if<VoteReply>(&message.body);
  const bool is_pre_vote = (asked && asked->is_pre_vote) || (answered && answered->is_pre_vote);
  if (!is_pre_vote) {
    EXPECT_EQ(message.term, std::max(vote.term, disk.stored().log.last().term));
    if (asked || (answered && answered->granted)) {
      EXPECT_EQ(vote.candidate, asked ? id : message.to);
    }
  }
  if (const auto* const reply = std::get_if<AppendReply>(&message.body);
      reply != nullptr && reply->rejected == 0) {
    const EntryId last = raft_->log().IdOf(reply->last).value_or(EntryId{reply->last});
    EXPECT_TRUE(disk.HasSynced(last)) << "node " << id << " lacks " << reply->last;
  }

  if (const auto* const append = std::get_if<AppendRequest>(&message.body)) {
    cluster_.counts_.entries_sent += append->entries.size();
    cluster_.counts_.empty_requests += append->entries.empty();
  }
  cluster_.counts_.confirm_requests += std::holds_alternative<ConfirmRequest>(message.body);
  cluster_.network_.Send(message);
}

void SimulatedCluster::Node::SendSnapshot(Message message) {
  EXPECT_EQ(std::get<InstallSnapshot>(message.body).snapshot, disk.stored().log.snapshot());
  ++cluster_.counts_.snapshots_sent;
  cluster_.network_.Send(message, disk.checkpoint_digest(), cluster_.snapshot_time);
  transfers_.emplace(cluster_.now_ + cluster_.snapshot_time, Transfer{message.to, message.term});
}

void SimulatedCluster::Node::RunMillisecond() {
  clock_credit_ += clock_percent;
  clock_.Advance(std::chrono::milliseconds(clock_credit_ / 100));
  clock_credit_ %= 100;
  if (!is_up()) {
    while (cluster_.network_.Take(id)) {
    }
  }
  if (!is_running() || !Observe()) return;

  // First, so that a node which has been paused finds its timeout before its messages.
  raft_->Tick();
  if (!Observe()) return;
  while (const auto delivery = cluster_.network_.Take(id)) {
    if (delivery->checkpoint) disk.StageCheckpoint(*delivery->checkpoint);
    EXPECT_OK(raft_->Receive(delivery->message));
    if (!Observe()) return;
  }
  if (const auto write = disk.Sync()) raft_->OnSynced(*write);
  if (disk.TakeMissedRead()) raft_->OnEntriesRead();
  while (!transfers_.empty() && transfers_.begin()->first <= cluster_.now_) {
    const auto [to, term] = transfers_.extract(transfers_.begin()).mapped();
    raft_->OnSnapshotEnded(to, term, cluster_[to].is_up());
  }
  Observe();
}

bool SimulatedCluster::Node::Observe() {
  if (!raft_->failure().ok()) {
    Crash();
    return false;
  }
  if (raft_->is_leader()) {
    const MemberId first = cluster_.leaders_.emplace(raft_->term(), id).first->second;
    EXPECT_EQ(first, id) << "two leaders in term " << raft_->term();
  }
  if (raft_->commit() != seen_commit_) CheckCommit();
  Apply();
  JudgeReads();
  return true;
}

void SimulatedCluster::Node::CheckCommit() {
  EXPECT_GT(raft_->commit(), seen_commit_) << "on node " << id;
  seen_commit_ = raft_->commit();
  const bool is_news = seen_commit_ > cluster_.committed_;
  cluster_.committed_ = std::max(cluster_.committed_, seen_commit_);
  if (!is_news) return;
  const EntryId last = *raft_->log().IdOf(seen_commit_);
  EXPECT_TRUE(raft_->log().membership().HasQuorum([&](MemberId voter) {
    return cluster_[voter].disk.HasSynced(last);
  })) << "no quorum has entry "
      << last.index;
}

void SimulatedCluster::Node::Apply() {
  std::vector<Applied>& everywhere = cluster_.applied_;
  if (const LogIndex checkpoint = disk.stored().log.snapshot().last.index; checkpoint > applied_) {
    applied_ = checkpoint;
    digest_ = disk.checkpoint_digest();
    ASSERT_EQ(digest_, everywhere.at(applied_).digest) << "node " << id << " at " << applied_;
  }
  while (applied_ < std::min(raft_->commit(), raft_->synced())) {
    const LogEntry& entry = disk.EntryAt(++applied_);
    digest_ = DigestAfter(digest_, entry);
    if (applied_ == everywhere.size()) everywhere.push_back({entry, digest_});
    ASSERT_TRUE(entry == everywhere.at(applied_).entry) << "node " << id << " at " << applied_;
  }
}

void SimulatedCluster::Node::JudgeReads() {
  std::erase_if(reads_, [this](const Read& read) {
    const Raft::ReadState state = raft_->StateOf(read.round);
    if (state == Raft::ReadState::kConfirmed) {
      EXPECT_GE(read.sees, read.must_see) << "a stale read on node " << id;
      ++cluster_.counts_.reads_confirmed;
    }
    cluster_.counts_.reads_deposed += state == Raft::ReadState::kDeposed;
    return state != Raft::ReadState::kWaiting;
  });
}

SimulatedCluster::SimulatedCluster(std::uint64_t seed, const Ids& founders,
                                   const RaftOptions& options)
    : options_(options), dice_(seed) {
  for (const MemberId id : founders) {
    nodes_[id] = std::make_unique<Node>(*this, id);
    nodes_[id]->disk.Found(MembershipOf(founders));
  }
  for (const auto& [id, node] : nodes_) node->Start();
}

SimulatedCluster::Node& SimulatedCluster::operator[](MemberId id) {
  std::unique_ptr<Node>& node = nodes_[id];
  if (node == nullptr) {
    node = std::make_unique<Node>(*this, id);
    node->Start();
  }
  return *node;
}

Ids SimulatedCluster::ids() const {
  Ids all;
  for (const auto& [id, node] : nodes_) all.push_back(id);
  return all;
}

void SimulatedCluster::Run(Millis time) {
  for (const Millis end = now_ + time; now_ < end;) {
    ++now_;
    for (const auto& [id, node] : nodes_) node->RunMillisecond();
  }
}

std::optional<Millis> SimulatedCluster::RunUntil(const std::function<bool()>& done, Millis limit) {
  const Millis start = now_;
  for (; !done(); Run(1)) {
    if (now_ - start >= limit) return std::nullopt;
  }
  return now_ - start;
}

SimulatedCluster::Node* SimulatedCluster::Serving() {
  Node* best = nullptr;
  for (const auto& [id, node] : nodes_) {
    if (!node->is_running() || !(*node)->is_serving()) continue;
    if (best == nullptr || (*node)->term() > (*best)->term()) best = node.get();
  }
  return best;
}

void SimulatedCluster::Isolate(MemberId id) {
  for (const MemberId other : ids()) {
    network_.Cut(id, other);
    network_.Cut(other, id);
  }
}

bool SimulatedCluster::HasApplied(std::string_view data) const {
  return std::ranges::any_of(applied_,
                             [data](const Applied& one) { return one.entry.bytes() == data; });
}

}  // namespace baton::replication
