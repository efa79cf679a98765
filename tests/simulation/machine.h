#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "replication/node.h"
#include "tests/replication/simulated_network.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_disk.h"
#include "txn/watch/watch.h"

namespace baton::simulation {

using replication::Dice;
using replication::MemberId;
using replication::Millis;

// What machines share.
struct Surroundings {
  explicit Surroundings(std::uint64_t seed) : dice(seed) {}

  struct Counts {
    std::uint64_t crashes = 0;
    std::uint64_t crashes_in_io = 0;
    std::uint64_t reloads = 0;  // Of deposed leaders.
    std::uint64_t snapshots = 0;
    std::uint64_t writes_refused = 0;
    std::uint64_t settled_as_committed = 0;
    std::uint64_t settled_as_lost = 0;
  };

  Millis now = 0;
  Dice dice;
  replication::SimulatedNetwork network{now, dice};
  replication::NodeOptions node_options;
  Millis snapshot_time = 20;
  std::vector<std::vector<std::string>> snapshots;  // The chunks of all that have been sent.
  Counts counts;
};

// One run of a server. Clients keep it from being closed while they have requests in it.
struct Process {
  std::unique_ptr<Database> database;
  std::unique_ptr<replication::Node> node;
  std::unique_ptr<Watch> watch;
  bool is_closing = false;
  // It has yet to wind down, but nothing that it does from now on has happened.
  bool has_crashed = false;
};

// A real database and its node, on a fake disk and clock. It runs the jobs of NodeThreads and
// Maintenance, a millisecond at a time.
//
// Threads: the one that made it, or a Fiber that this one has resumed.
class Machine final : private replication::Transport {
 public:
  enum class Crash : std::uint8_t { kKill, kPowerCut };

  Machine(Surroundings& surroundings, MemberId id, std::unique_ptr<FakeDisk> disk);
  virtual ~Machine() = default;

  void Step();

  MemberId id() const { return id_; }
  // Null unless it is up.
  std::shared_ptr<Process> process() const;
  bool leads() const;  // As far as it knows.
  FakeDisk& disk() { return *disk_; }
  FakeClock& clock() { return clock_; }

  // After each of these it starts again at `down_until`.
  void Stop();
  void CrashNow(Crash how);
  // Just before that many more writes, syncs or changes of names.
  void CrashInIo(Crash how, std::int64_t after);
  // It starts on this disk, as when an old copy is put back.
  void CrashAndReplace(std::unique_ptr<FakeDisk> disk);
  void Checkpoint();
  // Ends every fault.
  void Restore();

  Status failure;  // That has stopped it for good.
  Millis down_until = 0;
  Millis paused_until = 0;  // Its consensus, that is. Requests still run, and so come first.
  Millis stalled_until = 0;
  Millis applier_paused_until = 0;
  Millis sync_time = 1;
  int clock_percent = 100;

 private:
  using Job = replication::Node::Job;

  struct Transfer {
    MemberId to;
    replication::Term term;
    Millis ends_at;
    bool was_sent_whole = false;
  };

  void Send(replication::Message message) override;
  void SendSnapshot(replication::Message message) override;

  void Start();
  void Close();
  bool BeforeIo(const FakeDisk::Io& io);
  void Receive();
  Status ReceiveSnapshot(const replication::Message& install, std::uint64_t number);
  void SendSnapshots();
  void RunJobs();
  void Flush();
  bool Take(Job job) { return woken_.at(static_cast<std::size_t>(job)).exchange(false); }
  void CloseIfEnded();

  Surroundings& around_;
  const MemberId id_;
  const std::thread::id thread_ = std::this_thread::get_id();
  FakeClock clock_;
  int clock_remainder_ = 0;
  std::unique_ptr<FakeDisk> disk_;
  std::unique_ptr<FakeDisk> disk_after_crash_;
  std::optional<std::int64_t> ios_until_crash_;
  Crash coming_crash_ = Crash::kKill;

  std::array<std::atomic<bool>, 5> woken_{};
  std::optional<replication::NodeStorage::Flush> flush_;
  Millis flush_at_ = 0;  // When that one ends, or else when the flusher's sleep does.
  std::vector<replication::Message> wanted_snapshots_;
  std::vector<Transfer> transfers_;
  std::shared_ptr<Process> process_;
};

}  // namespace baton::simulation
