// One story each, on a simulated cluster. Times are simulated too, so they can be asserted.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "tests/replication/simulated_cluster.h"

namespace baton::replication {
namespace {

class Replicas : public testing::Test {
 protected:
  using Node = SimulatedCluster::Node;

  Replicas() { Found({1, 2, 3}); }

  void Found(const Ids& founders, const RaftOptions& options = {}, std::uint64_t seed = 1) {
    cluster = std::make_unique<SimulatedCluster>(seed, founders, options);
    AwaitLeader();
    cluster->Run(100);
  }

  Node& AwaitLeader(const Node* other_than = nullptr) {
    BATON_CHECK(cluster->RunUntil(
        [&] { return cluster->Serving() != nullptr && cluster->Serving() != other_than; }));
    return leader();
  }

  Node& leader() { return *cluster->Serving(); }
  // The first or second of the founders that do not lead.
  Node& follower(int which) { return (*cluster)[(leader().id + which) % 3 + 1]; }

  // How long it took.
  Millis Commit(std::string data = "data") {
    Node& node = leader();
    const EntryId id = Must(node->Propose(Payload(std::move(data))));
    const auto time = cluster->RunUntil([&] { return node->commit() >= id.index; });
    EXPECT_TRUE(time);
    return time.value_or(-1);
  }

  bool CatchesUp(Node& node) {
    return cluster->RunUntil([&] { return node.applied() == cluster->committed(); }).has_value();
  }

  bool IsPromoted(MemberId id) {
    return cluster->RunUntil([&] {
      Node* const node = cluster->Serving();
      return node != nullptr && (*node)->log().membership().IsVoter(id) &&
             (*node)->log().membership_index() <= (*node)->commit();
    }) != std::nullopt;
  }

  std::unique_ptr<SimulatedCluster> cluster;
};

// There, one sync and back. The leader's own sync runs beside that.
TEST_F(Replicas, CommitTakesOneRoundTripAlsoAfterAPause) {
  for (const MemberId id : cluster->ids()) (*cluster)[id].disk.sync_time = 10;
  for (int i = 0; i < 50; ++i) {
    if (i % 10 == 0) {
      follower(0).Crash();
      follower(0).Start();
    }
    cluster->Run(cluster->dice().Below(1000));
    ASSERT_EQ(Commit(), 12);
  }
}

TEST_F(Replicas, OneRoundTripCoversAThousandEntries) {
  cluster->network().latency = 20;
  for (int i = 1; i < 1000; ++i) ASSERT_OK(leader()->Propose(Payload("data")));
  EXPECT_EQ(Commit(), 41);
}

TEST_F(Replicas, SlowFollowerIsSentEachEntryOnceAndNoMoreThanItsWindow) {
  Found({1, 2, 3}, {.message_bytes = 1000, .in_flight_bytes = 10'000});
  follower(0).disk.stalled_until = cluster->now() + 5000;
  const std::uint64_t before = cluster->counts().entries_sent;
  for (int i = 0; i < 100; ++i) Commit(std::string(1000, 'v'));
  cluster->Run(4000);
  EXPECT_EQ(cluster->counts().entries_sent - before, 110U);
  EXPECT_TRUE(CatchesUp(follower(0)));
  EXPECT_EQ(cluster->counts().entries_sent - before, 200U);
}

TEST_F(Replicas, OneLossHasWhatFollowsItSentAgainOnce) {
  cluster->network().latency = 20;
  const SimulatedCluster::Counts before = cluster->counts();
  const MemberId unlucky = follower(0).id;
  cluster->network().Cut(leader().id, unlucky);
  ASSERT_OK(leader()->Propose(Payload("lost on the way")));
  cluster->network().Mend(leader().id, unlucky);
  for (int i = 1; i < 30; ++i) {
    ASSERT_OK(leader()->Propose(Payload("data")));
    cluster->Run(1);
  }
  cluster->Run(471);
  EXPECT_EQ(follower(0).applied(), leader()->log().last().index);
  EXPECT_EQ(cluster->counts().entries_sent - before.entries_sent, 3U * 30);
  EXPECT_EQ(cluster->counts().empty_requests - before.empty_requests, 2U * 10 + 2)
      << "ten heartbeats each, one probe, and news of the last commit for the lucky follower";
}

TEST_F(Replicas, MinorityCommitsNothingAndLosesWhatItWasGiven) {
  Node& old = leader();
  cluster->Isolate(old.id);
  ASSERT_OK(old->Propose(Payload("lost")));
  AwaitLeader(&old);
  Commit("kept");
  cluster->Run(1000);
  EXPECT_ERROR(old->Propose(Payload("refused")), Code::kUnavailable, "not the leader");

  const Term term = leader()->term();
  cluster->Run(20'000);
  cluster->network().Heal();
  EXPECT_TRUE(CatchesUp(old));
  EXPECT_EQ(leader()->term(), term);
  EXPECT_EQ(old->leader(), leader().id);
  EXPECT_FALSE(cluster->HasApplied("lost"));
}

TEST_F(Replicas, FailoverTakesLittleMoreThanAnElectionTimeout) {
  std::vector<Millis> times;
  for (int seed = 0; seed < 200; ++seed) {
    Found({1, 2, 3}, {}, seed);
    Commit();
    leader().Crash();
    const Millis start = cluster->now();
    AwaitLeader();
    Commit();
    times.push_back(cluster->now() - start);
  }
  std::ranges::sort(times);
  fmt::print("median {} ms, slowest {} ms\n", times[100], times.back());
  EXPECT_LT(times[100], 700);
  EXPECT_LT(times[190], 1000);
}

TEST_F(Replicas, FollowerThatHearsNoLeaderCannotDeposeIt) {
  const Term term = leader()->term();
  cluster->network().Cut(leader().id, follower(0).id);
  cluster->Run(20'000);
  EXPECT_EQ(leader()->term(), term);
}

TEST_F(Replicas, ReadsThatArriveTogetherShareARound) {
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(leader().StartRead());
  cluster->Run(5);
  EXPECT_EQ(cluster->counts().reads_confirmed, 1000U);
  EXPECT_EQ(cluster->counts().confirm_requests, 3U) << "the first began a round of its own";
}

TEST_F(Replicas, ReadsAskOneFollowerAndMoveOnWithinAHeartbeatIfItIsGone) {
  for (int gone = 0; gone < 2; ++gone) {
    follower(gone).Crash();
    ASSERT_TRUE(leader().StartRead());
    cluster->Run(55);
    const SimulatedCluster::Counts before = cluster->counts();
    ASSERT_TRUE(leader().StartRead());
    cluster->Run(3);
    EXPECT_EQ(cluster->counts().reads_confirmed, 2U * (gone + 1));
    EXPECT_EQ(cluster->counts().confirm_requests - before.confirm_requests, 1U);
    follower(gone).Start();
    cluster->Run(100);
  }
}

TEST_F(Replicas, LeaderThatSleptThroughAnElectionConfirmsNoRead) {
  Node& old = leader();
  cluster->Isolate(old.id);
  old.clock_percent = 0;
  AwaitLeader(&old);
  Commit();
  ASSERT_TRUE(old.StartRead());
  cluster->network().Heal();
  old.clock_percent = 100;
  cluster->Run(200);
  EXPECT_EQ(cluster->counts().reads_confirmed, 0U);
  EXPECT_EQ(cluster->counts().reads_deposed, 1U);
}

TEST_F(Replicas, RoundThatBeganBeforeAReadDoesNotConfirmIt) {
  Node& old = leader();
  ASSERT_TRUE(old.StartRead());
  old.paused_until = cluster->now() + 3000;
  old.clock_percent = 0;
  AwaitLeader(&old);
  Commit();
  ASSERT_TRUE(old.StartRead());
  cluster->Run(3000);
  EXPECT_EQ(cluster->counts().reads_confirmed, 1U);
  EXPECT_EQ(cluster->counts().reads_deposed, 1U);
}

TEST_F(Replicas, FollowerBehindTheLogGetsOneSnapshotHoweverLongThatTakes) {
  Node& behind = follower(0);
  behind.Crash();
  for (int i = 0; i < 20; ++i) Commit();
  leader().Compact(5);
  cluster->Run(2000);
  EXPECT_EQ(cluster->counts().snapshots_sent, 0U);

  const Term term = leader()->term();
  cluster->snapshot_time = 8000;
  behind.Start();
  cluster->Run(100);
  while (leader()->ProgressOf(behind.id).is_receiving_snapshot) {
    Commit();
    leader().Compact(0);
    cluster->Run(100);
  }
  EXPECT_TRUE(CatchesUp(behind));
  cluster->Run(2000);
  EXPECT_EQ(cluster->counts().snapshots_sent, 1U);
  EXPECT_EQ(leader()->term(), term);
  EXPECT_EQ(leader()->LogNeededAfter(), cluster->committed());
  behind->Compact(1, 1);  // A checkpoint of its own, which the snapshot has overtaken.
  EXPECT_GT(behind->log().base().index, 20U);
}

class RestoredReplica : public Replicas {
 protected:
  RestoredReplica() {
    behind.Crash();
    for (int i = 0; i < 20; ++i) Commit();
    leader().Compact(0);
    cluster->snapshot_time = 1000;
    behind.Start();
    cluster->Run(500);
    Commit();
    EXPECT_TRUE(HoldsLog());
  }

  bool HoldsLog() { return leader()->holds_log_for_snapshot(); }

  Node& behind = follower(0);
};

TEST_F(RestoredReplica, HasNoLogKeptForItIfItDiesInTheTransfer) {
  behind.Crash();
  cluster->Run(1000);
  EXPECT_FALSE(HoldsLog());
  EXPECT_TRUE(leader()->ProgressOf(behind.id).needs_snapshot);
  behind.Start();
  EXPECT_TRUE(CatchesUp(behind));
  cluster->Run(100);
  EXPECT_FALSE(leader()->ProgressOf(behind.id).needs_snapshot);
}

TEST_F(RestoredReplica, HasTheLogKeptThroughASilenceLateInALongCatchUp) {
  const Millis load_timeout = RaftOptions().load_timeout.count();
  for (std::uint32_t i = 0; i < 2 * RaftOptions().in_flight_entries; ++i) {
    ASSERT_OK(leader()->Propose(Payload("data")));
  }
  behind.disk.stalled_until = cluster->now() + 10 * load_timeout;
  cluster->Run(load_timeout + 5000);
  behind.Crash();
  cluster->Run(5000);
  EXPECT_TRUE(HoldsLog());
  cluster->Run(load_timeout);
  EXPECT_FALSE(HoldsLog());
}

TEST_F(Replicas, LongRunOfLostEntriesIsReplacedInAFewRoundTrips) {
  Node& old = leader();
  cluster->Isolate(old.id);
  for (int i = 0; i < 1000; ++i) ASSERT_OK(old->Propose(Payload("lost")));
  Node& second = AwaitLeader(&old);
  for (int i = 0; i < 1000; ++i) Commit();
  ASSERT_OK(second->TransferLeadership(0));  // The third starts to probe at the end of its log.
  AwaitLeader(&second);
  cluster->network().Heal();
  EXPECT_TRUE(cluster->RunUntil([&] { return old.applied() == cluster->committed(); }, 100));
}

TEST_F(Replicas, NewLeaderPromotesNoStandbyThatIsBehind) {
  Found({1});
  Node& first = leader();
  Node& standby = (*cluster)[2];
  const EntryId added = Must(first->AddMember(MemberNumber(2)));
  ASSERT_TRUE(cluster->RunUntil([&] { return standby->synced() == added.index; }));
  standby.disk.stalled_until = cluster->now() + 3000;
  Commit();
  first.Crash();
  first.Start();
  cluster->Run(1000);
  EXPECT_FALSE(first->log().membership().IsVoter(2));
  EXPECT_TRUE(IsPromoted(2));
}

TEST_F(Replicas, LeaderWithAStalledDiskCanHandOver) {
  Node& old = leader();
  old.disk.stalled_until = cluster->now() + 60'000;
  Commit();
  ASSERT_OK(old->TransferLeadership(0));
  EXPECT_TRUE(cluster->RunUntil([&] { return cluster->Serving() && !old->is_leader(); }, 600));
}

TEST_F(Replicas, EntriesKeptBehindACheckpointSpareASnapshot) {
  Node& behind = follower(0);
  behind.Crash();
  for (int i = 0; i < 20; ++i) Commit();
  leader().Compact(20);
  behind.Start();
  EXPECT_TRUE(CatchesUp(behind));
  EXPECT_EQ(cluster->counts().snapshots_sent, 0U);
}

TEST_F(Replicas, OneNodeGrowsToThreeAndThenLeaves) {
  Found({1});
  Node& first = leader();
  Commit();
  first.Compact(0);
  for (const MemberId id : {2, 3}) {
    ASSERT_OK(first->AddMember(MemberNumber(id)));
    EXPECT_ERROR(first->AddMember(MemberNumber(9)), Code::kUnavailable, "yet to commit");
    cluster->Run(2000);
    EXPECT_FALSE(first->log().membership().IsVoter(id)) << "it has not started";
    Commit();
    (*cluster)[id];
    ASSERT_TRUE(IsPromoted(id));
  }

  EXPECT_ERROR(first->RemoveMember(1), Code::kInvalidArgument, "transfer the lead first");
  ASSERT_OK(first->TransferLeadership(0));
  ASSERT_OK(AwaitLeader(&first)->RemoveMember(1));
  first.Crash();
  Commit();
  EXPECT_EQ(leader()->log().membership(), MembershipOf({2, 3}));
}

TEST_F(Replicas, ChangeThatCannotWorkIsRefusedByName) {
  EXPECT_ERROR(leader()->AddMember({9, "n2", "host:1"}), Code::kInvalidArgument,
               "already a member named \"n2\"");
  EXPECT_ERROR(leader()->RemoveMember(9), Code::kInvalidArgument, "no such member");
  EXPECT_ERROR(leader()->TransferLeadership(9), Code::kInvalidArgument, "no such member");
  EXPECT_ERROR(follower(0)->RemoveMember(follower(1).id), Code::kUnavailable, "not the leader");

  follower(0).Crash();
  cluster->Run(600);
  EXPECT_ERROR(leader()->TransferLeadership(follower(0).id), Code::kUnavailable, "not answering");
  EXPECT_ERROR(leader()->RemoveMember(follower(1).id), Code::kUnavailable, "too few voters");
  EXPECT_OK(leader()->RemoveMember(follower(0).id));
}

TEST_F(Replicas, HandoverWaitsForEntriesInFlightAndLosesNone) {
  Node& old = leader();
  Node& next = follower(0);
  next.disk.sync_time = 20;
  EntryId last;
  for (int i = 0; i < 5; ++i) {
    last = Must(old->Propose(Payload("data")));
    cluster->Run(3);
  }
  ASSERT_OK(old->TransferLeadership(next.id));
  EXPECT_ERROR(old->Propose(Payload("refused")), Code::kUnavailable, "handing over");
  ASSERT_TRUE(cluster->RunUntil([&] { return !old->is_leader(); }, 30));
  EXPECT_EQ(old->commit(), last.index);
  EXPECT_TRUE(cluster->RunUntil([&] { return next->is_serving(); }, 30));
}

TEST_F(Replicas, LeaderServesAgainIfNobodyTakesOver) {
  for (const bool is_drained : {true, false}) {
    Node& old = leader();
    Node& next = follower(0);
    next.Crash();
    if (!is_drained) Commit();
    ASSERT_OK(old->TransferLeadership(next.id));
    EXPECT_FALSE(old->is_serving());
    EXPECT_TRUE(cluster->RunUntil([&] { return old->is_serving(); }, 1100));
    next.Start();
    cluster->Run(100);
  }
}

TEST_F(Replicas, NodeThatCannotStoreItsVoteCastsNone) {
  Node& failing = follower(0);
  Node& other = follower(1);
  failing.disk.fails_next_blocking_write = true;
  leader().Crash();
  cluster->Run(5000);
  EXPECT_FALSE(failing.is_up());
  EXPECT_FALSE(other->is_leader());
  failing.Start();
  AwaitLeader();
  Commit();
}

// The leader promotes a standby, and crashes before its own sync. The others have that entry.
TEST_F(Replicas, ChangeThatTheLeaderLosesLeavesTheClusterALeader) {
  for (const Ids& founders : {Ids{1}, Ids{1, 2}}) {
    Found(founders);
    Node& old = leader();
    (*cluster)[3];
    ASSERT_OK(old->AddMember(MemberNumber(3)));
    ASSERT_TRUE(cluster->RunUntil([&] { return old->log().membership_index() <= old->commit(); }));
    old.disk.stalled_until = cluster->now() + 200;
    old.disk.keeps_unsynced = false;
    ASSERT_TRUE(cluster->RunUntil([&] { return (*cluster)[3]->log().membership().IsVoter(3); }));
    cluster->Run(10);
    old.Crash();
    old.Start();
    EXPECT_FALSE(old->log().membership().IsVoter(3));
    EXPECT_TRUE(IsPromoted(3));
    Commit();
  }
}

}  // namespace
}  // namespace baton::replication
