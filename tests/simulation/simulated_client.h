#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/checker/engine_driver.h"
#include "tests/checker/worker.h"
#include "tests/simulation/fiber.h"
#include "tests/simulation/world.h"

namespace baton::simulation {

// Runs the checker's workload on any machine that believes that it leads. Every write has an
// idempotency id, by which an unknown outcome is settled. So a failure means that nothing was
// written.
class SimulatedClient final : private history::Driver {
 public:
  SimulatedClient(World& world, int number, const history::Mix& mix);

  void Step() { fiber_.Resume(); }
  void Retire() { is_retiring_ = true; }  // After its current attempt.
  bool has_ended() const { return fiber_.has_ended(); }
  history::History TakeHistory() { return worker_.TakeHistory(); }

 private:
  Status Begin(const TransactionOptions& options) override;
  void End() override;
  Result<std::optional<Entry>> Get(const std::string& key, Locking locking) override;
  Result<std::vector<Item>> Scan(const ScanOptions& options) override;
  Result<std::uint64_t> Count(const KeyRange& range) override;
  Result<Tally> Clear(const KeyRange& range) override;
  Status Write(const Operation& write) override;
  Status Savepoint(const std::string& name) override;
  Status RollBackTo(const std::string& name) override;
  Result<baton::Commit> Commit() override;
  Result<OneShotResult> Apply(const OneShot& request) override;

  void Run();
  void Sleep(Millis time);
  void Connect();
  std::string NewId() { return std::to_string(number_) + "." + std::to_string(++ids_); }

  // Runs a request in the open transaction, or else alone. It fails with `if_lost` after a crash.
  template <typename Request>
  auto Ask(Request request, Code if_lost = Code::kUnavailable);
  template <typename Request>
  auto Settle(Request request);

  World& world_;
  const int number_;
  bool is_retiring_ = false;
  std::uint64_t ids_ = 0;
  std::string id_;  // Of the open transaction, unless that is read-only.
  std::shared_ptr<Process> process_;
  std::optional<history::EngineDriver> engine_;
  history::Worker worker_;
  Fiber fiber_{[this] { Run(); }};
};

}  // namespace baton::simulation
