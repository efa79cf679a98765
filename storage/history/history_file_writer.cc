#include "storage/history/history_file_writer.h"

#include <rocksdb/sst_file_writer.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"
#include "storage/history/history_format.h"

namespace baton {
namespace {

// RocksDB spends far more on an entry than on a byte, so entries hold many commits or changes. A
// reader searches within one from its start.
constexpr std::size_t kBatchBytes = 16 * kKiB;
constexpr std::size_t kChunkBytes = 2 * kKiB;

constexpr std::uint64_t kRoomStepBytes = 64 * kKiB;

// Goes once through a file's changes and bases, by key and newest first.
class ChangeCursor {
 public:
  explicit ChangeCursor(const HistoryFile& file) : chunks_(file.NewCursor()) {}

  Status Start() { return Enter(chunks_->Seek({&history_format::kKeys, 1})); }
  Status Next() { return rest_.done() ? Enter(chunks_->Next()) : TakeOne(); }

  bool done() const { return done_; }
  bool is_at(std::string_view key) const { return !done_ && key_ == key; }
  const std::string& key() const { return key_; }
  const Row& row() const { return row_; }
  std::string_view change() const { return change_; }

 private:
  Status Enter(const Result<bool>& found) {
    BATON_TRY(found);
    done_ = !*found || !chunks_->key().starts_with(history_format::kKeys);
    if (done_) return {};
    if (!history_format::TakeKeyOfChunk(chunks_->key(), key_)) return chunks_->Malformed();
    row_.key = key_;
    rest_ = Decoder(chunks_->value());
    return TakeOne();
  }

  Status TakeOne() {
    change_ = rest_.rest();
    if (!TakeChange(rest_, row_)) return chunks_->Malformed();
    change_.remove_suffix(rest_.rest().size());
    return {};
  }

  std::unique_ptr<TableCursor> chunks_;
  bool done_ = false;
  std::string key_;
  Decoder rest_{""};
  Row row_{};
  std::string_view change_;
};

// Copies what `cursors`, which are newest first, have of one key. Each file's base but the oldest
// repeats a change in an older file.
Status CopyKey(const std::string& key, std::span<ChangeCursor> cursors,
               std::span<const Position> starts, HistoryFileWriter& writer) {
  bool changed = false;
  std::string base;
  for (std::size_t i = 0; i < cursors.size(); ++i) {
    ChangeCursor& cursor = cursors[i];
    for (bool has_base = false; cursor.is_at(key);) {
      if (cursor.row().commit > starts[i]) {
        writer.AddChange(cursor.row().commit, cursor.change(), key);
        changed = true;
      } else if (!std::exchange(has_base, true)) {
        base = cursor.change();
      }
      BATON_TRY(cursor.Next());
    }
  }
  if (!changed) return {};
  Row row{KeySpace::kUser, key};
  if (Decoder decoder(base); !TakeChange(decoder, row)) {
    return Error(Code::kCorruption, "a history file lacks the base of {}", QuoteBriefly(key));
  }
  writer.AddBase(row);
  return {};
}

Status CopyKeys(std::span<const HistoryFile* const> adjacent, Position floor,
                HistoryFileWriter& writer) {
  std::vector<ChangeCursor> cursors;
  std::vector<Position> starts;
  cursors.reserve(adjacent.size());  // They point into themselves.
  for (std::size_t i = adjacent.size(); i-- > 0;) {
    BATON_TRY(cursors.emplace_back(*adjacent[i]).Start());
    starts.push_back(std::max(adjacent[i]->summary().from, floor));
  }
  while (true) {
    const ChangeCursor* least = nullptr;
    for (const ChangeCursor& cursor : cursors) {
      if (!cursor.done() && (least == nullptr || cursor.key() < least->key())) least = &cursor;
    }
    if (least == nullptr) return {};
    BATON_TRY(CopyKey(std::string(least->key()), cursors, starts, writer));
  }
}

}  // namespace

HistoryFileWriter::HistoryFileWriter(const HistoryFolder& folder, Position from,
                                     UnixMillis from_time, MakeRoom make_room)
    : folder_(folder),
      make_room_(std::move(make_room)),
      what_("write the history in " + Quote(folder.path().native())),
      table_(std::make_unique<rocksdb::SstFileWriter>(rocksdb::EnvOptions(folder.options()),
                                                      folder.options(), /*column_family=*/nullptr,
                                                      /*invalidate_page_cache=*/false)),
      status_(folder.files().CreateDirectory(folder.path())),
      summary_{from, from, from_time, from_time},
      before_batch_(from) {
  if (status_.ok()) status_ = FromRocksDb(table_->Open(folder.scratch_path()), what_);
}

HistoryFileWriter::~HistoryFileWriter() {
  table_.reset();
  if (!finished_) (void)folder_.files().Remove(folder_.scratch_path());  // The log may need room.
}

void HistoryFileWriter::Put(std::string_view entry, std::string_view contents) {
  const std::uint64_t bytes = entry.size() + contents.size();
  if (status_.ok() && make_room_ && bytes > room_bytes_) {
    room_bytes_ = std::max(bytes, kRoomStepBytes);
    status_ = make_room_(table_->FileSize(), room_bytes_);
  }
  if (!status_.ok()) return;
  room_bytes_ -= std::min(room_bytes_, bytes);
  status_ = FromRocksDb(table_->Put(entry, contents), what_);
}

void HistoryFileWriter::AddCommit(std::string_view record, Position commit, UnixMillis time) {
  PutVarint(batch_, commit);
  PutVarint(batch_, time);
  PutString(batch_, record);
  summary_.to = commit;
  latest_ = std::max(latest_.value_or(0), time);
  if (batch_.size() >= kBatchBytes) EndBatch();
}

void HistoryFileWriter::EndBatch() {
  if (batch_.empty()) return;
  Put(history_format::NumberedEntry(history_format::kCommits, summary_.to), batch_);
  batch_.clear();
  summary_.to_time = *latest_;
  if (times_.empty() || times_.back().first < *latest_) {
    times_.emplace_back(*latest_, before_batch_);
  }
  before_batch_ = summary_.to;
}

void HistoryFileWriter::AddChange(Position commit, std::string_view change, std::string_view key) {
  if (!std::exchange(has_changes_, true)) {
    EndBatch();
    batch_.shrink_to_fit();  // No commit follows, and it is as large as the largest was.
  }
  chunk_.append(change);
  if (chunk_.size() >= kChunkBytes) EndChunk(key, commit);
}

// Who wrote the base, and that a key which is absent ever existed, may be what a compaction erases.
void HistoryFileWriter::AddBase(const Row& base) {
  const Position commit = base.value ? base.commit : 0;
  PutChange(chunk_, {base.space, base.key, base.value, commit, base.expires_at, base.metadata});
  EndChunk(base.key, commit);
}

void HistoryFileWriter::EndChunk(std::string_view key, Position oldest) {
  history_format::SetChunkEntry(entry_, key, oldest);
  Put(entry_, chunk_);
  chunk_.clear();
}

Result<std::unique_ptr<HistoryFile>> HistoryFileWriter::Finish(Position to, UnixMillis written_at) {
  EndBatch();
  std::string contents;
  PutFixed(contents, folder_.owner());
  PutFixed(contents, summary_.from);
  PutFixed(contents, to);
  PutFixed(contents, summary_.from_time);
  PutFixed(contents, summary_.to_time);
  PutFixed(contents, written_at);
  Put(history_format::kSummary, contents);
  for (const auto& [time, before] : times_) {
    contents.clear();
    PutVarint(contents, before);
    Put(history_format::NumberedEntry(history_format::kTimes, time), contents);
  }
  BATON_TRY(status_);
  BATON_TRY(FromRocksDb(table_->Finish(), what_));  // Which syncs it.
  BATON_TRY(folder_.files().Rename(folder_.scratch_path(), folder_.PathOf(to)));
  finished_ = true;
  BATON_TRY(folder_.files().SyncDirectory(folder_.path()));
  return HistoryFile::Open(folder_, to);
}

Result<std::unique_ptr<HistoryFile>> RewriteHistory(const HistoryFolder& folder,
                                                    std::span<const HistoryFile* const> adjacent,
                                                    Position floor) {
  const HistoryFile& oldest = *adjacent.front();
  std::optional<UnixMillis> floor_time;
  BATON_TRY(oldest.VisitCommits(0, [&](std::string_view, Position commit, UnixMillis time) {
    if (commit <= floor) floor_time = std::max(floor_time.value_or(time), time);
    return commit <= floor;
  }));

  HistoryFileWriter writer(folder, floor, floor_time.value_or(oldest.summary().from_time));
  for (const HistoryFile* const file : adjacent) {
    BATON_TRY(file->VisitCommits(floor, [&](std::string_view record, Position at, UnixMillis time) {
      writer.AddCommit(record, at, time);
      return true;
    }));
  }
  BATON_TRY(CopyKeys(adjacent, floor, writer));
  return writer.Finish(adjacent.back()->summary().to, adjacent.back()->summary().written_at);
}

}  // namespace baton
