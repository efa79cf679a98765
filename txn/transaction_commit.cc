// A transaction's commit: locking and resolving its writes for the commit path.

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "txn/commit/pipeline.h"
#include "txn/common/memory_limit.h"
#include "txn/engine.h"
#include "txn/expiry.h"
#include "txn/reading.h"
#include "txn/transaction_step.h"
#include "txn/waiting.h"

namespace baton {

Task<Result<Commit>> Transaction::Commit() {
  // A repeat gets the first answer even if it has failed on the work of the first try.
  if (first_commit_) doom_ = {};
  return Step([this]() -> Task<Result<baton::Commit>> {
    if (first_commit_) return Repeat();
    return writes_.writes().empty() && receipt_ == nullptr ? CommitReads() : CommitWrites();
  });
}

Result<Commit> Transaction::Repeat() {
  Finish();
  if (first_commit_->fingerprint != fingerprint_.value()) {
    return IdUsedForAnotherRequest(options_.idempotency_id);
  }
  return baton::Commit{first_commit_->version, true};
}

// One that has written nothing is a read-only transaction that stamps late, and needs no record.
Task<Result<Commit>> Transaction::CommitReads() {
  const Position position = snapshot_ ? snapshot_.position() : engine_.log->durable();
  if (options_.isolation == Isolation::kSerializable && !reads_.empty()) {
    BATON_CO_TRY(co_await CertifyReads());
    if (options_.strict) BATON_CO_TRY(co_await CheckReadsHoldAt(engine_.inserter().Visible()));
  }
  Finish();
  BATON_CO_TRY(co_await AwaitDurable(engine_, position, *caller_.executor));
  co_return baton::Commit{position};
}

Task<Status> Transaction::CertifyReads() {
  const Position position = snapshot_.position();
  Executor& executor = *caller_.executor;
  Pacer pacer(executor);
  Status verdict;
  for (const std::string& key : reads_.keys()) {
    if (verdict.ok()) verdict = co_await CertifyKey(engine_, key, position, executor);
    co_await pacer.After(1);
  }
  for (const KeyRange& range : reads_.ranges()) {
    if (verdict.ok()) verdict = co_await CertifyRange(engine_, range, position, executor);
  }
  BATON_CO_TRY(snapshot_.Check());
  co_return verdict;
}

Task<Result<Commit>> Transaction::CommitWrites() {
  if (stores_ || receipt_ != nullptr) {
    const std::uint64_t bytes = writes_.bytes() + writes_.writes().size() * kWriteOverheadBytes;
    BATON_CO_TRY(CheckRoomToFinish(engine_, stores_ ? bytes : 0));
  }
  Position commit = 0;
  {
    CommitPlan plan;
    if (options_.isolation == Isolation::kSerializable && !reads_.empty()) {
      plan.reads = &reads_;
      plan.snapshot = &snapshot_;
      plan.strict = options_.strict;
    }
    const CommitSite site(engine_, caller_, writes_.writes().size(), writes_.bytes(), plan.reads);
    co_await site.Enter();

    // A failure keeps its locks until it is home, where they go into the retry token.
    BATON_CO_TRY(co_await PlanWrites(site, plan));
    const Result<Position> published = co_await Publish(engine_, plan, site.executor());
    BATON_CO_TRY(published);
    commit = *published;
    Finish();
  }
  const bool durable = co_await engine_.log->UntilDurable(commit, *caller_.executor);
  BATON_CO_TRY(OutcomeOfWrite(*engine_.log, durable));
  co_return baton::Commit{commit};
}

Task<Status> Transaction::PlanWrites(const CommitSite& site, CommitPlan& plan) {
  plan.writes.reserve(writes_.writes().size() + 1);
  std::uint64_t bytes = 0;
  std::uint64_t copied_bytes = 0;
  for (auto& [key, write] : writes_.writes()) {
    const std::size_t held_before = locker_.held().size();
    Record* record = engine_.locks.TryAcquire(locker_, KeySpace::kUser, key);
    if (record == nullptr) {
      {
        // One that has already lost should not lengthen the queue.
        const EpochGuard guard;
        BATON_CO_TRY(CheckNotOverwritten(engine_.store.index().Find(key), write));
      }
      const Result<Record*> locked =
          co_await site.Lock(locker_, KeySpace::kUser, key, options_.lock_timeout);
      BATON_CO_TRY(locked);
      record = *locked;
    }
    if (locker_.held().size() > held_before && IsOverdue(record->newest(), engine_.clock())) {
      BATON_CO_TRY(co_await ExpireLocked(std::span(&record, 1), site.executor()));
    }
    BATON_CO_TRY(CheckNotOverwritten(record, write));

    if (write.replacement == nullptr) {
      copied_bytes += record->newest().value().size();
      BATON_CO_TRY(CheckRoomToCopy(engine_, copied_bytes));
    }
    Result<std::unique_ptr<Version>> version = write.Resolve(key, record->newest());
    if (!version.ok()) {
      // The failure shows the value, so it must not be given while a crash could still erase that.
      const Position shown = record->newest().commit;
      engine_.locks.Release(locker_);
      BATON_CO_TRY(co_await AwaitDurable(engine_, shown, site.executor()));
      co_return version.status();
    }
    // An expire writes the value again, so only now is its size known.
    bytes += key.size() + (*version)->value().size();
    BATON_CO_TRY(engine_.limits().CheckWrites(0, bytes));
    plan.writes.push_back({record, *std::move(version)});
  }

  if (receipt_ != nullptr) {
    const Receipt kept{fingerprint_.value(), true, OneShotResult()};
    plan.writes.push_back(
        {receipt_, EncodeReceipt(kept, engine_.limits().idempotency_ttl, engine_.clock())});
  }
  co_return Status();
}

// At kSnapshot this is the whole rule. At kSerializable it only spares the log a record that
// validation would refuse.
Status Transaction::CheckNotOverwritten(const Record* record, const baton::Write& write) const {
  if (!snapshot_ || options_.isolation == Isolation::kReadCommitted) return {};
  if (options_.isolation == Isolation::kSnapshot) {
    if (write.replacement == nullptr && std::ranges::all_of(write.amendments, &Amendment::adds)) {
      return {};
    }
    // Without the snapshot, a tombstone that shows the conflict may be gone.
    BATON_TRY(snapshot_.Check());
  }
  if (record == nullptr || record->newest().commit <= snapshot_.position()) return {};
  if (options_.isolation == Isolation::kSnapshot) {
    return Overwritten(record->key(), "this transaction's snapshot");
  }
  if (!reads_.Contains(record->key())) return {};
  return ReadOverwritten(record->key());
}

Status Transaction::ReadOverwritten(std::string_view key) const {
  if (reads_.coarsened()) engine_.events.Add(Engine::Event::kConservativeConflicts);
  return Overwritten(key, "this transaction read it");
}

Status Transaction::Overwritten(std::string_view key, std::string_view since) const {
  engine_.events.Add(Engine::Event::kConflicts);
  return {Code::kConflict,
          fmt::format("{} changed after {}", QuoteBriefly(key), since),
          {.keys = {std::string(key)}}};
}

}  // namespace baton
