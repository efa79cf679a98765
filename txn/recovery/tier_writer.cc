#include "txn/recovery/tier_writer.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "txn/commit/commit_record.h"
#include "wal/cursor.h"
#include "wal/replicated_log.h"

namespace baton {
namespace {

// Overwrites never fill a run, and only the end of one cuts the log or lets a stop through.
constexpr std::uint64_t kRunLogBytesMax = 256 * kMiB;

constexpr std::size_t kChainsEachPrefetch = 16;

// A key's entries lie all over the run. Following several chains abreast overlaps their cache
// misses.
void PrefetchChains(std::span<const SortedRun::Entry* const> newest) {
  constexpr int kDepthMax = 8;
  std::array<const SortedRun::Entry*, kChainsEachPrefetch> entries{};
  std::copy_n(newest.begin(), std::min(newest.size(), entries.size()), entries.begin());
  for (int depth = 0; depth < kDepthMax; ++depth) {
    for (const SortedRun::Entry*& entry : entries) {
      if (entry == nullptr) continue;
      const std::string_view change = entry->change();
      __builtin_prefetch(change.data() + change.size() / 2);
      __builtin_prefetch(change.data() + change.size());
      entry = entry->older;
    }
  }
}

// The record without its changes to the server's own tables.
std::string UsersPartOf(std::string_view record) {
  CommitReader reader(record);
  std::string part;
  part.reserve(record.size() + kMutationOverheadBytes);
  BeginCommitRecord(part, reader.time(), reader.writer());
  while (const std::optional<Mutation> mutation = reader.Next()) {
    if (mutation->space == KeySpace::kUser) AppendMutation(part, *mutation);
  }
  return part;
}

// One step of a checkpoint: some commits that follow the tier's position, on their way into the
// tier and into one file of the history.
class CheckpointRun {
 public:
  CheckpointRun(Tier& tier, Position start, HistoryKeeper* history)
      : tier_(tier),
        start_(start),
        history_(history),
        file_(history != nullptr ? history->StartFile(tier.state()) : nullptr),
        run_(file_ != nullptr ? start : kNever) {}

  Status Add(std::string_view record, Position commit) {
    CommitReader reader(record);
    bool has_users = false;
    bool has_others = false;
    while (const std::optional<Mutation> mutation = reader.Next()) {
      run_.Add(reader.ChangeOf(*mutation, commit));
      (mutation->space == KeySpace::kUser ? has_users : has_others) = true;
    }
    BATON_TRY(reader.Check());
    if (!has_users) return {};
    time_ = std::max(time_.value_or(0), reader.time());
    if (file_ != nullptr) {
      file_->AddCommit(has_others ? std::string_view(UsersPartOf(record)) : record, commit,
                       reader.time());
    }
    return {};
  }

  bool IsFull(Position commit, std::uint64_t bytes_max) const {
    return run_.footprint_bytes() >= bytes_max || commit - start_ >= kRunLogBytesMax;
  }

  // The file comes first. If the tier then fails to follow, it is merely one that nothing leads to.
  Status Finish(Position end, const wal::Log& log) {
    const std::vector<const SortedRun::Entry*> sorted = run_.Sort();
    if (file_ != nullptr) BATON_TRY(AddChanges(sorted));
    if (history_ != nullptr) BATON_TRY(history_->FinishFile(file_.get(), end));
    file_.reset();  // If it was given up, the tier may need its room.
    const Position floor = history_ != nullptr ? history_->store().floor() : 0;
    Tier::State state{end, time_.value_or(tier_.state().time), log.RunsBetween(floor, end)};
    if (log.replicated() != nullptr) state.consensus = log.replicated()->SummaryAt(end).Encode();
    BATON_TRY(tier_.Stage(sorted, std::move(state)));
    const auto ingest = [this] { return tier_.IngestStaged(); };
    return history_ != nullptr ? history_->store().ChangeTier(ingest) : ingest();
  }

 private:
  // The tier is still as the run found it, so it has each key's base.
  Status AddChanges(std::span<const SortedRun::Entry* const> sorted) {
    Tier::Reader bases(tier_);
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      if (i % kChainsEachPrefetch == 0) PrefetchChains(sorted.subspan(i));
      const SortedRun::Entry* entry = sorted[i];
      if (entry->spaced_key().front() != static_cast<char>(KeySpace::kUser)) break;
      if (file_->has_failed()) break;
      const std::string_view key = entry->spaced_key().substr(1);
      for (; entry != nullptr; entry = entry->older) {
        file_->AddChange(entry->commit, entry->change(), key);
      }
      const Result<Row> base = bases.Find(key);
      BATON_TRY(base);
      file_->AddBase(*base);
    }
    return {};
  }

  Tier& tier_;
  const Position start_;
  HistoryKeeper* const history_;
  std::unique_ptr<HistoryFileWriter> file_;
  SortedRun run_;
  std::optional<UnixMillis> time_;  // Of the latest change to a user's key.
};

}  // namespace

std::uint64_t TierWriter::row_count() const {
  std::uint64_t rows = env_.store.key_count();
  for (const SystemTable* const table : env_.system_tables.all()) rows += table->count();
  return rows;
}

Status TierWriter::CopyLog(Tier& tier, Position from, Position to,
                           const std::function<bool()>& go_on, HistoryKeeper* history) const {
  const std::uint64_t bytes_max = run_bytes_max();
  std::optional<CheckpointRun> run(std::in_place, tier, from, history);
  Status ingested;  // Kept apart from the cursor's failures, which it would take for the log's.
  const auto finish_if_full = [&](Position position) {
    if (!run || position >= to || !run->IsFull(position, bytes_max)) return;
    ingested = run->Finish(position, env_.log);
    run.reset();
    if (ingested.ok() && go_on()) run.emplace(tier, position, history);
  };
  // A member's tier must end with an entry, to be a snapshot for consensus.
  const bool by_entries = env_.log.replicated() != nullptr;
  const wal::RecordVisitor add = [&](std::string_view record, Position commit) {
    if (commit > to || !run) return Status();
    BATON_TRY(run->Add(record, commit));
    if (!by_entries) finish_if_full(commit);
    return Status();
  };
  for (wal::Cursor cursor(env_.log, from); cursor.position() < to && run;) {
    BATON_TRY(AsDamage(cursor.Advance(add)));
    if (by_entries) finish_if_full(cursor.position());
  }
  return run ? run->Finish(to, env_.log) : ingested;
}

Status TierWriter::CopyMemory(Tier& tier) const {
  const Position start = env_.log.stored();
  SortedRun run;
  const auto ingest_if_full = [&, bytes_max = run_bytes_max()] {
    if (run.footprint_bytes() < bytes_max) return Status();
    return tier.Ingest(std::exchange(run, SortedRun()), std::nullopt);
  };

  for (KeyRange rest; !rest.empty();) {
    {
      const EpochGuard guard;
      Index::Cursor cursor(env_.store.index(), rest, false);
      std::span<Record* const> records;
      while (records.empty() && !cursor.done()) records = cursor.Next();
      if (records.empty()) break;
      for (const Record* const record : records) {
        const Version& version = record->newest();
        if (version.present()) run.Add(RowOf(*record, version, env_.clock));
        rest.ResumeAfter(record->key(), false);
        if (run.footprint_bytes() >= run_bytes_max()) break;
      }
    }
    BATON_TRY(ingest_if_full());
  }
  for (const SystemTable* const table : env_.system_tables.all()) {
    for (std::size_t shard = 0; shard < table->shard_count(); ++shard) {
      table->VisitShard(shard, [&run](const Row& row) { run.Add(row); });
      BATON_TRY(ingest_if_full());
    }
  }
  // It has no position yet, but that of its last step will not be earlier than this time.
  BATON_TRY(tier.Ingest(std::move(run), Tier::State{.time = env_.clock.SettledTime()}));

  // The tier must never be ahead of the log on disk.
  BATON_TRY(env_.log.BlockUntilSynced(env_.log.inserter().tail()));
  if (env_.log.lost()) return env_.log.refusal();
  return CopyLog(tier, start, env_.log.stored(), [] { return true; });
}

}  // namespace baton
