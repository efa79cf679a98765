#include "server/program/tools.h"

#include <spdlog/spdlog.h>

#include <cstdio>
#include <string>

#include "base/error.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "ops/dump.h"
#include "ops/inspect.h"
#include "ops/restore.h"
#include "ops/salvage.h"
#include "server/program/access_markers.h"

namespace baton::server {
namespace {

// RunTool looks at the stream's error flag once, at the end.
void PrintLine(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

template <typename... Args>
void Say(fmt::format_string<Args...> format, Args&&... args) {
  PrintLine(fmt::format(format, std::forward<Args>(args)...));
}

std::string VersionAndTime(Position version, UnixMillis time) {
  return time == 0 ? fmt::format("version {}", version)
                   : fmt::format("version {} ({})", version, FormatTime(time));
}

void SayIfTorn(const Status& torn) {
  if (!torn.ok()) {
    Say("The archive's last block is not whole, as after a crash, and is left out: {}",
        torn.message());
  }
}

Status RunSettings(const Config& config) {
  for (const auto& [name, setting] : config.given) {
    Say("{} = {}  # From {}.", name, Quote(setting.value), setting.origin);
  }
  return {};
}

Status RunCheck(const Config& config) {
  const RestoreOptions& source = config.restore;
  if (source.backup.empty()) {
    const Result<CheckedDirectory> checked = CheckDirectory(config.database);
    BATON_TRY(checked);
    Say("{} is intact. Its id is {:016x}.", Quote(config.database.directory.native()), checked->id);
    Say("The tier holds {} keys, as of version {}.", checked->tier_keys, checked->tier_position);
    Say("The log holds {} later commits, and ends at {}.", checked->log_commits, checked->log_end);
    Say("The history goes back to version {}, in {} bytes.", checked->history_floor,
        checked->history_bytes);
    return {};
  }
  const auto checked = CheckBackup(*config.database.files, source.backup, source.archive);
  BATON_TRY(checked);
  Say("{} is intact. It holds {} keys, as of {}.", Quote(source.backup.native()), checked->keys,
      VersionAndTime(checked->header.version, checked->header.time));
  if (source.archive.empty()) return {};
  Say("The archive carries it on to {}.",
      VersionAndTime(checked->archive_version, checked->archive_time));
  SayIfTorn(checked->torn);
  return {};
}

Status RunDump(const Config& config) {
  DumpOptions options = config.dump;
  options.print = PrintLine;
  FileSystem& files = *config.database.files;
  return config.restore.archive.empty() ? DumpLog(files, config.database.directory, options)
                                        : DumpArchive(files, config.restore.archive, options);
}

Status RunRestore(const Config& config) {
  const Result<Restored> restored = Restore(config.restore, config.database);
  BATON_TRY(restored);
  BATON_TRY(WriteAccessMarkers(config));
  SayIfTorn(restored->torn);
  Say("Restored {} to {}, from the backup and {} archived commits.",
      Quote(config.database.directory.native()), VersionAndTime(restored->version, restored->time),
      restored->archived_commits);
  Say("It starts a new history. Take a new backup once it is serving.");
  return {};
}

Status RunSalvage(const Config& config) {
  const Result<SalvageReport> report = Salvage(config.database, config.into);
  BATON_TRY(report);
  for (const Status& damage : report->damage) Say("Damage: {}", damage.message());
  if (report->damage.empty()) Say("No damage was found.");
  Say("Kept: every commit up to {}.",
      VersionAndTime(report->last_kept.version, report->last_kept.time));
  if (!report->damage.empty()) Say("Lost: any later commits that the damaged parts held.");
  if (report->dropped_commits > 0) {
    Say("Dropped: {} intact commits that follow the damage, from {} to {}.",
        report->dropped_commits,
        VersionAndTime(report->first_dropped.version, report->first_dropped.time),
        VersionAndTime(report->last_dropped.version, report->last_dropped.time));
    std::string keys;
    for (const std::string& key : report->dropped_keys) keys += " " + QuoteBriefly(key);
    Say("Among their keys:{}", keys);
    Say("To see them all: baton-server dump --data-dir {} --after {}",
        Quote(config.database.directory.native()), report->last_kept.version);
  }
  if (config.into.empty()) {
    Say("Nothing was written. Add --into DIR to make a new data directory of what is kept.");
  } else {
    BATON_TRY(CopyAccessMarkers(config.database.directory, config.into));
    Say("Wrote {}. The damaged directory is unchanged.", Quote(config.into.native()));
  }
  return {};
}

Status RunRecover(const Config& config) {
  const Result<Survivor> survivor = Detach(config.database, config.into);
  BATON_TRY(survivor);
  Say("{} has the log through entry {} of term {}.", Quote(config.database.directory.native()),
      survivor->last.index, survivor->last.term);
  Say("It holds every commit up to {}.",
      VersionAndTime(survivor->newest.version, survivor->newest.time));
  if (config.into.empty()) {
    Say("Nothing was written. Choose the member with the highest term, and then the highest entry. "
        "Add --into DIR to make a new data directory of that.");
    return {};
  }
  BATON_TRY(CopyAccessMarkers(config.database.directory, config.into));
  Say("Wrote {}, which is in no cluster. The old members must not be started again.",
      Quote(config.into.native()));
  return {};
}

Status RunImportEtcd(const Config& config) {
  const Result<etcd::Imported> imported = etcd::Import(config.import, config.database);
  BATON_TRY(imported);
  BATON_TRY(WriteAccessMarkers(config));
  Say("Copied {} keys and {} leases into {}, as of etcd's revision {}.", imported->keys,
      imported->leases, Quote(config.database.directory.native()), imported->revision);
  if (imported->latest_revision > imported->revision) {
    Say("etcd has gone on to revision {} meanwhile, and those changes are not in the copy. To have "
        "them, stop its clients and copy again.",
        imported->latest_revision);
  }
  return {};
}

Status RunToken(const Config& config) {
  if (config.tokens.empty()) {
    return Error(Code::kInvalidArgument, "name the token file with --tokens");
  }
  const Result<std::string> token = IssueToken(config.grant, config.tokens);
  BATON_TRY(token);
  PrintLine(*token);
  return {};
}

Status Dispatch(const Config& config) {
  switch (config.command) {
    case Command::kSettings:
      return RunSettings(config);
    case Command::kCheck:
      return RunCheck(config);
    case Command::kDump:
      return RunDump(config);
    case Command::kRestore:
      return RunRestore(config);
    case Command::kRecover:
      return RunRecover(config);
    case Command::kImportEtcd:
      return RunImportEtcd(config);
    case Command::kToken:
      return RunToken(config);
    default:
      BATON_CHECK(config.command == Command::kSalvage);
      return RunSalvage(config);
  }
}

}  // namespace

Status RunTool(const Config& config) {
  for (const std::string& warning : config.warnings) spdlog::warn("{}", warning);
  const Status status = Dispatch(config);
  const bool printed = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
  return printed || !status.ok() ? status
                                 : Error(Code::kIoError, "could not write to standard output");
}

}  // namespace baton::server
