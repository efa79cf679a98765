#include "ops/dump.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "ops/dump_format.h"
#include "storage/history/history_file.h"
#include "txn/commit/commit_record.h"
#include "txn/recovery/data_directory.h"
#include "wal/archive.h"

namespace baton {
namespace {

class Printer {
 public:
  explicit Printer(const DumpOptions& options) : options_(options) {}

  Status Record(std::string_view record, Position commit) const {
    if (record.empty() || commit <= options_.after || commit > options_.until) return {};
    CommitReader reader(record);
    if (!Selects(reader)) return reader.Check();
    for (bool first = true; const std::optional<Mutation> mutation = reader.Next();) {
      if (!Selects(*mutation)) continue;
      const Row change = reader.ChangeOf(*mutation, commit);
      if (!options_.json && std::exchange(first, false)) options_.print(DescribeCommit(change));
      options_.print(options_.json ? ChangeAsJson(change) : DescribeChange(change));
    }
    return reader.Check();
  }

  void Log(const std::string& id) const {
    options_.print(options_.json ? NoteAsJson("log", id) : "log " + id);
  }

  void Damage(const Status& damage) {
    if (damage.ok()) return;
    options_.print(options_.json ? NoteAsJson("damage", damage.message())
                                 : "damage: " + damage.message());
    if (first_damage_.ok()) first_damage_ = damage;
  }

  wal::RecordVisitor visitor() const { return std::bind_front(&Printer::Record, this); }
  const Status& first_damage() const { return first_damage_; }

 private:
  bool Selects(const CommitReader& commit) const {
    return (!options_.writer || commit.writer() == *options_.writer) &&
           (!options_.after_time || commit.time() > *options_.after_time) &&
           (!options_.until_time || commit.time() <= *options_.until_time);
  }

  bool Selects(const Mutation& mutation) const {
    if (mutation.space != KeySpace::kUser) return !options_.range && !options_.json;
    return !options_.range || options_.range->Contains(mutation.key);
  }

  const DumpOptions& options_;
  Status first_damage_;
};

// The commits before `end`. It takes the files as they come, since the tier may be what is damaged.
void DumpHistory(const HistoryFolder& folder, Position after, Position end, Printer& printer) {
  const Result<std::vector<Position>> ends = folder.List();
  if (!ends.ok()) return printer.Damage(ends.status());
  const auto print = [&](std::string_view record, Position commit, UnixMillis /*time*/) {
    if (commit < end) printer.Damage(printer.Record(record, commit));
    return commit < end;
  };
  for (const Position to : *ends) {
    if (to <= after) continue;
    const auto file = HistoryFile::Open(folder, to);
    printer.Damage(file.ok() ? (*file)->VisitCommits(after, print).status() : file.status());
    after = to;
    if (after >= end) return;
  }
}

// After damage or a gap, goes on with the next file.
Status DumpFolder(const wal::Archive& archive, const DumpOptions& options, Printer& printer) {
  const Result<std::vector<Position>> starts = archive.List();
  BATON_TRY(starts);
  if (starts->empty()) return {};
  for (Position reached = std::max(options.after, starts->front());;) {
    const auto enough = [&](Position position) {
      return (reached = std::max(reached, position)) >= options.until;
    };
    const auto end = wal::ReadArchive(archive, reached, printer.visitor(), enough);
    printer.Damage(end.ok() ? end->torn : end.status());
    const auto next = std::ranges::upper_bound(*starts, reached);
    if (end.ok() || next == starts->end()) return {};
    reached = *next;
  }
}

}  // namespace

Status DumpLog(FileSystem& files, const Path& directory, const DumpOptions& options) {
  const Result<DataDirectory> opened = DataDirectory::OpenExisting(files, directory);
  BATON_TRY(opened);
  Printer printer(options);
  // The two overlap, and the log has more: ids and leases. So it takes over wherever it starts.
  bool in_log = false;
  const auto enter_log = [&](Position first) {
    if (std::exchange(in_log, true)) return;
    DumpHistory({files, opened->history_path(), opened->id()}, options.after,
                std::min(first - 1, options.until) + 1, printer);
  };
  const auto visit = [&](std::string_view record, Position commit) {
    enter_log(commit);
    return printer.Record(record, commit);
  };
  BATON_TRY(wal::Survey(opened->log(), std::nullopt, visit,
                        [&printer](const Status& damage, bool) { printer.Damage(damage); }));
  enter_log(kNever);
  return printer.first_damage();
}

Status DumpArchive(FileSystem& files, const Path& root, const DumpOptions& options) {
  const auto names = files.List(root);
  BATON_TRY(names);
  Printer printer(options);
  bool found = false;
  for (const std::string& name : *names) {
    wal::Archive archive{&files, root, 0};
    std::from_chars(name.data(), name.data() + name.size(), archive.id, 16);
    if (archive.directory().filename() != name) continue;
    found = true;
    printer.Log(name);
    BATON_TRY(DumpFolder(archive, options, printer));
  }
  return found ? printer.first_damage()
               : Error(Code::kInvalidArgument, "{} is not an archive", Quote(root.native()));
}

}  // namespace baton
