#include "ops/salvage.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/quote.h"
#include "ops/inspect.h"
#include "txn/commit/commit_record.h"
#include "txn/database.h"

namespace baton {
namespace {

void NoteDropped(std::string_view record, Position commit, SalvageReport& report) {
  CommitReader reader(record);
  report.last_dropped = {commit, reader.time()};
  if (report.dropped_commits++ == 0) report.first_dropped = report.last_dropped;
  std::vector<std::string>& keys = report.dropped_keys;
  while (const std::optional<Mutation> mutation = reader.Next()) {
    if (keys.size() == SalvageReport::kKeysMax) break;
    if (mutation->space == KeySpace::kUser && std::ranges::count(keys, mutation->key) == 0) {
      keys.emplace_back(mutation->key);
    }
  }
}

Status KeepNothing(std::string_view /*record*/, Position /*commit*/) { return {}; }

// Gives `keep` the records after `from` up to the first that is lost, and notes the rest in the
// report. Returns the newest position seen.
Position SortRecords(const wal::Location& log, Position from, const wal::RecordVisitor& keep,
                     SalvageReport& report) {
  bool broken = false;
  report.last_kept = {from};
  const auto visit = [&](std::string_view record, Position commit) {
    if (record.empty()) return Status();
    if (broken) {
      NoteDropped(record, commit, report);
      return Status();
    }
    BATON_TRY(CommitReader(record).Check());
    report.last_kept = {commit, CommitReader(record).time()};
    return keep(record, commit);
  };
  const auto tolerate = [&](const Status& damage, bool loses_records) {
    report.damage.push_back(damage);
    broken = broken || loses_records;
  };
  const Result<wal::LogState> state = wal::Survey(log, from, visit, tolerate);
  if (!state.ok()) {
    report.damage.push_back(state.status());
    return from;
  }
  if (!state->entries) return state->end;

  // A member does not know of its last entries whether they were acknowledged, so they are kept.
  const wal::StoredEntries& stored = *state->entries;
  report.last_entry = stored.index.last();
  Position start = stored.index.EndOf(stored.commit);
  for (const wal::LogEntry& entry : stored.in_doubt) {
    if (entry.kind == wal::LogEntry::Kind::kData) {
      const Status visited = wal::VisitRecords(entry.bytes(), start, from, visit);
      if (!visited.ok()) tolerate(visited, true);
    }
    start += entry.length();
  }
  return std::max(start, state->end);
}

// Without the tier, the data is whole only if the log has never been cut.
Status CheckLogIsWhole(const wal::Location& log, const Status& tier_damage) {
  SalvageReport trial;
  SortRecords(log, 0, KeepNothing, trial);
  if (trial.last_kept.version != 0) return {};
  return Error(Code::kCorruption,
               "{}; the log no longer has what the tier held, so no whole state can be salvaged: "
               "restore a backup",
               tier_damage.message());
}

}  // namespace

Result<SalvageReport> Salvage(const DatabaseOptions& damaged, const Path& into) {
  const auto directory = DataDirectory::OpenExisting(*damaged.files, damaged.directory);
  BATON_TRY(directory);
  SalvageReport report;
  const Result<CheckedTier> checked = CheckTier(*directory, damaged);
  if (!checked.ok()) {
    BATON_TRY(CheckLogIsWhole(directory->log(), checked.status()));
    report.damage.push_back(checked.status());
  }
  const Position from = checked.ok() ? checked->tier->position() : 0;

  if (into.empty()) {
    SortRecords(directory->log(), from, KeepNothing, report);
    return report;
  }
  DatabaseOptions target = damaged;
  target.directory = into;
  const auto fill = [&](Loader& loader) -> Result<Position> {
    if (checked.ok()) BATON_TRY(loader.LoadTier(*checked->tier));
    return SortRecords(directory->log(), from, std::bind_front(&Applier::Apply, &loader), report);
  };
  BATON_TRY(Database::Rebuild(target, fill));
  return report;
}

Result<Survivor> Detach(const DatabaseOptions& member, const Path& into) {
  Result<SalvageReport> report = Salvage(member, {});
  BATON_TRY(report);
  if (!DataDirectory::IsMember(*member.files, member.directory)) {
    return Error(Code::kInvalidArgument, "{} is in no cluster", Quote(member.directory.native()));
  }
  if (!report->damage.empty()) return report->damage.front();
  if (report->last_entry.index == 0) {
    return Error(Code::kInvalidArgument, "{} had yet to get its cluster's data",
                 Quote(member.directory.native()));
  }
  if (!into.empty()) BATON_TRY(Salvage(member, into));
  return Survivor{report->last_entry, report->last_kept};
}

}  // namespace baton
