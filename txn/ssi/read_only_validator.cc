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
  return version != nullptr && version->present() && version->commit <= snapshot;
}

}  // namespace

ReadOnlyValidator::Verdict ReadOnlyValidator::ValidateRead(const Record& record,
                                                           Position snapshot) {
  const Record::Seen read = record.SeenAt(snapshot);
  Verdict verdict{read.version};
  // Only the direct overwriter matters. A pending intent is of no concern, and nor is one that is
  // set from now on: its writer has yet to look at the stamps.
  const Overwrite* const overwrite = read.overwrite;
  if (overwrite == nullptr || overwrite->position() == Overwrite::kPending) return verdict;
  if (!SpinBriefly([&] { return overwrite->state() != Overwrite::State::kIntent; })) {
    verdict.intent = overwrite->position();
  } else if (overwrite->serial() <= snapshot) {
    verdict.overwriter = overwrite->commit();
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
    // from starving readers. An absent one may be that of a record which was made since.
    if (env_.durable.position() == snapshot || IsValueAt(verdict.version, snapshot)) return verdict;
  }
}

Task<Status> ReadOnlyValidator::AwaitObstacle(Verdict verdict, Executor& executor) {
  if (verdict.overwriter != kNever) {
    co_return co_await env_.durable.Await(verdict.overwriter, executor);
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
        if (record->overwrites() != nullptr && !ValidateRead(*record, snapshot).valid()) {
          doubtful.emplace_back(record->key());
        }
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
