#include "txn/recovery/recovery.h"

#include <functional>
#include <utility>

#include "base/error.h"
#include "txn/recovery/loader.h"
#include "wal/reader.h"

namespace baton {
namespace {

Result<wal::LogState> LoadAll(Engine& engine, const Tier& tier, const wal::Location& log) {
  Loader loader(engine.store, engine.receipts, engine.options);
  BATON_TRY(loader.LoadTier(tier));
  Result<wal::LogState> state =
      wal::Replay(log, tier.position(), std::bind_front(&Loader::Add, &loader));
  loader.Finish();
  engine.events.Add(Engine::Event::kMutations, static_cast<std::int64_t>(loader.mutations()));
  return state;
}

Status OpenLog(Engine& engine, DataDirectory& directory, const wal::LogState& state) {
  wal::LogOptions options = engine.options.log;
  options.before_writing = [&directory] { return directory.Upgrade(); };
  auto log = wal::Log::Open(directory.log(), state, std::move(options), engine.waits);
  BATON_TRY(log);
  engine.log = *std::move(log);
  return {};
}

}  // namespace

Result<std::unique_ptr<Tier>> Recover(Engine& engine, DataDirectory& directory) {
  BATON_TRY(directory.SettleTier());
  auto tier = Tier::Open(*engine.options.files, directory.tier_path(), directory.id());
  BATON_TRY(tier);
  // On a full disk, the log may need that room.
  BATON_TRY((*tier)->RemoveScratch());
  const Result<wal::LogState> state = LoadAll(engine, **tier, directory.log());
  BATON_TRY(state);
  BATON_TRY(OpenLog(engine, directory, *state));
  return tier;
}

Result<std::unique_ptr<Tier>> StartHistory(Engine& engine, DataDirectory& directory,
                                           Position start) {
  auto tier = Tier::Create(*engine.options.files, directory.tier_path(), directory.id());
  BATON_TRY(tier);
  BATON_TRY(OpenLog(engine, directory, {.earliest = start, .end = start}));
  return tier;
}

}  // namespace baton
