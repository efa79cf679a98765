#include "txn/reading.h"

#include <string>
#include <thread>

#include "base/atomics.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "base/quote.h"
#include "txn/common/entry_view.h"
#include "txn/expiry.h"
#include "txn/one_shot.h"
#include "txn/waiting.h"

namespace baton {
namespace {

// What a reader makes of a record that it has stamped.
struct Verdict {
  bool clear() const { return mark == Version::kUnmarked && overwriter == kNever; }

  const Version* version = nullptr;    // What the snapshot sees; null without a record.
  Position mark = Version::kUnmarked;  // If set, the verdict must wait for this commit.
  Position overwriter = kNever;        // If set, a commit that is ordered before the snapshot.
};

Verdict Judge(const Record& record, Position snapshot) {
  Verdict verdict{&record.At(snapshot)};
  // Only the direct overwriter matters, so a mark is of no concern once that is known. Nor is a
  // pending one: its writer has yet to look at the stamps.
  Position mark = Version::kUnmarked;
  Position overwriter = kNever;
  if (!SpinBriefly([&] {
        mark = verdict.version->mark();
        overwriter = verdict.version->over_commit.load();
        return mark == Version::kUnmarked || mark == Version::kMarkPending || overwriter != kNever;
      })) {
    verdict.mark = mark;
  } else if (overwriter != kNever && verdict.version->over_serial.load() <= snapshot) {
    verdict.overwriter = overwriter;
  }
  return verdict;
}

// Under an EpochGuard.
Verdict StampAndJudge(Engine& engine, std::string_view key, Position snapshot) {
  engine.waits.CountCall(WaitKind::kCommitMarks);
  const Index& index = engine.store.index();
  while (true) {
    Record* record = index.Find(key);
    BATON_PAUSE("read: about to stamp");
    if (record == nullptr) {
      RaiseTo(engine.store.AbsentStamp(key), snapshot);
      // A writer that came in between may have missed the stamp.
      record = index.Find(key);
      if (record == nullptr) return {};
    }
    RaiseTo(record->read_stamp, snapshot);
    if (record->lock.load() != Record::kDying) return Judge(*record, snapshot);
    std::this_thread::yield();
  }
}

Task<> AwaitMark(Engine& engine, Position mark, Executor& executor) {
  // A serial position that passes for a mark may be visible already, while its writer has no core.
  if (engine.inserter().Visible() >= mark) {
    std::this_thread::yield();
    co_await executor.Yield();
  }
  co_await engine.inserter().UntilVisible(mark, executor, WaitKind::kCommitMarks);
}

Task<Status> FailRead(Engine& engine, std::string key, Position overwriter, Executor& executor) {
  BATON_CO_TRY(co_await AwaitDurable(engine, overwriter, executor));
  engine.events.Add(Engine::Event::kConflicts);
  FailureDetails details;
  details.keys.push_back(key);
  co_return Status(Code::kConflict,
                   fmt::format("{} was overwritten by a transaction that must be ordered before "
                               "this one's snapshot",
                               QuoteBriefly(key)),
                   std::move(details));
}

bool Covers(const Version* version, Position snapshot) {
  return version != nullptr && version->present() && version->commit <= snapshot &&
         snapshot < version->over_commit.load();
}

// Under an EpochGuard.
Verdict JudgeAtDurable(Engine& engine, std::string_view key) {
  while (true) {
    const Position snapshot = engine.log->durable();
    const Verdict verdict = StampAndJudge(engine, key, snapshot);
    // Nothing that D can see is pruned while D stands still, so that is as good as a pin. So is
    // finding a value that covers the snapshot, which keeps a fast D from starving readers.
    if (engine.log->durable() == snapshot || Covers(verdict.version, snapshot)) return verdict;
  }
}

bool IsAnswer(const Engine& engine, const Verdict& verdict) {
  return verdict.clear() &&
         (verdict.version == nullptr || !IsOverdue(*verdict.version, engine.clock()));
}

// Waits out what stands in the way of a read, as often as it takes.
Task<Result<std::optional<Entry>>> ReadAfter(Verdict verdict, Engine& engine, std::string key,
                                             Caller caller) {
  Executor& executor = *caller.executor;
  while (!verdict.clear()) {
    if (verdict.overwriter != kNever) {
      BATON_CO_TRY(co_await AwaitDurable(engine, verdict.overwriter, executor));
    } else {
      co_await AwaitMark(engine, verdict.mark, executor);
    }
    const EpochGuard guard;
    verdict = JudgeAtDurable(engine, key);
    if (IsAnswer(engine, verdict)) co_return CopyOf(ViewOf(verdict.version));
  }

  // It is overdue, and a one-shot commits that first.
  OneShot get;
  get.operations.push_back(Operation::Get(std::move(key)));
  Result<OneShotResult> answer = co_await Apply(engine, std::move(get), caller);
  BATON_CO_TRY(answer);
  OperationResult& found = answer->results.front();
  if (!found.value) co_return std::nullopt;
  co_return Entry{*std::move(found.value), found.version, found.lifetime};
}

}  // namespace

Task<Status> CertifyKey(Engine& engine, std::string_view key, Position snapshot,
                        Executor& executor) {
  while (true) {
    Verdict verdict;
    {
      const EpochGuard guard;
      verdict = StampAndJudge(engine, key, snapshot);
    }
    if (verdict.clear()) co_return Status();
    if (verdict.overwriter != kNever) {
      std::string culprit(key);
      co_return co_await FailRead(engine, culprit, verdict.overwriter, executor);
    }
    co_await AwaitMark(engine, verdict.mark, executor);
  }
}

Task<Status> CertifyRange(Engine& engine, const KeyRange& range, Position snapshot,
                          Executor& executor) {
  if (range.empty()) co_return Status();
  engine.waits.CountCall(WaitKind::kCommitMarks);
  BATON_PAUSE("read: about to stamp");
  engine.range_stamps.Post(range, snapshot);

  Pacer pacer(executor);
  for (Index::Cursor cursor(engine.store.index(), range, false); !cursor.done();) {
    std::vector<std::string> doubtful;
    std::size_t visited = 0;
    {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) {
        ++visited;
        if (!Judge(*record, snapshot).clear()) doubtful.emplace_back(record->key());
      }
    }
    for (const std::string& key : doubtful) {
      BATON_CO_TRY(co_await CertifyKey(engine, key, snapshot, executor));
    }
    co_await pacer.After(visited);
  }
  co_return Status();
}

Task<Result<std::optional<Entry>>> ReadDurable(Engine& engine, std::string_view key,
                                               const Caller& caller) {
  BATON_TRY(engine.limits().CheckKey(key));
  Verdict verdict;
  {
    const EpochGuard guard;
    verdict = JudgeAtDurable(engine, key);
    if (IsAnswer(engine, verdict)) return CopyOf(ViewOf(verdict.version));
  }
  return ReadAfter(verdict, engine, std::string(key), caller);
}

bool TryReadDurable(Engine& engine, std::string_view key, std::optional<Entry>& found) {
  if (!engine.limits().CheckKey(key).ok()) return false;
  const EpochGuard guard;
  const Verdict verdict = JudgeAtDurable(engine, key);
  if (!IsAnswer(engine, verdict)) return false;
  found = CopyOf(ViewOf(verdict.version));
  return true;
}

Task<Result<Snapshot>> Fence(Engine& engine, const KeyRange& range, Executor& executor) {
  wal::Log& log = *engine.log;
  if (!log.TryTakeCredit(0, wal::Log::Priority::kEssential)) {
    BATON_CO_TRY(co_await log.TakeCredit(0, wal::Log::Priority::kEssential, executor));
  }
  Snapshot snapshot;
  {
    // While the slot is held, D cannot pass the pin, nor can a later writer finish its checks.
    wal::Inserter::Slot slot = log.inserter().Claim();
    const Position position = slot.Reserve(0);
    log.inserter().Announce();
    BATON_PAUSE("fence: reserved");
    snapshot = engine.snapshots.Pin([position] { return position; });
    engine.range_stamps.Post(range, position);
    slot.Write({});
  }
  log.RequestFlush();
  BATON_CO_TRY(co_await AwaitDurable(engine, snapshot.position(), executor));
  co_return std::move(snapshot);
}

}  // namespace baton
