// Random work under random faults. SimulatedCluster checks safety all along, and this checks that
// the cluster recovers once the faults stop.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "tests/replication/simulated_cluster.h"
#include "tests/support/seed.h"

namespace baton::replication {
namespace {

constexpr Millis kTimeWithFaults = 30'000;
constexpr Millis kTimeToRecover = 20'000;

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : cluster_(seed, Founders(seed), OptionsFor(seed)) {}

  void Run() {
    while (cluster_.now() < kTimeWithFaults && !testing::Test::HasFailure()) {
      cluster_.Run(1 + dice_.Below(30));
      for (const MemberId id : cluster_.ids()) Work(cluster_[id]);
      if (dice_.OneIn(5)) Disturb(AnyNode());
      if (dice_.OneIn(12)) Administer();
    }
    if (!testing::Test::HasFailure()) ExpectRecovery();
  }

  const SimulatedCluster& cluster() const { return cluster_; }
  std::uint64_t changes() const { return changes_; }

 private:
  using Node = SimulatedCluster::Node;

  static Ids Founders(std::uint64_t seed) {
    Ids ids = {1, 2, 3, 4, 5};
    ids.resize(std::array{3, 1, 3, 2, 5}.at(seed % 5));
    return ids;
  }

  // Half the runs meet the limits of flow control all the time.
  static RaftOptions OptionsFor(std::uint64_t seed) {
    if (seed % 2 == 0) return {};
    return {.message_bytes = 20, .in_flight_bytes = 100, .in_flight_entries = 16};
  }

  // Leaders get more than their share.
  Node& AnyNode() {
    const Ids ids = cluster_.ids();
    Node* const leader = cluster_.Serving();
    if (leader != nullptr && dice_.OneIn(4)) return *leader;
    const auto recent = std::min<std::int64_t>(std::ssize(ids), 5);
    return cluster_[dice_.OneIn(2) ? ids[dice_.Below(std::ssize(ids))]
                                   : ids[ids.size() - 1 - dice_.Below(recent)]];
  }

  // Also on a leader that has been deposed and does not know.
  void Work(Node& node) {
    if (!node.is_up() && dice_.OneIn(40)) node.Start();
    // One that is paused finds this read before the messages that have piled up.
    if (node.is_up() && dice_.OneIn(2)) node.StartRead();
    if (!node.is_running()) return;
    for (auto left = dice_.Below(4); left > 0 && node->is_serving(); --left) {
      ASSERT_OK(node->Propose(Payload(std::to_string(++proposals_))));
    }
    if (dice_.OneIn(100)) node.Compact(dice_.OneIn(3) ? 0 : dice_.Below(100));
  }

  void Disturb(Node& node) {
    SimulatedNetwork& network = cluster_.network();
    const Millis a_while = cluster_.now() + dice_.Below(2000);
    switch (dice_.Below(24)) {
      case 0:
        if (node.is_up()) node.Crash();
        break;
      case 1:
        if (node.is_up()) node.Crash();
        node.Start();
        break;
      case 2:
        return cluster_.Isolate(node.id);
      case 3:
      case 4:
        return network.Cut(node.id, AnyNode().id);
      case 5:
        network.loss_percent = static_cast<int>(dice_.Below(30));
        break;
      case 6:
        network.duplicate_percent = static_cast<int>(dice_.Below(30));
        break;
      case 7:
        network.jitter = dice_.Below(dice_.OneIn(3) ? 400 : 20);
        break;
      case 8:
        node.paused_until = a_while;
        break;
      case 9:
        node.clock_percent = static_cast<int>(30 + dice_.Below(270));
        break;
      case 10:
        node.disk.stalled_until = a_while;
        node.disk.syncs_one_at_a_time = true;
        break;
      case 11:
        node.disk.sync_time = dice_.Below(dice_.OneIn(3) ? 300 : 10);
        break;
      case 12:
        node.disk.read_miss_percent = static_cast<int>(dice_.Below(50));
        break;
      case 13:
        node.disk.fails_next_blocking_write = dice_.OneIn(3);
        break;
      case 14:
        cluster_.snapshot_time = dice_.Below(1000);
        break;
      case 15:
      case 16:
        return network.Heal();
      default:
        return Restore(node);
    }
  }

  void Restore(Node& node) {
    node.clock_percent = 100;
    node.disk.sync_time = 1;
    node.disk.read_miss_percent = 0;
    node.disk.syncs_one_at_a_time = false;
    node.disk.fails_next_blocking_write = false;
    if (!node.is_up()) node.Start();
  }

  // Any of these may be refused.
  void Administer() {
    Node& node = AnyNode();
    if (!node.is_running() || !node->is_serving()) return;
    const std::span<const Member> members = node->log().membership().members();
    const MemberId member = members[dice_.Below(std::ssize(members))].id;
    if (dice_.OneIn(4)) {
      (void)node->TransferLeadership(dice_.OneIn(2) ? 0 : member);
    } else if (dice_.Below(6) < std::ssize(members)) {
      changes_ += node->RemoveMember(member).ok();
    } else if (const MemberId id = cluster_.ids().back() + 1;
               node->AddMember(MemberNumber(id)).ok()) {
      ++changes_;
      cluster_[id];
    }
  }

  bool HaveAllApplied(LogIndex index) {
    Node* const leader = cluster_.Serving();
    return leader != nullptr &&
           std::ranges::all_of((*leader)->log().membership().members(), [&](const Member& member) {
             return member.is_voter && cluster_[member.id].applied() >= index;
           });
  }

  // The work goes on, and a snapshot takes longer than the time between two checkpoints.
  void ExpectRecovery() {
    cluster_.network().Heal();
    cluster_.snapshot_time = 1500;
    for (const MemberId id : cluster_.ids()) Restore(cluster_[id]);
    const Millis settled = cluster_.now() + 4000;  // The pauses, stalls and late duplicates.
    for (LogIndex recent = 0; cluster_.now() < settled || !HaveAllApplied(recent);) {
      ASSERT_LT(cluster_.now(), settled + kTimeToRecover)
          << (cluster_.Serving() ? "a member stays behind" : "nobody leads");
      recent = cluster_.committed();
      if (Node* const leader = cluster_.Serving()) {
        Work(*leader);
        if (dice_.OneIn(10)) leader->Compact(10);
      }
      cluster_.Run(20);
    }

    // The nodes that have been removed still run, and must not disturb it.
    Node& leader = *cluster_.Serving();
    const Term term = leader->term();
    cluster_.Run(2000);
    ASSERT_EQ(leader->term(), term);
    const std::uint64_t reads = cluster_.counts().reads_confirmed;
    ASSERT_TRUE(leader.StartRead());
    ASSERT_OK(leader->Propose(Payload("last")));
    cluster_.Run(10);
    EXPECT_TRUE(cluster_.HasApplied("last"));
    EXPECT_GT(cluster_.counts().reads_confirmed, reads);
    EXPECT_OK(leader->AddMember(MemberNumber(cluster_.ids().back() + 1)));
  }

  SimulatedCluster cluster_;
  Dice& dice_ = cluster_.dice();
  std::uint64_t proposals_ = 0;
  std::uint64_t changes_ = 0;
};

TEST(Consensus, IsSafeUnderFaultsAndRecoversFromThem) {
#ifdef __SANITIZE_ADDRESS__
  const int seeds = TestRounds(10);
#else
  const int seeds = TestRounds(400);
#endif
  std::uint64_t entries = 0;
  std::uint64_t terms = 0;
  std::uint64_t changes = 0;
  std::uint64_t snapshots = 0;
  std::uint64_t reads = 0;
  const std::uint64_t first = TestSeed();
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    Simulation simulation(seed);
    simulation.Run();
    const SimulatedCluster& cluster = simulation.cluster();
    ASSERT_FALSE(HasFailure()) << "at " << cluster.now() << " ms of BATON_TEST_SEED=" << seed;
    entries += cluster.committed();
    terms += cluster.terms_led();
    changes += simulation.changes();
    snapshots += cluster.counts().snapshots_sent;
    reads += cluster.counts().reads_confirmed;
  }
  fmt::print("{} seeds: {} entries, {} leaders, {} changes of members, {} snapshots, {} reads\n",
             seeds, entries, terms, changes, snapshots, reads);
  EXPECT_GT(std::min({terms, changes, snapshots}), 2U * seeds);
  EXPECT_GT(std::min(entries, reads), 100U * seeds);
}

TEST(Consensus, OneSeedGivesOneRun) {
  const std::uint64_t seed = TestSeed();
  const auto run = [](std::uint64_t with) {
    Simulation simulation(with);
    simulation.Run();
    return std::pair(simulation.cluster().digest(), simulation.cluster().counts().entries_sent);
  };
  EXPECT_EQ(run(seed), run(seed));
  EXPECT_NE(run(seed), run(seed + 10));
}

}  // namespace
}  // namespace baton::replication
