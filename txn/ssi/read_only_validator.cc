#include "txn/ssi/read_only_validator.h"

#include <thread>
#include <vector>

#include "base/atomics.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "base/quote.h"
#include "txn/common/pacer.h"

namespace baton {
namespace {

bool IsValueAt(const Version* version, Position snapshot) {
  return version != nullptr && version->present() && version->commit <= snapshot &&
         snapshot < version->overwriter_commit.load();
}

}  // namespace

ReadOnlyValidator::Verdict ReadOnlyValidator::ValidateRead(const Record& record,
                                                           Position snapshot) {
  Verdict verdict{&record.VisibleAt(snapshot)};
  // Only the direct overwriter matters, so an intent is of no concern once that is known. Nor is a
  // pending one: its writer has yet to look at the stamps.
  Position intent = Version::kNoIntent;
  Position overwriter = kNever;
  if (!SpinBriefly([&] {
        intent = verdict.version->intent();
        overwriter = verdict.version->overwriter_commit.load();
        return intent == Version::kNoIntent || intent == Version::kIntentPending ||
               overwriter != kNever;
      })) {
    verdict.intent = intent;
  } else if (overwriter != kNever && verdict.version->overwriter_serial.load() <= snapshot) {
    verdict.overwriter = overwriter;
  }
  return verdict;
}

ReadOnlyValidator::Verdict ReadOnlyValidator::StampAndValidate(std::string_view key,
                                                               Position snapshot) {
  env_.waits.CountCall(WaitKind::kCommitIntents);
  const Index& index = env_.store.index();
  while (true) {
    Record* record = index.Find(key);
    BATON_PAUSE("read: about to stamp");
    if (record == nullptr) {
      RaiseTo(env_.store.AbsentStamp(key), snapshot);
      // A writer that came in between may have missed the stamp.
      record = index.Find(key);
      if (record == nullptr) return {};
    }
    RaiseTo(record->read_stamp, snapshot);
    if (record->lock.load() != Record::kDying) return ValidateRead(*record, snapshot);
    std::this_thread::yield();
  }
}

ReadOnlyValidator::Verdict ReadOnlyValidator::ReadAtDurable(std::string_view key) {
  while (true) {
    const Position snapshot = env_.durable.position();
    const Verdict verdict = StampAndValidate(key, snapshot);
    // Nothing that D can see is pruned while D stands still, so no snapshot need be pinned.
    // Nor if the version found is plainly the one that held at the snapshot, which keeps a fast D
    // from starving readers.
    if (env_.durable.position() == snapshot || IsValueAt(verdict.version, snapshot)) return verdict;
  }
}

Task<Status> ReadOnlyValidator::AwaitObstacle(Verdict verdict, Executor& executor) {
  if (verdict.overwriter != kNever) {
    co_return co_await env_.durable.Await(verdict.overwriter, executor);
  }
  // For a moment the intent's word holds its writer's serial position instead (see
  // Version::intent), and V may be past that. The wait below then returns at once, so let the
  // writer run first.
  if (env_.inserter.Visible() >= verdict.intent) {
    std::this_thread::yield();
    co_await executor.Yield();
  }
  co_await env_.inserter.UntilVisible(verdict.intent, executor, WaitKind::kCommitIntents);
  co_return Status();
}

Task<Status> ReadOnlyValidator::ValidateKey(std::string_view key, Position snapshot,
                                            Executor& executor) {
  Verdict verdict;
  while (verdict.overwriter == kNever) {
    {
      const EpochGuard guard;
      verdict = StampAndValidate(key, snapshot);
    }
    if (verdict.valid()) co_return Status();
    BATON_CO_TRY(co_await AwaitObstacle(verdict, executor));
  }
  co_return env_.conflicts.Report(
      fmt::format("{} was overwritten by a transaction that must be ordered before this one's "
                  "snapshot",
                  QuoteBriefly(key)),
      std::vector<std::string>(1, std::string(key)));
}

Task<Status> ReadOnlyValidator::ValidateRange(const KeyRange& range, Position snapshot,
                                              Executor& executor) {
  if (range.empty()) co_return Status();
  env_.waits.CountCall(WaitKind::kCommitIntents);
  BATON_PAUSE("read: about to stamp");
  env_.range_stamps.Post(range, snapshot);

  Pacer pacer(executor);
  for (Index::Cursor cursor(env_.store.index(), range, false); !cursor.done();) {
    std::vector<std::string> doubtful;
    std::size_t visited = 0;
    {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) {
        ++visited;
        if (!ValidateRead(*record, snapshot).valid()) doubtful.emplace_back(record->key());
      }
    }
    for (const std::string& key : doubtful) {
      BATON_CO_TRY(co_await ValidateKey(key, snapshot, executor));
    }
    co_await pacer.After(visited);
  }
  co_return Status();
}

}  // namespace baton
