// The real engine, log and consensus under random work and random faults. A seed decides it all.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <list>
#include <map>

#include "tests/checker/checker.h"
#include "tests/simulation/observer.h"
#include "tests/simulation/simulated_client.h"
#include "tests/support/seed.h"

namespace baton::simulation {
namespace {

using history::History;

constexpr Millis kTimeWithFaults = 12'000;
constexpr Millis kTimeToRecover = 60'000;
constexpr int kClients = 8;

std::string Describe(const std::vector<Item>& items) {
  std::string text;
  for (const Item& item : items) {
    text += fmt::format("{}={}@{} ", item.key, item.value, item.version);
  }
  return text;
}

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : world_(seed, std::array{3, 3, 1, 3, 5}.at(seed % 5)) {
    // Then whoever has been away for a checkpoint needs a snapshot.
    if (dice_.OneIn(2)) world_.node_options.retained_bytes_max = 0;
    if (dice_.OneIn(3)) world_.node_options.raft.message_bytes = 100;
    for (int i = 0; i < kClients; ++i) clients_.emplace_back(world_, i, mix_);
  }

  void Run() {
    while (world_.now < kTimeWithFaults) {
      RunFor(1 + dice_.Below(30));
      Observe(world_.Any());
      if (dice_.OneIn(12)) Disturb(AnyMachine());
      if (dice_.OneIn(40)) Administer();
    }
    Recover();
    Judge();
  }

  const Surroundings::Counts& counts() const { return world_.counts; }
  std::uint64_t changes_of_members() const { return changes_; }
  std::uint64_t commits() const { return commits_; }
  const std::string& outcome() const { return outcome_; }

 private:
  void RunFor(Millis time) {
    for (; time > 0; --time) {
      world_.Step();
      for (SimulatedClient& client : clients_) client.Step();
    }
  }

  // Requests cannot be abandoned in the engine, so this cannot just fail the test.
  template <typename Condition>
  void RunUntil(const char* what, Condition condition) {
    for (const Millis end = world_.now + kTimeToRecover; !condition(); RunFor(10)) {
      if (world_.now < end) continue;
      ADD_FAILURE() << "the faults have stopped, and still not: " << what;
      std::abort();
    }
  }

  void Observe(Machine& machine) {
    const std::shared_ptr<Process> process = machine.process();
    if (process == nullptr) return;
    if (dice_.OneIn(8)) observer_.ScanStale(*process);
    if (dice_.OneIn(4) && !testing::Test::HasFailure()) observer_.Watch(*process);
  }

  // Leaders get more than their share.
  Machine& AnyMachine() {
    const std::vector<Machine*> leaders = world_.Leaders();
    return !leaders.empty() && dice_.OneIn(3) ? *leaders.front() : world_.Any();
  }

  void Disturb(Machine& machine) {
    const Millis a_while = world_.now + dice_.Below(dice_.OneIn(2) ? 2500 : 300);
    const auto how = dice_.OneIn(3) ? Machine::Crash::kKill : Machine::Crash::kPowerCut;
    switch (dice_.Below(24)) {
      case 0:
        machine.down_until = a_while;
        return dice_.OneIn(4) ? machine.Stop() : machine.CrashNow(how);
      case 1:
        return machine.CrashInIo(how, dice_.Below(dice_.OneIn(2) ? 30 : 4));
      case 2:
        if (dice_.OneIn(3)) CutAllPower();
        break;
      case 3:
      case 4:
        machine.paused_until = a_while;
        break;
      case 5:
        machine.stalled_until = a_while;
        break;
      case 6:
        machine.sync_time = dice_.Below(dice_.OneIn(3) ? 200 : 10);
        break;
      case 7:
        machine.applier_paused_until = a_while;
        break;
      case 8:
        machine.clock_percent = static_cast<int>(30 + dice_.Below(270));
        return machine.clock().Step(std::chrono::milliseconds(dice_.Below(20'000) - 10'000));
      case 9:
        return machine.disk().SetFull(true);
      case 10:
      case 11:
        if (dice_.OneIn(4)) machine.CrashInIo(how, dice_.Below(10));
        return Checkpoint(machine);
      case 12:
      case 13:
      case 14:
        return machine.Restore();
      default:
        return DisturbNetwork(machine.id());
    }
  }

  // On a full disk the history gives way, and a watch that was behind would rightly end.
  void Checkpoint(Machine& machine) {
    if (const std::shared_ptr<Process> process = machine.process();
        process != nullptr && machine.disk().free_bytes() == 0 && !testing::Test::HasFailure()) {
      observer_.Watch(*process);
    }
    machine.Checkpoint();
  }

  void CutAllPower() {
    for (Machine& machine : world_.machines()) {
      machine.down_until = world_.now + dice_.Below(1000);
      machine.CrashNow(Machine::Crash::kPowerCut);
    }
  }

  void DisturbNetwork(MemberId id) {
    replication::SimulatedNetwork& network = world_.network;
    switch (dice_.Below(9)) {
      case 0:
        for (const Machine& other : world_.machines()) {
          network.Cut(id, other.id());
          network.Cut(other.id(), id);
        }
        break;
      case 1:
        return network.Cut(id, AnyMachine().id());
      case 2:
        network.loss_percent = static_cast<int>(dice_.Below(20));
        break;
      case 3:
        network.duplicate_percent = static_cast<int>(dice_.Below(30));
        break;
      case 4:
        network.jitter = dice_.Below(dice_.OneIn(4) ? 300 : 20);
        world_.snapshot_time = dice_.Below(1000);
        break;
      default:
        return network.Heal();
    }
  }

  // Any of these may be refused.
  void Administer() {
    const std::vector<Machine*> leaders = world_.Leaders();
    if (leaders.empty()) return;
    replication::Node& node = *leaders.back()->process()->node;
    const auto members = node.view()->members;
    const std::string& name = members[dice_.Below(std::ssize(members))].name;
    if (dice_.OneIn(2)) {
      (void)node.HandOver(dice_.OneIn(2) ? "" : name);
    } else if (dice_.Below(6) + 1 < std::ssize(members)) {
      changes_ += node.RemoveMember(name).ok();
    } else {
      changes_ += world_.Join(node);
    }
  }

  // Empty unless one machine leads, and all its members vote and have come as far.
  std::vector<Machine*> MembersAtRest() {
    const std::vector<Machine*> leaders = world_.Leaders();
    if (leaders.size() != 1) return {};
    const std::shared_ptr<Process> leader = leaders.front()->process();
    const auto view = leader->node->view();
    std::vector<Machine*> members;
    for (const replication::Member& member : view->members) {
      const auto process = members.emplace_back(&world_.Find(member.id))->process();
      const bool is_level =
          process != nullptr && process->database->durable() == leader->database->durable();
      if (!member.is_voter || !is_level) return {};
    }
    return members;
  }

  void Recover() {
    world_.network.Heal();
    for (Machine& machine : world_.machines()) {
      EXPECT_OK(machine.failure);
      machine.Restore();
    }
    for (SimulatedClient& client : clients_) client.Retire();
    RunUntil("all clients have their answers",
             [this] { return std::ranges::all_of(clients_, &SimulatedClient::has_ended); });

    SimulatedClient& last = clients_.emplace_back(world_, kClients, mix_);
    RunUntil("new commits", [this] { return !MembersAtRest().empty(); });
    RunFor(500);
    last.Retire();
    RunUntil("the last client has its answer", [&] { return last.has_ended(); });
    RunUntil("all members are level", [this] { return !MembersAtRest().empty(); });
  }

  void Judge() {
    for (const Machine& machine : world_.machines()) EXPECT_OK(machine.failure);
    for (Machine* const member : MembersAtRest()) {
      if (!testing::Test::HasFailure()) observer_.Watch(*member->process());
      outcome_ = Describe(observer_.ScanStale(*member->process()));
      EXPECT_EQ(outcome_, Describe(observer_.WatchedItems()));
    }
    History history = observer_.Views();
    // The members' data is the present, so a lost commit shows even if nobody else has missed it.
    history.back().invoked = INT64_MAX - 1;
    for (SimulatedClient& client : clients_) {
      for (history::Attempt& attempt : client.TakeHistory()) {
        attempt.committed ? void(++commits_) : ForgetReads(attempt);
        history.push_back(std::move(attempt));
      }
    }
    EXPECT_EQ(history::DescribeAnomalies(history), "");
  }

  const history::Mix mix_{.prefix = "k/", .keys = 8, .outages = true};
  World world_;
  Dice& dice_ = world_.dice;
  Observer observer_{KeyRange::Prefix(mix_.prefix)};
  std::list<SimulatedClient> clients_;
  std::uint64_t changes_ = 0;
  std::uint64_t commits_ = 0;
  std::string outcome_;
};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr int kSeedsOfEachPart = 5;
#else
constexpr int kSeedsOfEachPart = 100;
#endif

// In parts, which can run at once.
class ReplicatedEngine : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Part, ReplicatedEngine, testing::Values(0, 1));

TEST_P(ReplicatedEngine, IsStrictlySerializableUnderFaultsAndRecoversFromThem) {
  const int seeds = TestRounds(kSeedsOfEachPart);
  const std::uint64_t first = TestSeed() + GetParam() * 1'000'000;
  std::map<std::string, std::uint64_t> totals;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    SCOPED_TRACE(fmt::format("replay this as part 0, with BATON_TEST_SEED={}", seed));
    Simulation simulation(seed);
    simulation.Run();
    ASSERT_FALSE(HasFailure());
    const Surroundings::Counts& counts = simulation.counts();
    totals["commits"] += simulation.commits();
    totals["changes of members"] += simulation.changes_of_members();
    totals["crashes"] += counts.crashes;
    totals["crashes amid I/O"] += counts.crashes_in_io;
    totals["reloads of deposed leaders"] += counts.reloads;
    totals["snapshots installed"] += counts.snapshots;
    totals["writes refused for lack of room"] += counts.writes_refused;
    totals["commits found by their id"] += counts.settled_as_committed;
    totals["commits found lost"] += counts.settled_as_lost;
  }
  for (const auto& [what, total] : totals) {
    fmt::print("{} {}\n", total, what);
    EXPECT_GE(total, seeds / 20U) << what;
  }
}

TEST(ReplicatedEngineSimulation, OneSeedGivesOneRun) {
  const auto run = [](std::uint64_t seed) {
    Simulation simulation(seed);
    simulation.Run();
    return std::pair(simulation.outcome(), simulation.commits());
  };
  const std::uint64_t first = TestSeed();
  for (std::uint64_t seed = first; seed < first + TestRounds(2); ++seed) {
    EXPECT_EQ(run(seed), run(seed)) << "BATON_TEST_SEED=" << seed;
  }
  EXPECT_NE(run(first), run(first + 5));
}

}  // namespace
}  // namespace baton::simulation
