#include "txn/ssi/validator.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/atomics.h"
#include "base/error.h"
#include "base/pause_point.h"
#include "base/quote.h"

namespace baton {

bool Validator::IsLarge(const ReadSet& reads) {
  constexpr std::size_t kLargeReads = 2048;  // Some hundreds of microseconds of work.
  return reads.coarsened() || reads.records() > kLargeReads;
}

void Validator::BeginValidation(const ReadsToValidate& reads) {
  if (IsLarge(reads.set)) large_.Begin(reads.set, reads.snapshot.position());
}

void Validator::CancelValidation(const ReadsToValidate& reads, Position start) {
  if (IsLarge(reads.set)) large_.End(start);
}

std::optional<std::string_view> Validator::FindMissed(std::span<const LockedKey> late,
                                                      Position commit) const {
  // One at a time, since they are not in key order.
  for (const LockedKey& write : late) {
    if (FindObstacle({&write, 1}, commit, /*heed_fences=*/false)) return write.record->key();
  }
  return std::nullopt;
}

Result<Position> Validator::Validate(const ReadsToValidate& reads,
                                     std::span<const LockedKey> writes, Position start,
                                     Position commit) {
  // An earlier writer counted itself before it reserved, and we load that after we have.
  if (late_writers_.load() != 0) env_.inserter.BlockUntilVisible(start);
  const StaleReads stale = IsLarge(reads.set) ? large_.End(start) : RevisitReads(reads, commit);
  const Position serial = std::min(commit, stale.any.serial);
  BATON_TRY(reads.snapshot.Check());
  if (serial < commit) BATON_TRY(CheckEarlierOrder(reads, writes, stale, start, commit));
  BATON_PAUSE("commit: validated");
  StampReads(reads.set, serial);
  return serial;
}

StaleReads Validator::RevisitReads(const ReadsToValidate& reads, Position commit) {
  env_.waits.CountCall(WaitKind::kCommitIntents);
  // If the intent is abandoned, the next will be set after we reserved, and so get a later
  // position.
  const auto await_intent = [&](const Overwrite& intent) {
    // A pending intent is lower than any position. Ours equals `commit`.
    env_.inserter.BlockUntil(WaitKind::kCommitIntents, [&] {
      if (intent.position() >= commit || intent.state() != Overwrite::State::kIntent) return true;
      BATON_PAUSE("commit: waiting for an intent");
      return false;
    });
  };
  return FindStaleReads(env_.store.index(), reads.set, reads.snapshot.position(), await_intent);
}

Status Validator::CheckEarlierOrder(const ReadsToValidate& reads, std::span<const LockedKey> writes,
                                    const StaleReads& stale, Position start, Position commit) {
  const auto conflict = [&](const std::string& changed, std::string_view reason,
                            std::optional<RangeStamps::Hit> written = std::nullopt) {
    std::vector<std::string> keys = {changed};
    if (written && written->key != changed) keys.emplace_back(written->key);
    return env_.conflicts.Report(fmt::format("{} changed after this transaction read it, and {}",
                                             QuoteBriefly(changed), reason),
                                 std::move(keys),
                                 reads.set.coarsened() || (written && !written->exact));
  };

  const auto& [serial, key] = stale.any;
  if (reads.strict) return conflict(key, "the transaction is strict");
  if (reads.in_cluster) return conflict(key, "in a cluster every read must hold until the commit");
  if (stale.of_lifetime.serial < commit) {
    return conflict(stale.of_lifetime.key, "a key with a lifetime must hold until the commit");
  }
  if (serial <= reads.snapshot.position()) {
    return conflict(key, "it had seen the work of one that must come later");
  }
  if (const Record* const watched = FindWatched(writes)) {
    return conflict(key, QuoteBriefly(watched->key()) + ", which it writes, is being watched",
                    RangeStamps::Hit{watched->key(), true});
  }

  env_.inserter.BlockUntilVisible(start);  // Then every earlier commit has posted its stamps.
  BATON_PAUSE("commit: about to load stamps");
  const std::optional<RangeStamps::Hit> obstacle = FindObstacle(writes, serial);
  if (!obstacle) return {};
  return conflict(key,
                  fmt::format("{}, which it writes, {} been read or written since",
                              QuoteBriefly(obstacle->key), obstacle->exact ? "has" : "may have"),
                  obstacle);
}

const Record* Validator::FindWatched(std::span<const LockedKey> writes) const {
  for (const LockedKey& write : writes) {
    const Record* const record = write.record;
    if (record->space() == KeySpace::kUser && env_.watched_keys.Contains(record->key())) {
      return record;
    }
  }
  return nullptr;
}

std::optional<RangeStamps::Hit> Validator::FindObstacle(std::span<const LockedKey> writes,
                                                        Position serial, bool heed_fences) const {
  std::optional<RangeStamps::Hit> hashed;
  std::vector<std::string_view> keys;
  keys.reserve(writes.size());
  for (const LockedKey& write : writes) {
    // No snapshot reads a system table, so its rows order nothing.
    const Record& record = *write.record;
    if (record.space() != KeySpace::kUser) continue;
    if (record.newest().commit >= serial || record.read_stamp.load() >= serial) {
      return RangeStamps::Hit{record.key(), true};
    }
    if (env_.store.AbsentStamp(record.key()).load() >= serial) hashed = {record.key(), false};
    keys.push_back(record.key());
  }
  const std::optional<RangeStamps::Hit> ranged = env_.range_stamps.Find(keys, serial, heed_fences);
  return ranged && (ranged->exact || !hashed) ? ranged : hashed;
}

void Validator::StampReads(const ReadSet& reads, Position serial) {
  const EpochGuard guard;
  for (const auto& [key, read] : reads.keys()) {
    Index::Hint hint = read;
    Record* const record = env_.store.index().Find(key, hint);
    BATON_PAUSE("commit: about to stamp");
    if (record != nullptr) RaiseTo(record->read_stamp, serial);
    if (record == nullptr || record->lock.load() == Record::kDying) {
      RaiseTo(env_.store.AbsentStamp(key), serial);
    }
  }
  for (const KeyRange& range : reads.ranges()) env_.range_stamps.Post(range, serial);
}

}  // namespace baton
