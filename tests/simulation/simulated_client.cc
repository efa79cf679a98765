#include "tests/simulation/simulated_client.h"

#include "base/error.h"

namespace baton::simulation {

using history::EngineDriver;

SimulatedClient::SimulatedClient(World& world, int number, const history::Mix& mix)
    : world_(world), number_(number), worker_(number, *this, mix, world.dice.Below(1 << 30)) {}

// Some are away for long, and so have not been caught up in a leader that has been deposed.
void SimulatedClient::Run() {
  Dice& dice = world_.dice;
  while (!is_retiring_ || worker_.in_transaction()) {
    EXPECT_OK(worker_.Step());
    Sleep(dice.Below(worker_.in_transaction() ? 3 : dice.OneIn(10) ? 1500 : 20));
  }
}

void SimulatedClient::Sleep(Millis time) {
  fiber_.WaitUntil([this, end = world_.now + time] { return world_.now >= end; });
}

// Now and then it goes to one that does not lead, which must turn it down.
void SimulatedClient::Connect() {
  Dice& dice = world_.dice;
  while (true) {
    const std::vector<Machine*> leaders = world_.Leaders();
    if (dice.OneIn(20)) {
      process_ = world_.Any().process();
    } else if (!leaders.empty()) {
      process_ = leaders[dice.Below(std::ssize(leaders))]->process();
    }
    if (process_ != nullptr) break;
    Sleep(dice.Below(300));
  }
  engine_.emplace(*process_->database, fiber_, [this] { fiber_.RunOnce(); });
}

void SimulatedClient::End() {
  engine_.reset();
  process_.reset();
}

template <typename Request>
auto SimulatedClient::Ask(Request request, Code if_lost) {
  const bool is_alone = !engine_;
  if (is_alone) Connect();
  auto answer = request(*engine_);
  if (process_->has_crashed) answer = Error(if_lost, "the server has crashed");
  world_.counts.writes_refused += StatusOf(answer).message().starts_with("no room");
  if (is_alone) End();
  return answer;
}

template <typename Request>
auto SimulatedClient::Settle(Request request) {
  while (true) {
    Sleep(world_.dice.Below(world_.dice.OneIn(4) ? 1500 : 100));
    auto answer = Ask(request);
    const Status& status = answer.status();
    if (!history::IsOutage(status) && status.code() != Code::kOutcomeUnknown) return answer;
  }
}

Status SimulatedClient::Begin(const TransactionOptions& options) {
  Connect();
  TransactionOptions with_id = options;
  with_id.idempotency_id = id_ = options.read_only ? "" : NewId();
  return Ask([&](EngineDriver& engine) { return engine.Begin(with_id); });
}

Result<Commit> SimulatedClient::Commit() {
  Result<baton::Commit> commit = Ask([](EngineDriver& engine) { return engine.Commit(); },
                                     id_.empty() ? Code::kUnavailable : Code::kOutcomeUnknown);
  if (commit.status().code() != Code::kOutcomeUnknown) return commit;
  End();
  commit = Settle([&](EngineDriver& engine) { return engine.Start({.idempotency_id = id_}); });
  BATON_TRY(commit);
  ++(commit->replayed ? world_.counts.settled_as_committed : world_.counts.settled_as_lost);
  if (commit->replayed) return commit;
  return Error(Code::kUnavailable, "the commit was lost");
}

Result<OneShotResult> SimulatedClient::Apply(const OneShot& request) {
  OneShot with_id = request;
  with_id.idempotency_id = NewId();
  const auto apply = [&](EngineDriver& engine) { return engine.Apply(with_id); };
  Result<OneShotResult> answer = Ask(apply, Code::kOutcomeUnknown);
  return answer.status().code() == Code::kOutcomeUnknown ? Settle(apply) : answer;
}

Result<Tally> SimulatedClient::Clear(const KeyRange& range) {
  if (!engine_) return Error(Code::kUnavailable, "a clear alone has no id to be settled by");
  return Ask([&](EngineDriver& engine) { return engine.Clear(range); });
}

Result<std::optional<Entry>> SimulatedClient::Get(const std::string& key, Locking locking) {
  return Ask([&](EngineDriver& engine) { return engine.Get(key, locking); });
}

Result<std::vector<Item>> SimulatedClient::Scan(const ScanOptions& options) {
  return Ask([&](EngineDriver& engine) { return engine.Scan(options); });
}

Result<std::uint64_t> SimulatedClient::Count(const KeyRange& range) {
  return Ask([&](EngineDriver& engine) { return engine.Count(range); });
}

Status SimulatedClient::Write(const Operation& write) {
  return Ask([&](EngineDriver& engine) { return engine.Write(write); });
}

Status SimulatedClient::Savepoint(const std::string& name) {
  return Ask([&](EngineDriver& engine) { return engine.Savepoint(name); });
}

Status SimulatedClient::RollBackTo(const std::string& name) {
  return Ask([&](EngineDriver& engine) { return engine.RollBackTo(name); });
}

}  // namespace baton::simulation
