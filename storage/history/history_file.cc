#include "storage/history/history_file.h"

#include <rocksdb/sst_file_reader.h>

#include <algorithm>

#include "base/error.h"
#include "base/quote.h"
#include "storage/history/history_format.h"

namespace baton {

namespace format = history_format;

HistoryFile::HistoryFile(const HistoryFolder& folder, const Path& path)
    : name_("history file " + Quote(path.native())),
      table_(std::make_unique<rocksdb::SstFileReader>(folder.options())) {}

HistoryFile::~HistoryFile() = default;

Result<std::unique_ptr<HistoryFile>> HistoryFile::Open(const HistoryFolder& folder, Position end) {
  const Path path = folder.PathOf(end);
  std::unique_ptr<HistoryFile> file(new HistoryFile(folder, path));
  BATON_TRY(FromRocksDb(file->table_->Open(path), "open " + file->name_));
  BATON_TRY(file->ReadSummary(folder.owner(), end));
  const auto facts = folder.files().Inspect(path);
  BATON_TRY(facts);
  file->bytes_ = facts->value_or(FileFacts()).bytes;
  return file;
}

Status HistoryFile::ReadSummary(std::uint64_t owner, Position end) {
  const std::unique_ptr<TableCursor> entries = NewCursor();
  const Result<bool> found = entries->Seek(format::kSummary);
  BATON_TRY(found);
  if (!*found || entries->key() != format::kSummary) return entries->Malformed();
  Decoder decoder(entries->value());
  const auto stored_owner = decoder.Fixed<std::uint64_t>();
  summary_ = {decoder.Fixed<Position>(), decoder.Fixed<Position>(), decoder.Fixed<UnixMillis>(),
              decoder.Fixed<UnixMillis>(), decoder.Fixed<UnixMillis>()};
  if (!decoder.ok() || summary_.from >= summary_.to) return entries->Malformed();
  if (stored_owner == owner && summary_.to == end) return {};
  return Error(Code::kCorruption, "{} has been renamed, or belongs to another data directory",
               name_);
}

std::unique_ptr<TableCursor> HistoryFile::NewCursor() const {
  return std::make_unique<TableCursor>(table_->NewIterator({}), name_);
}

TableCursor& HistoryFile::cursor() {
  if (cursor_ == nullptr) cursor_ = NewCursor();
  return *cursor_;
}

Result<bool> HistoryFile::FindKey(const KeyRange& range, bool reverse, Position at) {
  if (!reverse) {
    format::SetChunkEntry(entry_, range.start, at);
  } else if (range.end.empty()) {
    entry_ = format::kSummary;
  } else {
    format::SetKeyBound(entry_, range.end);
  }
  const Result<bool> found = reverse ? cursor().SeekBelow(entry_) : cursor().Seek(entry_);
  BATON_TRY(found);
  if (!*found || !cursor().key().starts_with(format::kKeys)) return false;
  if (!format::TakeKeyOfChunk(cursor().key(), key_)) return cursor().Malformed();
  return range.Contains(key_);
}

Result<std::optional<Row>> HistoryFile::First(const KeyRange& range, bool reverse, Position at) {
  // A key's base is at or before `from`, so it has a chunk for this.
  const Position wanted = std::max(at, summary_.from);
  Result<bool> found = FindKey(range, reverse, wanted);
  BATON_TRY(found);
  if (!*found) return std::nullopt;

  if (reverse || key_ != range.start) {
    format::SetChunkEntry(entry_, key_, wanted);
    found = cursor().Seek(entry_);
    BATON_TRY(found);
  }
  entry_.resize(entry_.size() - sizeof(Position));
  if (*found && cursor().key().starts_with(entry_)) {
    Row row{KeySpace::kUser, key_};
    for (Decoder changes(cursor().value()); TakeChange(changes, row);) {
      if (row.commit <= wanted) return row;
    }
  }
  return cursor().Malformed();
}

Result<bool> HistoryFile::MayChange(const KeyRange& range, Position after) {
  constexpr int kKeysMax = 64;
  KeyRange rest = range;
  for (int keys = 0; keys < kKeysMax; ++keys) {
    const Result<std::optional<Row>> newest = First(rest, false, kNever);
    BATON_TRY(newest);
    if (!*newest) return false;
    if ((*newest)->commit > after) break;
    rest.ResumeAfter((*newest)->key, false);
  }
  return true;
}

// With a cursor of its own, since a commit can be too large to hold on to.
Result<Position> HistoryFile::VisitCommits(Position after, const CommitVisitor& visit) const {
  const std::unique_ptr<TableCursor> batches = NewCursor();
  for (Result<bool> found = batches->Seek(format::NumberedEntry(format::kCommits, after + 1));;
       found = batches->Next()) {
    BATON_TRY(found);
    if (!*found || !batches->key().starts_with(format::kCommits)) return summary_.to;
    for (Decoder batch(batches->value()); !batch.done();) {
      const Position commit = batch.Varint();
      const auto time = static_cast<UnixMillis>(batch.Varint());
      const std::string_view record = batch.String();
      if (!batch.ok() || commit > summary_.to) return batches->Malformed();
      if (commit <= after) continue;
      if (!visit(record, commit, time)) return after;
      after = commit;
    }
  }
}

Result<std::optional<Position>> HistoryFile::LastBefore(UnixMillis time) {
  if (time >= summary_.to_time) return std::nullopt;
  if (last_lookup_ && last_lookup_->first == time) return last_lookup_->second;
  const UnixMillis later = std::max<UnixMillis>(time + 1, 0);
  const Result<bool> found = cursor().Seek(format::NumberedEntry(format::kTimes, later));
  BATON_TRY(found);
  if (!*found) return std::nullopt;
  const Result<Position> last =
      VisitCommits(std::clamp(Decoder(cursor().value()).Varint(), summary_.from, summary_.to),
                   [time](std::string_view, Position, UnixMillis stamp) { return stamp <= time; });
  BATON_TRY(last);
  last_lookup_.emplace(time, *last);
  return *last;
}

Status HistoryFile::Verify() const {
  return FromRocksDb(table_->VerifyChecksum(), "verify " + name_);
}

}  // namespace baton
