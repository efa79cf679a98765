#include "bench/driver.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "base/cache_line.h"
#include "base/error.h"
#include "base/per_thread.h"
#include "bench/aside.h"
#include "bench/held_leases.h"
#include "bench/idle_watchers.h"
#include "bench/interrupts.h"
#include "bench/timer.h"

namespace baton::bench {
namespace {

using std::chrono::nanoseconds;
using namespace std::chrono_literals;

// How long a client that never has to wait may keep its thread from the others.
constexpr nanoseconds kTurn = 100us;
// How often the supervising thread looks at the clients.
constexpr nanoseconds kTick = 100ms;

constexpr std::array kReportedFigures = {"conflicts", "conservative_conflicts", "deadlocks",
                                         "syncs"};

Instant Now() { return std::chrono::steady_clock::now(); }

bool LostTheStore(const Status& status) {
  return status.code() == Code::kUnavailable || status.code() == Code::kOutcomeUnknown ||
         status.code() == Code::kUnauthenticated;
}

// The clients of one run: closed loops that write nothing in common until they end.
//
// Threads: Run from the store's owner, and each loop from the store's threads.
class Crowd {
 public:
  Crowd(const Options& options, Workload& workload)
      : options_(options),
        workload_(workload),
        roles_(workload.Roles(options.clients)),
        latencies_(roles_.size()) {}

  Report Run(Store& store) {
    const Instant start = Now();
    window_begin_ = start + std::chrono::round<nanoseconds>(options_.warmup);
    window_end_ = window_begin_ + std::chrono::round<nanoseconds>(options_.duration);
    Start(store);
    const bool interrupted = !Supervise(start);
    CloseWindow();
    while (running_ != 0) std::this_thread::sleep_for(1ms);
    return {.measured = std::max(window_end_.load(), window_begin_) - window_begin_,
            .interrupted = interrupted,
            .roles = ScoreRoles(),
            .keys_per_commit = workload_.KeysPerCommit()};
  }

 private:
  struct alignas(kCacheLineBytes) Seat {
    std::size_t index = 0;
    std::size_t role = 0;
    std::uint64_t seed = 0;
    std::atomic<std::uint64_t> progress = 0;  // A copy of `counts.commits` for the supervisor.
    Counts counts;
  };

  // Kept for each thread, since a thousand clients' histograms would not fit in its cache.
  struct Latencies {
    std::mutex mutex;  // For threads that share a shard.
    Histogram nanoseconds;
  };

  void Start(Store& store) {
    Random seeds(options_.seed);
    for (std::size_t role = 0; role < roles_.size(); ++role) {
      for (int i = 0; i < roles_[role].clients; ++i) {
        Seat& seat = seats_.emplace_back();
        seat.index = seats_.size() - 1;
        seat.role = role;
        seat.seed = seeds.Next();
        ++running_;
        const auto start = [this, &seat](Session& session) { Loop(seat, session); };
        if (roles_[role].paced()) {
          store.StartAside(start);
        } else {
          store.StartClient(start);
        }
      }
    }
  }

  // One reading of the clock ends a transaction and begins the next.
  Detached Loop(Seat& seat, Session& session) {
    Client client{session, seat.role, Random(seat.seed), seat.index};
    const Role& role = roles_[seat.role];
    Executor* const executor = session.executor();
    Instant now = Now();
    Instant turn_began = now;
    Instant due = now;
    while (now < window_end_.load(std::memory_order_relaxed)) {
      const Instant began = now;
      Task<Outcome> transaction = workload_.Transact(client);
      const bool waited = !transaction.done();
      const Outcome outcome = co_await transaction;
      now = Now();
      ++client.transactions;
      Record(seat, outcome, began, now);
      if (LostTheStore(outcome.status)) CloseWindow();

      if (role.paced()) {
        due = std::max(due + role.period, now);
        co_await timer_.SleepUntil(due, executor);
        now = Now();
      } else if (waited) {
        turn_began = now;
      } else if (executor != nullptr && now - turn_began > kTurn) {
        co_await executor->Yield();
        turn_began = now = Now();
      }
    }
    --running_;  // Hands the seat to Run.
  }

  void Record(Seat& seat, const Outcome& outcome, Instant began, Instant ended) const {
    Counts& counts = seat.counts;
    counts.retries += outcome.retries;
    counts.retries_max = std::max<std::uint64_t>(counts.retries_max, outcome.retries);
    if (!outcome.status.ok()) {
      if (counts.errors++ == 0) counts.error = outcome.status;
      return;
    }
    if (outcome.idle) return;
    seat.progress.store(++counts.commits, std::memory_order_relaxed);
    if (ended < window_begin_) return;
    if (ended < window_end_.load(std::memory_order_relaxed)) ++counts.measured_commits;
    Latencies& latencies = latencies_[seat.role].local();
    const std::scoped_lock lock(latencies.mutex);
    latencies.nanoseconds.Record(nanoseconds(ended - began).count());
  }

  // Any thread. Closers that race differ by too little to matter.
  void CloseWindow() { window_end_ = std::min(window_end_.load(), Now()); }

  // Returns when the window ends, or false if interrupted before.
  bool Supervise(Instant start) const {
    Instant shown_at = start;
    std::uint64_t shown = 0;
    for (Instant tick = start + kTick; Now() < window_end_.load(); tick += kTick) {
      if (!SleepUnlessInterrupted(std::min(tick, window_end_.load()))) return false;
      if (!options_.progress || (tick - start) % 1s != 0s) continue;
      const Instant now = Now();
      std::uint64_t commits = 0;
      for (const Seat& seat : seats_) commits += seat.progress.load(std::memory_order_relaxed);
      fmt::print(stderr, "{:4} s {:10.0f} commits/s{}\n", (tick - start) / 1s,
                 static_cast<double>(commits - shown) / Seconds(now - shown_at).count(),
                 tick - 1s < window_begin_ ? "  (warm-up)" : "");
      shown = commits;
      shown_at = now;
    }
    return true;
  }

  std::vector<RoleScore> ScoreRoles() const {
    std::vector<RoleScore> parts;
    for (std::size_t role = 0; role < roles_.size(); ++role) {
      if (roles_[role].clients == 0) continue;
      RoleScore part{.role = roles_[role], .client_commits_min = UINT64_MAX};
      for (const Seat& seat : seats_) {
        if (seat.role != role) continue;
        part.score.Merge(seat.counts);
        part.client_commits_min = std::min(part.client_commits_min, seat.counts.measured_commits);
      }
      for (const Latencies& latencies : latencies_[role].all()) {
        part.score.latency_ns.Merge(latencies.nanoseconds);
      }
      parts.push_back(part);
    }
    return parts;
  }

  const Options& options_;
  Workload& workload_;
  const std::vector<Role> roles_;
  const std::vector<PerThread<Latencies>> latencies_;  // By role.
  Instant window_begin_;
  std::atomic<Instant> window_end_;
  std::deque<Seat> seats_;
  std::atomic<int> running_ = 0;
  Timer timer_;
};

Result<Figures> GrowthSince(const Figures& before, Store& store) {
  const Result<Figures> after = store.ReadFigures();
  BATON_TRY(after);
  Figures growth;
  for (const char* const name : kReportedFigures) {
    if (before.contains(name) && after->contains(name)) {
      growth[name] = after->at(name) - before.at(name);
    }
  }
  return growth;
}

}  // namespace

Result<Report> Drive(const Options& options, Workload& workload, Store& store) {
  const auto load = [&workload](Session& session) { return workload.Load(session); };
  BATON_TRY(RunAside<Status>(store, load).get());
  IdleWatchers watchers;
  BATON_TRY(watchers.Open(store, options.watchers));
  HeldLeases leases(store, options.leases);
  BATON_TRY(leases.Open());
  const Result<Figures> before = store.ReadFigures();
  BATON_TRY(before);
  OpenSnapshot snapshot;
  if (options.open_snapshot) BATON_TRY(snapshot.Open(store, options.isolation, workload.Range()));
  if (const Status led = workload.LeadIn(store); !led.ok()) {
    if (options.open_snapshot) (void)snapshot.Close();
    return led;
  }

  Report report = Crowd(options, workload).Run(store);

  const auto keep = [&report](auto result, auto& field) {
    if (result.ok()) {
      field = *std::move(result);
    } else if (report.aftermath.ok()) {
      report.aftermath = result.status();
    }
  };
  keep(workload.Finish(), report.background);
  if (options.leases != 0) {
    Figures renewals;
    keep(leases.Stop(), renewals);
    report.background.merge(renewals);
  }
  keep(GrowthSince(*before, store), report.growth);
  std::optional<Check> alive;
  if (options.leases != 0) keep(leases.Close(), alive);
  if (options.open_snapshot) keep(snapshot.Close(), report.snapshot);
  const auto commits = static_cast<std::int64_t>(report.Total().commits);
  const auto verify = [&](Session& session) { return workload.Verify(session, commits); };
  keep(RunAside<Result<Checks>>(store, verify).get(), report.checks);
  if (alive) report.checks.push_back(*alive);
  if (options.watchers != 0) {
    std::optional<Check> woken;
    keep(watchers.Wake(store), woken);
    if (woken) report.checks.push_back(*woken);
  }
  return report;
}

}  // namespace baton::bench
