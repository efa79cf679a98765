#include "txn/recovery.h"

#include <utility>

#include "base/error.h"
#include "txn/commit_record.h"
#include "wal/reader.h"

namespace baton {
namespace {

Status ReplayRecord(Store& store, std::string_view record, Position commit) {
  const EpochGuard guard;
  return DecodeCommitRecord(
             record,
             [&](const Mutation& mutation) {
               std::optional<std::string_view> value;
               if (mutation.kind == Mutation::Kind::kPut) value = mutation.value;
               std::unique_ptr<Version> version = Version::Make(value, mutation.expires_at);
               version->commit = commit;
               store.Restore(mutation.space, mutation.key, std::move(version), false);
             })
      .status();
}

Result<wal::LogState> Load(Store& store, const Tier& tier, const wal::Location& log) {
  // Nobody else is running yet, so the nodes that splits leave behind can go as we go.
  std::size_t steps = 0;
  const auto tidy = [&] {
    if (++steps % 4096 == 0) store.reclaimer().Collect();
  };
  BATON_TRY(tier.Load([&](SpacedKey key, std::unique_ptr<Version> version) {
    tidy();
    const EpochGuard guard;
    store.Restore(key.space(), key.key(), std::move(version), true);
  }));
  return wal::Replay(log, tier.position(), [&](std::string_view record, Position commit) {
    tidy();
    return ReplayRecord(store, record, commit);
  });
}

}  // namespace

Result<std::unique_ptr<Tier>> Recover(Engine& engine, DataDirectory& directory) {
  const wal::Location location{engine.options.files, directory.log_path(), directory.id()};
  auto tier = directory.is_new()
                  ? Tier::Create(*location.files, directory.tier_path(), directory.id())
                  : Tier::Open(*location.files, directory.tier_path(), directory.id());
  BATON_TRY(tier);
  const auto state = directory.is_new() ? wal::LogState() : Load(engine.store, **tier, location);
  BATON_TRY(state);

  auto log = wal::Log::Open(location, *state, engine.options.log, engine.waits);
  BATON_TRY(log);
  engine.log = *std::move(log);
  engine.log->Cut((*tier)->position());
  if (directory.is_new()) BATON_TRY(directory.FinishSetUp());
  return tier;
}

}  // namespace baton
