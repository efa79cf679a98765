#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/run_loop.h"
#include "tests/simulation/world.h"
#include "txn/autocommit.h"

namespace baton::simulation {

// Three machines, and no fault but those that the test makes.
class Scenario : public testing::Test {
 protected:
  template <typename Condition>
  void RunUntil(Condition condition) {
    for (const Millis end = world_.now + 20'000; !condition(); world_.Step()) {
      BATON_CHECK(world_.now < end);
      loop_.Poll();
    }
  }

  void RunFor(Millis time) {
    RunUntil([&, end = world_.now + time] { return world_.now == end; });
  }

  template <typename T>
  T Wait(Task<T> task) {
    RunUntil([&] { return task.done(); });
    return task.await_resume();
  }

  Machine& AwaitLeader(const Machine* but = nullptr) {
    const auto leads = [&](const Machine& machine) { return &machine != but && machine.leads(); };
    RunUntil([&] { return std::ranges::any_of(world_.machines(), leads); });
    return *std::ranges::find_if(world_.machines(), leads);
  }

  Machine& AnyBut(const Machine& machine) {
    return world_.machines()[&machine == &world_.machines().front() ? 1 : 0];
  }

  static Database& DatabaseOf(const Machine& machine) { return *machine.process()->database; }

  Task<Result<OneShotResult>> Start(const Machine& machine, Operation operation) {
    return DatabaseOf(machine).one_shots().Apply({.operations = {std::move(operation)}}, {&loop_});
  }

  void Put(const Machine& machine, std::string value) {
    EXPECT_OK(Wait(Start(machine, Operation::Put("key", std::move(value)))));
  }

  std::string GetStale(const Machine& machine) {
    const Page page = Must(Wait(ScanOnce(DatabaseOf(machine), {.stale = true}, loop_)));
    return page.items.empty() ? "" : page.items.front().value;
  }

  RunLoop loop_;
  World world_{1, 3};
};

}  // namespace baton::simulation
