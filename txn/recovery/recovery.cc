#include "txn/recovery/recovery.h"

#include <functional>
#include <utility>

#include "base/error.h"

namespace baton {

Result<Recovered> Recover(DataDirectory& directory, Loader&& loader, const Clock& clock) {
  BATON_TRY(directory.SettleTier());
  auto tier = Tier::Open(directory.files(), directory.tier_path(), directory.id(), clock);
  BATON_TRY(tier);
  // On a full disk, the log may need that room.
  BATON_TRY((*tier)->RemoveScratch());
  BATON_TRY(loader.LoadTier(**tier));
  Result<wal::LogState> log =
      wal::Replay(directory.log(), (*tier)->position(), std::bind_front(&Applier::Apply, &loader));
  loader.Finish();
  BATON_TRY(log);
  const auto& cut_runs = (*tier)->state().runs;
  log->runs.insert(cut_runs.begin(), cut_runs.end());
  return Recovered{*std::move(tier), *std::move(log), loader.mutations()};
}

Result<Recovered> StartEmpty(DataDirectory& directory, Position start) {
  auto tier = Tier::Create(directory.files(), directory.tier_path(), directory.id());
  BATON_TRY(tier);
  return Recovered{*std::move(tier), {.earliest = start, .end = start}};
}

}  // namespace baton
