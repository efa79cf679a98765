#include "tests/cluster/work.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>
#include <vector>

#include "base/error.h"
#include "tests/checker/worker.h"
#include "tests/cluster/bank.h"
#include "tests/cluster/journal.h"
#include "tests/cluster/settling_driver.h"

namespace baton::stress {
namespace {

constexpr std::chrono::seconds kRoundLength{2};
constexpr std::chrono::milliseconds kSlowTransferHold{100};
constexpr int kRequestsPerTransfer = 5;

// Processes read the same steady clock if they run on one boot of one kernel, at the same offset.
// Containers on one machine do. Others get other keys, so their times are never compared.
std::size_t SteadyClockIdentity() {
  std::string identity;
  for (const char* const path : {"/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets"}) {
    std::ifstream file(path);
    identity.append(std::istreambuf_iterator<char>(file), {});
  }
  return std::hash<std::string>()(identity);
}

std::string CurrentRound() {
  static const std::size_t clock = SteadyClockIdentity();
  return fmt::format("history/{:x}/{}/", clock,
                     std::chrono::steady_clock::now().time_since_epoch() / kRoundLength);
}

class Workload {
 public:
  Workload(const WorkOptions& options, JournalWriter& journal)
      : options_(options), journal_(journal), name_(std::to_string(journal.number())) {}

  Status Run() {
    client::Client auditor(options_.link.client);
    Status status = OpenBank(auditor);
    if (status.ok()) status = RunTogether(Activities(auditor), options_.duration);
    BATON_TRY(journal_.End({transfers_, doubts_.committed, doubts_.not_committed,
                            status.ok() ? "" : status.ToString()}));
    return status;
  }

 private:
  std::vector<Activity> Activities(client::Client& auditor) {
    Dice seeds(options_.seed + (static_cast<std::uint64_t>(journal_.number()) << 32));
    std::vector<Activity> activities{
        std::bind_front(FollowBank, std::ref(auditor)),
        // So that a lock is held at whatever moment the process is cut off.
        std::bind_front(&Workload::MoveMoney, this, true, seeds.Next())};
    for (int i = 0; i < options_.workers; ++i) {
      activities.emplace_back(std::bind_front(&Workload::MakeHistory, this, i, seeds.Next()));
      activities.emplace_back(std::bind_front(&Workload::MoveMoney, this, false, seeds.Next()));
    }
    return activities;
  }

  Status MakeHistory(int index, std::uint64_t seed, const std::stop_token& stop) {
    Dice dice(seed);
    Link link(options_.link, dice.Next(), doubts_);
    SettlingDriver driver(link);
    const int number = ((journal_.number() - 1) * options_.workers + index) % 100;
    Status status;
    while (status.ok() && !stop.stop_requested()) {
      const std::string round = CurrentRound();
      history::Worker worker(number, driver,
                             {.prefix = round, .isolation = options_.isolation, .outages = true},
                             dice.Next());
      while (status.ok() &&
             (worker.in_transaction() || (!stop.stop_requested() && CurrentRound() == round))) {
        status = worker.Step();
        dice.Pace(options_.rate);
      }
      BATON_TRY(journal_.Add(round, worker.TakeHistory()));
    }
    return status;
  }

  Status MoveMoney(bool slowly, std::uint64_t seed, const std::stop_token& stop) {
    Dice dice(seed);
    Link link(options_.link, dice.Next(), doubts_);
    Teller teller(name_, link, dice.Next(), options_.isolation);
    Status status;
    while (status.ok() && !stop.stop_requested()) {
      if (slowly) {
        status = teller.TransferSlowly(kSlowTransferHold);
        continue;
      }
      status = dice.OneIn(20) ? AuditBank(link.client()) : teller.Transfer();
      if (history::IsOutage(status)) status = {};
      dice.Pace(std::max(options_.rate / kRequestsPerTransfer, 1));
    }
    transfers_ += teller.transfers();
    return status;
  }

  const WorkOptions& options_;
  JournalWriter& journal_;
  const std::string name_;
  Doubts doubts_;
  std::atomic<std::int64_t> transfers_ = 0;
};

}  // namespace

Status Work(const WorkOptions& options) {
  const auto journal = JournalWriter::Create(options.journals);
  BATON_TRY(journal);
  return Workload(options, **journal).Run();
}

}  // namespace baton::stress
