#include "ops/inspect.h"

#include <utility>

#include "base/error.h"
#include "storage/history/history_store.h"
#include "txn/commit/commit_record.h"
#include "txn/common/progress.h"
#include "wal/archive.h"

namespace baton {

Result<CheckedTier> CheckTier(const DataDirectory& directory, const DatabaseOptions& options) {
  auto tier = Tier::Open(*options.files, directory.tier_path(), directory.id());
  BATON_TRY(tier);
  CheckedTier checked{*std::move(tier)};
  Progress progress(*options.clock, options.on_progress);
  const Tier::Visitor count = [&](const Row& row) {
    if (row.space == KeySpace::kUser && ++checked.keys % 65'536 == 0) {
      progress.Report("checking the tier: {} keys so far", checked.keys);
    }
  };
  for (const KeyRange& part : checked.tier->Partition(1)) {
    BATON_TRY(checked.tier->Load(part, count));
  }
  return checked;
}

Result<CheckedDirectory> CheckDirectory(const DatabaseOptions& options) {
  const auto directory = DataDirectory::OpenExisting(*options.files, options.directory);
  BATON_TRY(directory);
  const Result<CheckedTier> tier = CheckTier(*directory, options);
  BATON_TRY(tier);
  CheckedDirectory checked{directory->id(), tier->keys, tier->tier->position()};
  const auto state = wal::Replay(directory->log(), checked.tier_position,
                                 [&checked](std::string_view record, Position /*commit*/) {
                                   if (!record.empty()) ++checked.log_commits;
                                   return CommitReader(record).Check();
                                 });
  BATON_TRY(state);
  checked.log_end = state->end;

  Status damage;
  const HistoryFolder folder(*options.files, directory->history_path(), directory->id());
  const auto history = HistoryStore::OpenChain(folder, checked.tier_position, damage);
  BATON_TRY(history);
  BATON_TRY(damage);
  checked.history_floor =
      history->empty() ? checked.tier_position : history->front()->summary().from;
  for (const auto& file : *history) {
    BATON_TRY(AsDamage(file->Verify()));
    checked.history_bytes += file->bytes();
  }
  return checked;
}

Result<CheckedBackup> CheckBackup(FileSystem& files, const Path& backup, const Path& archive) {
  Result<BackupReader> reader = BackupReader::Open(files, backup);
  BATON_TRY(reader);
  const BackupHeader& header = reader->header();
  CheckedBackup checked{
      .header = header, .archive_version = header.version, .archive_time = header.time};
  BATON_TRY(reader->Read([&checked](std::string_view record, Position /*version*/) {
    CommitReader mutations(record);
    if (const auto put = mutations.Next(); put && put->space == KeySpace::kUser) ++checked.keys;
    return mutations.Check();
  }));
  if (archive.empty()) return checked;

  const auto end = wal::ReadArchive({&files, archive, header.log}, header.version,
                                    [&checked](std::string_view record, Position commit) {
                                      CommitReader mutations(record);
                                      checked.archive_version = commit;
                                      checked.archive_time = mutations.time();
                                      return mutations.Check();
                                    });
  BATON_TRY(end);
  checked.torn = end->torn;
  return checked;
}

}  // namespace baton
