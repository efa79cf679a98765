#include "txn/recovery/recovery.h"

#include <functional>
#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton {
namespace {

// Joins a member's log to its checkpoint, which may know more to have committed than the log does.
Status JoinEntries(const DataDirectory& directory, Recovered& recovered) {
  const Tier::State& tier = recovered.tier->state();
  const std::optional<wal::EntrySummary> checkpoint = wal::EntrySummary::Decode(tier.consensus);
  const auto mismatch = [&directory] {
    return Error(Code::kCorruption, "the log in {} does not go on from the tier beside it",
                 Quote(directory.log().directory.native()));
  };
  if (!checkpoint) return mismatch();
  recovered.checkpoint = *checkpoint;
  const wal::EntryId last = checkpoint->last;

  std::optional<wal::StoredEntries>& stored = recovered.log.entries;
  if (!stored) stored = {wal::EntryIndex(last, tier.position), last.index};
  auto& [index, commit, in_doubt, gap] = *stored;
  if (index.base().index > last.index) return gap;
  if (index.last().index < last.index || index.IdOf(last.index) != last ||
      index.EndOf(last.index) != tier.position) {
    return mismatch();
  }
  for (; commit < last.index; ++commit) in_doubt.pop_front();
  return {};
}

}  // namespace

Result<Recovered> Recover(DataDirectory& directory, Loader&& loader, const Clock& clock) {
  BATON_TRY(directory.SettleTier());
  auto tier = Tier::Open(directory.files(), directory.tier_path(), directory.id(), clock);
  BATON_TRY(tier);
  // On a full disk, the log may need that room.
  BATON_TRY((*tier)->RemoveScratch());
  BATON_TRY(loader.LoadTier(**tier));
  const Position from = (*tier)->position();
  Result<wal::LogState> log =
      directory.is_installing()
          ? wal::LogState{.earliest = from, .end = from}
          : wal::Replay(directory.log(), from, std::bind_front(&Applier::Apply, &loader));
  loader.Finish();
  BATON_TRY(log);
  const auto& cut_runs = (*tier)->state().runs;
  log->runs.insert(cut_runs.begin(), cut_runs.end());
  Recovered recovered{
      *std::move(tier), *std::move(log), loader.mutations(), {}, loader.newest_stamp()};
  if (directory.is_member()) {
    BATON_TRY(JoinEntries(directory, recovered));
  } else if (recovered.log.entries) {
    return Error(Code::kCorruption, "the log is a cluster's, but {} is missing",
                 Quote(directory.member_file_path().native()));
  }
  return recovered;
}

Result<Recovered> StartEmpty(DataDirectory& directory, Position start) {
  auto tier = Tier::Create(directory.files(), directory.tier_path(), directory.id());
  BATON_TRY(tier);
  return Recovered{*std::move(tier), {.earliest = start, .end = start}};
}

}  // namespace baton
