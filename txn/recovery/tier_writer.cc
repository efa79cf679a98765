#include "txn/recovery/tier_writer.h"

#include <algorithm>

#include "base/error.h"
#include "txn/commit/commit_record.h"
#include "wal/cursor.h"

namespace baton {
namespace {

// Overwrites never fill a run, and only the end of one cuts the log or lets a stop through.
constexpr std::uint64_t kRunLogBytesMax = 256 * kMiB;

}  // namespace

std::uint64_t TierWriter::run_bytes_max() const {
  return std::clamp(env_.limits->memory_bytes / 32, 64 * kKiB, 64 * kMiB);
}

std::uint64_t TierWriter::row_count() const {
  std::uint64_t rows = env_.store.key_count();
  for (const SystemTable* const table : env_.system_tables.all()) rows += table->count();
  return rows;
}

Status TierWriter::CopyLog(Tier& tier, Position from, Position to,
                           const std::function<bool()>& go_on) const {
  const std::uint64_t bytes_max = run_bytes_max();
  SortedRun run;
  Position run_start = from;
  Status ingested;  // Kept apart from the cursor's failures, which it would take for the log's.
  bool stopped = false;
  const wal::RecordVisitor add = [&](std::string_view record, Position commit) {
    if (commit > to || stopped) return Status();
    CommitReader reader(record);
    while (const std::optional<Mutation> mutation = reader.Next()) run.Add(mutation->At(commit));
    BATON_TRY(reader.Check());
    if (run.footprint_bytes() < bytes_max && commit - run_start < kRunLogBytesMax) return Status();
    run_start = commit;
    ingested = tier.Ingest(run, commit);
    run.Clear();
    stopped = !ingested.ok() || !go_on();
    return Status();
  };
  for (wal::Cursor cursor(env_.log, from); cursor.position() < to && !stopped;) {
    BATON_TRY(AsDamage(cursor.Advance(add)));
  }
  return stopped ? ingested : tier.Ingest(run, to);
}

Status TierWriter::CopyMemory(Tier& tier) const {
  const Position start = env_.log.stored();
  SortedRun run;
  const auto ingest_if_full = [&, bytes_max = run_bytes_max()] {
    if (run.footprint_bytes() < bytes_max) return Status();
    Status ingested = tier.Ingest(run, std::nullopt);
    run.Clear();
    return ingested;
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
  BATON_TRY(tier.Ingest(run, std::nullopt));
  run.Clear();

  // The tier must never be ahead of the log on disk.
  BATON_TRY(env_.log.BlockUntilSynced(env_.log.inserter().tail()));
  if (env_.log.lost()) return env_.log.refusal();
  return CopyLog(tier, start, env_.log.stored(), [] { return true; });
}

}  // namespace baton
