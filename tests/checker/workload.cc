#include "tests/checker/workload.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <latch>
#include <list>
#include <mutex>
#include <thread>

#include "tests/checker/checker.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"

namespace baton::history {
namespace {

// A round is checked by itself, and the checker's cost grows faster than a history's length.
constexpr int kAttemptsPerRound = 320;

struct Round {
  History history;
  int conflicts = 0;
};

void Append(History& history, History more) {
  std::ranges::move(more, std::back_inserter(history));
}

Round RunRound(const Connect& connect, const Mix& mix, int thread_count, std::mt19937_64& random) {
  Round round;
  std::mutex mutex;
  std::latch start(thread_count);
  const auto run = [&](int number, std::uint64_t seed) {
    connect([&](Driver& driver) {
      Worker worker(number, driver, mix, seed);
      start.arrive_and_wait();
      for (int steps = 1; worker.attempts_ended() < kAttemptsPerRound / thread_count; ++steps) {
        EXPECT_OK(worker.Step());
        // Or on few cores each transaction would run through before the next thread got a turn.
        if (steps % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
      const std::scoped_lock lock(mutex);
      Append(round.history, worker.TakeHistory());
      round.conflicts += worker.conflicts();
    });
  };
  std::list<std::jthread> threads;
  for (int number = 0; number < thread_count; ++number) threads.emplace_back(run, number, random());
  threads.clear();
  return round;
}

}  // namespace

void ExpectSerializableOnThreads(const Connect& connect, Mix mix, int rounds, int threads) {
  std::mt19937_64 random(TestSeed());
  const int conflicts_wanted = 5 * rounds;
  std::int64_t attempts = 0;
  std::int64_t commits = 0;
  int conflicts = 0;
  // How much the threads overlap is up to the scheduler, so go on if it has been too kind.
  for (int i = 0; i < rounds || (conflicts < conflicts_wanted && i < 50 * rounds); ++i) {
    mix.prefix = fmt::format("{}/", i);
    const Round round = RunRound(connect, mix, threads, random);
    ASSERT_EQ(DescribeAnomalies(round.history), "");
    attempts += std::ssize(round.history);
    commits += std::ranges::count(round.history, true, &Attempt::committed);
    conflicts += round.conflicts;
  }
  fmt::print("{} attempts, {} commits, {} conflicts\n", attempts, commits, conflicts);
  EXPECT_GE(commits, attempts / 2);
  EXPECT_GE(conflicts, conflicts_wanted);
}

History Interleave(const std::vector<Driver*>& drivers, Mix mix, int attempts,
                   std::mt19937_64& random) {
  OneShot fill;
  for (int key = 0; key < mix.keys; ++key) {
    const std::string name = mix.KeyAt(key);
    fill.operations.push_back(random() % 2 == 0 ? Operation::Put(name, "0") : Operation::Get(name));
  }
  Recorder setup("setup", *drivers.front());
  EXPECT_TRUE(setup.Apply(fill).ok());
  History history = setup.TakeHistory();

  mix.locks = false;
  std::list<Worker> workers;
  for (int number = 0; Driver* const driver : drivers) {
    workers.emplace_back(number++, *driver, mix, random());
  }
  while (!workers.empty()) {
    const auto worker = std::next(workers.begin(), static_cast<int>(random() % workers.size()));
    EXPECT_OK(worker->Step());
    if (worker->attempts_ended() < attempts) continue;
    Append(history, worker->TakeHistory());
    workers.erase(worker);
  }
  return history;
}

}  // namespace baton::history
