#include "tests/faults/life.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "base/error.h"
#include "tests/support/assertions.h"
#include "txn/transaction.h"

namespace baton::faults {

Remains Remains::AfterPowerCut(Random& random) const {
  constexpr std::array<std::uint64_t, 4> kPercents = {0, 50, 50, 85};
  const std::uint64_t percent = kPercents.at(random() % kPercents.size());
  return {disk->AfterPowerCut([&] { return random() % 100 < percent; }), ledger, acknowledged,
          fmt::format("{}\n  then a power cut that kept {}%", story, percent)};
}

DatabaseOptions Life::SmallOptions() {
  DatabaseOptions options;
  options.directory = "/srv/data";
  options.background_maintenance = false;
  options.range_stamps = 64;
  options.log.ring_bytes = 32 * kKiB;
  options.log.segment_bytes = wal::kSegmentBytesMin;
  options.log.spare_bytes_max = 3 * wal::kSegmentBytesMin;  // Some are recycled, and some deleted.
  options.log.seal_after = std::chrono::milliseconds(2);
  return options;
}

Life::Life(const Remains& past, Random& random, DatabaseOptions options)
    : past_(past),
      random_(random),
      disk_(past.disk->AfterKill()),
      options_(std::move(options)),
      binding_ledger_(past.ledger),
      acknowledged_(past.acknowledged),
      ledger_(std::make_shared<Ledger>(*past.ledger)) {
  options_.files = disk_.get();
  options_.clock = &clock_;
  options_.log.on_failure = [this](const Status&) { log_failed_.store(true); };
}

Life::~Life() = default;

Status Life::Start() {
  Result<std::unique_ptr<Database>> opened = Database::Open(options_);
  BATON_TRY(opened);
  database_ = *std::move(opened);
  EXPECT_OK(ledger_->Reconcile(ScanAll(), past_.acknowledged)) << "after " << past_.story;

  // A reader has now been shown all that survived, which binds like an acknowledgement.
  const std::scoped_lock lock(mutex_);
  binding_ledger_ = ledger_;
  acknowledged_ = ledger_->newest_committed();
  return {};
}

std::vector<Item> Life::ScanAll() {
  Transaction reader(*database_, loop_);
  EXPECT_OK(loop_.Wait(reader.Begin({.read_only = true})));
  std::vector<Item> items;
  for (ScanOptions scan;;) {
    Page page = Must(loop_.Wait(reader.Scan(scan)));
    std::ranges::move(page.items, std::back_inserter(items));
    if (!page.more) return items;
    scan.range.start = KeyAfter(items.back().key);
  }
}

void Life::CheckData() {
  Ledger ledger = *ledger_;
  EXPECT_OK(ledger.Reconcile(ScanAll(), ledger.newest_committed())) << "after " << past_.story;
}

Task<Result<Commit>> Life::Transact(const OneShot& request) {
  Transaction transaction(*database_, loop_);
  const TransactionOptions options;
  BATON_CO_TRY(co_await transaction.Begin(options));
  for (const Operation& write : request.operations) BATON_CO_TRY(co_await transaction.Write(write));
  co_return co_await transaction.Commit();
}

Task<Result<Commit>> Life::Send(std::size_t index) {
  const std::shared_ptr<const OneShot> request = ledger_->attempts()[index].request;
  Result<Commit> outcome = Commit();
  if (request->idempotency_id.empty() && index % 2 == 0) {
    outcome = co_await Transact(*request);
  } else {
    const Caller caller{&loop_};
    const Result<OneShotResult> result = co_await database_->one_shots().Apply(*request, caller);
    outcome = result.ok() ? Result<Commit>(result->commit) : result.status();
  }
  ledger_->Record(index, outcome);
  BATON_CO_TRY(outcome);

  EXPECT_FALSE(outcome->replayed) << "an id outlived its commit, after " << past_.story;
  EXPECT_GT(outcome->version, past_.ledger->highest_given()) << "after " << past_.story;
  if (options_.log.durability == wal::Durability::kSync) Promise(outcome->version);
  co_return outcome;
}

void Life::Promise(Position version) {
  const std::scoped_lock lock(mutex_);
  acknowledged_ = std::max(acknowledged_, version);
}

Status Life::CommitOne() { return loop_.Wait(Send(ledger_->Invent(random_))).status(); }

std::vector<Status> Life::Work(int steps) {
  std::vector<Status> failures;
  const auto note = [&failures](const Status& status) {
    if (!status.ok()) failures.push_back(status);
  };
  std::deque<Task<Result<Commit>>> in_flight;
  const auto await_all_but = [&](std::size_t count) {
    for (; in_flight.size() > count; in_flight.pop_front()) {
      note(loop_.Wait(std::move(in_flight.front())).status());
    }
  };

  for (int step = 1; step <= steps; ++step) {
    in_flight.push_back(Send(ledger_->Invent(random_)));
    if (random_() % 4 == 0) database_->maintenance().Sweep();
    if (step % 6 == 0) note(Checkpoint());
    if (random_() % 3 != 0) await_all_but(random_() % 2);
  }
  await_all_but(0);
  return failures;
}

void Life::Retry() {
  const std::vector<Ledger::Attempt>& attempts = ledger_->attempts();
  const Ledger::Attempt* survivor = nullptr;
  std::size_t gone = attempts.size();
  // The two on either side of the crash.
  for (std::size_t index = 0; index < attempts.size(); ++index) {
    if (attempts[index].request->idempotency_id.empty()) continue;
    if (attempts[index].fate == Ledger::Fate::kCommitted) {
      survivor = &attempts[index];
      gone = attempts.size();
    } else {
      gone = std::min(gone, index);
    }
  }

  if (survivor != nullptr) {
    const Commit again =
        Must(loop_.Wait(database_->one_shots().Apply(*survivor->request, {&loop_}))).commit;
    EXPECT_TRUE(again.replayed) << "a commit outlived its id, after " << past_.story;
    EXPECT_EQ(again.version, survivor->version);
  }
  if (gone < attempts.size()) {
    EXPECT_OK(loop_.Wait(Send(gone))) << "after " << past_.story;
  }
}

Remains Life::Now(const std::string& event) const {
  std::unique_lock lock(mutex_);
  Remains now{nullptr, binding_ledger_, acknowledged_, past_.story + "\n  then " + event};
  lock.unlock();
  now.disk = disk_->AfterKill();  // Second, so that it holds all that was acknowledged.
  return now;
}

Remains Life::Stop() {
  const bool started = database_ != nullptr;
  database_.reset();
  if (started && !log_failed()) Promise(ledger_->newest_committed());  // In any mode.
  return Now("a run that was stopped");
}

Remains ExpectRecovery(const Remains& remains, Random& random, bool then_checkpoint) {
  Life life(remains, random);
  const Status started = life.Start();
  EXPECT_OK(started) << "after " << remains.story;
  if (started.ok()) {
    life.Retry();
    EXPECT_OK(life.CommitOne()) << "after " << remains.story;
    EXPECT_OK(then_checkpoint ? life.Checkpoint() : Status()) << "after " << remains.story;
  }
  return life.Stop();
}

}  // namespace baton::faults
