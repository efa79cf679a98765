#include "ops/dump.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/error.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "txn/commit/commit_record.h"
#include "txn/commit/idempotency_record.h"
#include "txn/recovery/data_directory.h"
#include "wal/archive.h"

namespace baton {
namespace {

std::string DescribeUserWrite(const Mutation& mutation) {
  if (mutation.kind != Mutation::Kind::kPut) {
    return fmt::format("  {} {}", mutation.kind == Mutation::Kind::kDelete ? "del" : "expired",
                       Quote(mutation.key));
  }
  return fmt::format("  put {} {}{}", Quote(mutation.key), Quote(mutation.value),
                     mutation.expires_at == 0 ? "" : " until " + FormatTime(mutation.expires_at));
}

std::string Describe(const Mutation& mutation) {
  switch (mutation.space) {
    case KeySpace::kUser:
      return DescribeUserWrite(mutation);
    case KeySpace::kIdempotency:
      return fmt::format("  {} {}", mutation.kind == Mutation::Kind::kPut ? "id" : "id expired",
                         Quote(IdOfIdempotencyKey(mutation.key)));
    case KeySpace::kRanges:  // Never written, so CommitReader gives none.
      break;
  }
  return {};
}

class Printer {
 public:
  explicit Printer(const DumpOptions& options) : options_(options) {}

  Status Record(std::string_view record, Position commit) const {
    if (record.empty() || commit <= options_.after || commit > options_.until) return {};
    CommitReader reader(record);
    options_.print(fmt::format("commit {} at {}", commit, FormatTime(reader.time())));
    while (const std::optional<Mutation> mutation = reader.Next()) {
      options_.print(Describe(*mutation));
    }
    return reader.Check();
  }

  void Damage(const Status& damage) {
    if (damage.ok()) return;
    options_.print("damage: " + damage.message());
    if (first_damage_.ok()) first_damage_ = damage;
  }

  wal::RecordVisitor visitor() const { return std::bind_front(&Printer::Record, this); }
  const Status& first_damage() const { return first_damage_; }

 private:
  const DumpOptions& options_;
  Status first_damage_;
};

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
  BATON_TRY(wal::Survey(opened->log(), std::nullopt, printer.visitor(),
                        [&printer](const Status& damage, bool) { printer.Damage(damage); }));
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
    options.print("log " + name);
    BATON_TRY(DumpFolder(archive, options, printer));
  }
  return found ? printer.first_damage()
               : Error(Code::kInvalidArgument, "{} is not an archive", Quote(root.native()));
}

}  // namespace baton
