#include "ops/restore.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "ops/backup_file.h"
#include "txn/commit/commit_record.h"
#include "txn/database.h"
#include "wal/archive.h"

namespace baton {
namespace {

Status CheckTarget(const RestoreOptions& source, const BackupHeader& backup) {
  if (source.archive.empty() && (source.until_version || source.until_time)) {
    return Error(Code::kInvalidArgument,
                 "only a restore with an archive can stop at a version or a time");
  }
  if (source.until_version.value_or(kNever) < backup.version ||
      source.until_time.value_or(backup.time) < backup.time) {
    return Error(Code::kInvalidArgument,
                 "the backup is of version {}, at {}, which is after the target: use an older one",
                 backup.version, FormatTime(backup.time));
  }
  return {};
}

Status CheckArchive(const wal::Archive& archive) {
  const auto names = archive.files->List(archive.root);
  BATON_TRY(names);
  const std::string folder = archive.directory().filename();
  if (std::ranges::count(*names, folder) > 0) return {};
  return Error(
      Code::kInvalidArgument,
      "{} has no folder {}, so it is not the archive of the server that this backup is from",
      Quote(archive.root.native()), folder);
}

// Returns the newest position seen.
Result<Position> RollForward(const RestoreOptions& source, const wal::Archive& archive,
                             Applier& applier, Restored& restored) {
  const Position until_version = source.until_version.value_or(kNever);
  // Times are only nearly in the log's order. Stopping at the first that is late gives a prefix.
  bool passed = false;
  const auto apply = [&](std::string_view record, Position commit) {
    const UnixMillis time = CommitReader(record).time();
    passed = passed || commit > until_version || time > source.until_time.value_or(time);
    if (passed) return Status();
    restored.version = commit;
    restored.time = time;
    ++restored.archived_commits;
    return applier.Apply(record, commit);
  };
  const auto enough = [&](Position reached) { return passed || reached >= until_version; };
  const Result<wal::ArchiveEnd> end = wal::ReadArchive(archive, restored.version, apply, enough);
  BATON_TRY(end);
  if (enough(end->position)) return end->position;

  restored.torn = end->torn;
  if (!source.until_version && !source.until_time) return end->position;
  return Error(Code::kInvalidArgument,
               "the archive may not reach the target: its last commit is version {}, at {}; name "
               "no target to restore all of it",
               restored.version, FormatTime(restored.time));
}

}  // namespace

Result<Restored> Restore(const RestoreOptions& source, const DatabaseOptions& target) {
  Result<BackupReader> backup = BackupReader::Open(*target.files, source.backup);
  BATON_TRY(backup);
  const BackupHeader& header = backup->header();
  BATON_TRY(CheckTarget(source, header));
  const wal::Archive archive{target.files, source.archive, header.log};
  if (!source.archive.empty()) BATON_TRY(CheckArchive(archive));

  Restored restored{header.version, header.time};
  const auto fill = [&](Loader& loader) -> Result<Position> {
    BATON_TRY(backup->Read(std::bind_front(&Applier::Apply, &loader)));
    if (source.archive.empty()) return header.version;
    return RollForward(source, archive, loader, restored);
  };
  BATON_TRY(Database::Rebuild(target, fill));
  return restored;
}

}  // namespace baton
