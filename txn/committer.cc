#include "txn/committer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

// When this many wait for a transaction's locks, or for a place among the retries, that passes from
// client to client, at a round trip each. A sync and a reply for every one would only slow that
// down, and they have waited far longer than it takes to gather several.
constexpr std::ptrdiff_t kLongQueue = 8;

}  // namespace

Task<Result<Commit>> Committer::Commit(const Request& request) const {
  const bool writes = !request.writes.empty() || request.idempotency != nullptr;
  return writes ? CommitWrites(request) : CommitReads(request);
}

Task<Result<Commit>> Committer::CommitReads(Request request) const {
  SnapshotReader& reader = request.reader;
  const Position position =
      reader.snapshot() ? reader.snapshot().position() : env_.durable.position();
  if (reader.has_reads_to_validate()) BATON_CO_TRY(co_await reader.ValidateAsReadOnly());
  request.owner.Release();
  BATON_CO_TRY(co_await env_.durable.Await(position, *request.caller.executor));
  // Even if no answer has shown it data, success says that its conditions held. For a strict one it
  // says that they hold now.
  if (request.options.strict) {
    BATON_CO_TRY(co_await env_.leadership.Confirm(request.tenure, *request.caller.executor));
  } else if (request.round) {
    BATON_CO_TRY(co_await env_.leadership.Confirm(*request.round, *request.caller.executor));
  }
  if (!request.options.read_only) BATON_CO_TRY(env_.leadership.Check(request.tenure));
  co_return baton::Commit{position};
}

Task<Result<Commit>> Committer::CommitWrites(Request request) const {
  BATON_CO_TRY(env_.leadership.Check(request.tenure));
  BATON_CO_TRY(CheckRoom(request));
  Position commit = 0;
  {
    const SnapshotReader& reader = request.reader;
    const ReadsToValidate reads{reader.reads(), reader.snapshot(), request.options.strict,
                                env_.leadership.in_cluster()};
    const bool validates = reader.has_reads_to_validate();
    const LargeCommits::Placement placement(env_.large_commits, request.caller,
                                            request.writes.size(), request.writes.bytes(),
                                            validates ? &reads.set : nullptr);
    co_await placement.executor().Enter();

    const std::ptrdiff_t queued = std::max(request.locker.blocking(), env_.retry_gate.waiting());
    WriteBatch batch{.unhurried = queued >= kLongQueue,
                     .writer = request.caller.writer,
                     .lease_rights = request.caller.lease_rights};
    BATON_CO_TRY(co_await LockAndEvaluate(request, placement, batch));
    const ReadsToValidate* const to_validate = validates ? &reads : nullptr;
    Task<Result<Position>> committing =
        request.writes.versioned().empty()
            ? env_.pipeline.Commit(batch, to_validate, placement.executor())
            : CommitVersioned(request, placement, batch, to_validate);
    const Result<Position> committed = co_await committing;
    BATON_CO_TRY(committed);
    commit = *committed;
    request.owner.Release();
  }
  const bool durable = co_await env_.durable.Until(commit, *request.caller.executor);
  BATON_CO_TRY(env_.pipeline.OutcomeOfWrite(durable));
  baton::Commit outcome{commit};
  if (request.idempotency != nullptr) outcome.result = request.idempotency->result();
  co_return outcome;
}

Task<Result<Position>> Committer::CommitVersioned(const Request& request,
                                                  const LargeCommits::Placement& placement,
                                                  WriteBatch& batch,
                                                  const ReadsToValidate* reads) const {
  Locker& locker = request.locker;
  const LateLock lock = [this, &locker](const std::string& key) {
    return env_.locks.TryAcquireAnew(locker, key);
  };
  batch.versioned = &request.writes.versioned();
  batch.lock_versioned = &lock;
  LateKeyRetries retries(placement.caller(), request.options.lock_timeout, env_.clock);
  while (true) {
    const std::size_t held_before = locker.held().size();
    const Result<Position> commit =
        co_await env_.pipeline.Commit(batch, reads, placement.executor());
    if (commit.status().code() != Code::kLockBusy) co_return commit;
    env_.locks.Release(locker, held_before);
    const std::string& key = commit.status().details().keys.front();
    BATON_CO_TRY(retries.Check(key));
    const LockRequest busy{KeySpace::kUser, key, request.options.lock_timeout,
                           placement.runs_anywhere()};
    BATON_CO_TRY(co_await env_.locks.Acquire(locker, busy, placement.caller()));
  }
}

Status Committer::CheckRoom(const Request& request) const {
  const WriteSet& writes = request.writes;
  if (writes.stores()) {
    return env_.memory.CheckRoomToFinish(writes.bytes() + writes.size() * kWriteOverheadBytes);
  }
  return request.idempotency != nullptr ? env_.memory.CheckRoomToFinish(0) : Status();
}

Task<Status> Committer::LockAndEvaluate(const Request& request,
                                        const LargeCommits::Placement& placement,
                                        WriteBatch& batch) const {
  Locker& locker = request.locker;
  SnapshotReader& reader = request.reader;
  batch.writes.reserve(request.writes.size() + 1);
  std::uint64_t bytes = 0;
  for (const auto& put : request.writes.versioned().puts()) {
    bytes += put.prefix_bytes + put.version->value().size();
  }
  std::uint64_t copied_bytes = 0;
  for (auto& [key, buffered] : request.writes.entries()) {
    const std::size_t held_before = locker.held().size();
    Record* record =
        env_.locks.TryAcquire(locker, KeySpace::kUser, key, reader.reads().HintFor(key));
    if (record == nullptr) {
      {
        // One that has already lost should not lengthen the queue.
        const EpochGuard guard;
        BATON_CO_TRY(reader.CheckNotOverwritten(env_.index.Find(key), buffered.write));
      }
      const LockRequest lock{KeySpace::kUser, key, request.options.lock_timeout,
                             placement.runs_anywhere()};
      const Result<Record*> locked = co_await env_.locks.Acquire(locker, lock, placement.caller());
      BATON_CO_TRY(locked);
      record = *locked;
    }
    if (locker.held().size() > held_before && record->newest().IsOverdue(env_.clock)) {
      const std::span overdue(&record, 1);
      reader.PrepareToExpire(overdue);
      BATON_CO_TRY(co_await env_.pipeline.CommitExpiry(overdue, placement.executor()));
    }
    BATON_CO_TRY(reader.CheckNotOverwritten(record, buffered.write));

    if (buffered.write.replacement() == nullptr) {
      copied_bytes += record->newest().value().size();
      BATON_CO_TRY(env_.memory.CheckRoomToCopy(copied_bytes));
    }
    const bool is_put = buffered.write.replacement() != nullptr;
    Result<std::unique_ptr<Version>> version = buffered.Evaluate(key, record->newest());
    if (!version.ok()) {
      // The failure shows the value, so it must not be given while a crash could still erase that.
      const Position shown = record->newest().commit;
      env_.locks.Release(locker);
      BATON_CO_TRY(co_await env_.durable.Await(shown, placement.executor()));
      co_return version.status();
    }
    // An expire writes the value again, so only now is its size known.
    bytes += key.size() + (*version)->value().size();
    BATON_CO_TRY(env_.limits->CheckWrites(0, bytes));
    batch.writes.push_back({record, *std::move(version), is_put});
  }

  if (const IdempotencyClaim* const claim = request.idempotency) {
    batch.writes.push_back(
        claim->WriteAnswer(OneShotResult{.commit = {.result = claim->result()}}));
  }
  co_return Status();
}

}  // namespace baton
