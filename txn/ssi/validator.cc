#include "txn/ssi/validator.h"

#include <optional>
#include <utility>

#include "base/atomics.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "base/quote.h"
#include "txn/commit/pipeline.h"
#include "txn/engine.h"

namespace baton {
namespace {

void BlockUntilVisible(Engine& engine, Position position) {
  wal::Inserter& inserter = engine.inserter();
  engine.waits.CountCall(WaitKind::kVisibility);
  inserter.BlockUntil(WaitKind::kVisibility, [&] {
    if (inserter.Visible() >= position) return true;
    BATON_PAUSE("commit: waiting for earlier commits");
    return false;
  });
}

// Calls `settle` on each version that was read, and then notes its overwriter if any.
template <typename Settle>
Staleness FindStaleness(Engine& engine, const ReadSet& reads, Position snapshot, Settle settle) {
  Staleness stale;
  for (ReadSet::Cursor cursor(reads, engine.store.index()); !cursor.done();) {
    const EpochGuard guard;
    for (const Record* const record : cursor.Next()) {
      const Version& read = record->At(snapshot);
      settle(read);
      if (read.over_commit.load() == kNever) continue;
      stale.any.Note(record->key(), read.over_serial.load());
      if (read.expires_at != 0) stale.of_lifetime.Note(record->key(), read.over_serial.load());
    }
  }
  return stale;
}

// A written key that someone at or after `serial` has read or written.
std::optional<RangeStamps::Hit> FindObstacle(Engine& engine, std::span<const PendingWrite> writes,
                                             Position serial) {
  std::optional<RangeStamps::Hit> hashed;
  std::vector<std::string_view> keys;
  keys.reserve(writes.size());
  for (const PendingWrite& write : writes) {
    // A receipt is no data, and orders nothing.
    const Record& record = *write.record;
    if (record.space() != KeySpace::kUser) continue;
    if (record.newest().commit >= serial || record.read_stamp.load() >= serial) {
      return RangeStamps::Hit{record.key(), true};
    }
    if (engine.store.AbsentStamp(record.key()).load() >= serial) hashed = {record.key(), false};
    keys.push_back(record.key());
  }
  const std::optional<RangeStamps::Hit> ranged = engine.range_stamps.Find(keys, serial);
  return ranged && (ranged->exact || !hashed) ? ranged : hashed;
}

const Record* FindWatched(const Engine& engine, std::span<const PendingWrite> writes) {
  for (const PendingWrite& write : writes) {
    const Record* const record = write.record;
    if (record->space() == KeySpace::kUser && engine.watched_keys.Contains(record->key())) {
      return record;
    }
  }
  return nullptr;
}

}  // namespace

Staleness RevisitReads(Engine& engine, const ReadSet& reads, Position snapshot, Position commit) {
  engine.waits.CountCall(WaitKind::kCommitMarks);
  return FindStaleness(engine, reads, snapshot, [&](const Version& read) {
    // A pending mark is lower than any position, and no mark is higher. Our own equals `commit`.
    engine.inserter().BlockUntil(WaitKind::kCommitMarks, [&] {
      if (read.mark() >= commit || read.over_commit.load() != kNever) return true;
      BATON_PAUSE("commit: waiting for a mark");
      return false;
    });
  });
}

Status CheckOrder(Engine& engine, const CommitPlan& plan, const Staleness& stale, Position start,
                  Position commit) {
  const auto conflict = [&](const std::string& changed, std::string_view reason,
                            std::optional<RangeStamps::Hit> written = std::nullopt) {
    engine.events.Add(Engine::Event::kConflicts);
    if (plan.reads->coarsened() || (written && !written->exact)) {
      engine.events.Add(Engine::Event::kConservativeConflicts);
    }
    FailureDetails details{.keys = {changed}};
    if (written && written->key != changed) details.keys.emplace_back(written->key);
    return Status(Code::kConflict,
                  fmt::format("{} changed after this transaction read it, and {}",
                              QuoteBriefly(changed), reason),
                  std::move(details));
  };

  const auto& [serial, key] = stale.any;
  if (plan.strict) return conflict(key, "the transaction is strict");
  if (stale.of_lifetime.serial < commit) {
    return conflict(stale.of_lifetime.key, "a key with a lifetime must hold until the commit");
  }
  if (serial <= plan.snapshot->position()) {
    return conflict(key, "it had seen the work of one that must come later");
  }
  if (const Record* const watched = FindWatched(engine, plan.writes)) {
    return conflict(key, QuoteBriefly(watched->key()) + ", which it writes, is being watched",
                    RangeStamps::Hit{watched->key(), true});
  }

  BlockUntilVisible(engine, start);
  BATON_PAUSE("commit: about to load stamps");
  const std::optional<RangeStamps::Hit> obstacle = FindObstacle(engine, plan.writes, serial);
  if (!obstacle) return {};
  return conflict(key,
                  fmt::format("{}, which it writes, {} been read or written since",
                              QuoteBriefly(obstacle->key), obstacle->exact ? "has" : "may have"),
                  obstacle);
}

void StampReads(Engine& engine, const ReadSet& reads, Position serial) {
  const EpochGuard guard;
  for (const std::string& key : reads.keys()) {
    Record* const record = engine.store.index().Find(key);
    BATON_PAUSE("commit: about to stamp");
    if (record != nullptr) RaiseTo(record->read_stamp, serial);
    if (record == nullptr || record->lock.load() == Record::kDying) {
      RaiseTo(engine.store.AbsentStamp(key), serial);
    }
  }
  for (const KeyRange& range : reads.ranges()) engine.range_stamps.Post(range, serial);
}

void OverwriteWatch::Begin(Engine& engine, const ReadSet& reads, Position snapshot) {
  snapshot_ = snapshot;
  reads_.store(&reads);
  // Whoever missed that store had reserved by now, and the walk will find its versions installed.
  BlockUntilVisible(engine, engine.inserter().tail());
  const Staleness walked = FindStaleness(engine, reads, snapshot, [](const Version&) {});
  const std::scoped_lock lock(mutex_);
  found_.any.Note(walked.any.key, walked.any.serial);
  found_.of_lifetime.Note(walked.of_lifetime.key, walked.of_lifetime.serial);
}

Staleness OverwriteWatch::End(Engine& engine, Position start) {
  BlockUntilVisible(engine, start);
  const std::scoped_lock lock(mutex_);
  reads_.store(nullptr);
  return std::exchange(found_, {});
}

void OverwriteWatch::Report(std::span<const PendingWrite> writes, Position serial) {
  if (reads_.load() == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const ReadSet* const reads = reads_.load();
  if (reads == nullptr) return;
  for (const PendingWrite& write : writes) {
    const Record& record = *write.record;
    const bool ends_lifetime =
        record.newest().expires_at != 0 && record.newest().commit <= snapshot_;
    if (serial >= (ends_lifetime ? found_.of_lifetime : found_.any).serial) continue;
    if (record.space() != KeySpace::kUser || !reads->Contains(record.key())) continue;
    found_.any.Note(record.key(), serial);
    if (ends_lifetime) found_.of_lifetime.Note(record.key(), serial);
  }
}

}  // namespace baton
