#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "replication/raft.h"
#include "tests/replication/fixtures.h"
#include "tests/replication/simulated_disk.h"
#include "tests/replication/simulated_network.h"
#include "tests/support/fake_clock.h"

namespace baton::replication {

// Real Raft nodes on one thread, with simulated disks, clocks and network. All that happens follows
// from the seed. It fails the running test as soon as one of these does not hold:
//
//   - A term has one leader.
//   - All nodes apply the same entry at an index, and a snapshot equals the entries that it covers.
//   - What a leader commits is on a quorum of disks, and a node's commit index never falls.
//   - A vote, a term or a sync that a message reports is on the sender's disk.
//   - A confirmed read sees all that had committed anywhere when it began.
class SimulatedCluster {
 public:
  class Node final : private Transport {
   public:
    Node(SimulatedCluster& cluster, MemberId number);

    bool is_up() const { return raft_.has_value(); }
    bool is_running() const { return is_up() && cluster_.now_ >= paused_until; }
    Raft* operator->() { return &*raft_; }
    LogIndex applied() const { return applied_; }

    void Start();
    void Crash();
    // Checkpoints what it has applied. It keeps this many entries of that, or all that Raft needs.
    void Compact(LogIndex kept);
    // False if it does not serve. The cluster judges the read once that is confirmed.
    bool StartRead();

    const MemberId id;
    SimulatedDisk disk;
    Millis paused_until = 0;
    int clock_percent = 100;  // How fast its clock runs.

   private:
    friend SimulatedCluster;

    struct Read {
      Raft::ReadRound round;
      LogIndex sees;
      LogIndex must_see;
    };
    struct Transfer {
      MemberId to;
      Term term;
    };

    void Send(Message message) override;
    void SendSnapshot(Message message) override;

    void RunMillisecond();
    // Between any two events. False if the node has failed, and so has crashed.
    bool Observe();
    void CheckCommit();
    void Apply();
    void JudgeReads();

    SimulatedCluster& cluster_;
    FakeClock clock_;
    int clock_credit_ = 0;
    std::optional<Raft> raft_;
    LogIndex seen_commit_ = 0;
    LogIndex applied_ = 0;
    std::uint64_t digest_ = 0;
    std::vector<Read> reads_;
    std::multimap<Millis, Transfer> transfers_;  // By their end.
  };

  // What has happened, so that tests can tell whether they reached anything.
  struct Counts {
    std::uint64_t entries_sent = 0;
    std::uint64_t empty_requests = 0;  // Heartbeats and probes.
    std::uint64_t snapshots_sent = 0;
    std::uint64_t confirm_requests = 0;
    std::uint64_t reads_confirmed = 0;
    std::uint64_t reads_deposed = 0;
  };

  SimulatedCluster(std::uint64_t seed, const Ids& founders, const RaftOptions& options = {});

  // Starts a node with an empty disk if there is none with this id.
  Node& operator[](MemberId id);
  Ids ids() const;

  void Run(Millis time);
  // How long it took, or nothing if `done` did not come true within the limit.
  std::optional<Millis> RunUntil(const std::function<bool()>& done, Millis limit = 10'000);
  // The node that serves in the highest term, if any.
  Node* Serving();

  void Isolate(MemberId id);

  Millis now() const { return now_; }
  Dice& dice() { return dice_; }
  SimulatedNetwork& network() { return network_; }
  const Counts& counts() const { return counts_; }
  std::size_t terms_led() const { return leaders_.size(); }
  LogIndex committed() const { return committed_; }
  // Whether some node has applied an entry with this data.
  bool HasApplied(std::string_view data) const;
  // Of all that has been applied.
  std::uint64_t digest() const { return applied_.back().digest; }

  Millis snapshot_time = 5;

 private:
  struct Applied {
    LogEntry entry;
    std::uint64_t digest = 0;  // Through this one.
  };

  const RaftOptions options_;
  Millis now_ = 0;
  Dice dice_;
  SimulatedNetwork network_{now_, dice_};
  std::map<MemberId, std::unique_ptr<Node>> nodes_;

  std::map<Term, MemberId> leaders_;
  std::vector<Applied> applied_{1};  // By index.
  LogIndex committed_ = 0;
  Counts counts_;
};

}  // namespace baton::replication
