#include "wal/archiver.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "base/sync_ancestors.h"
#include "wal/record_batch.h"

namespace baton::wal {

Result<std::unique_ptr<Archiver>> Archiver::Open(Log& log, const Archive& archive,
                                                 std::uint64_t file_bytes) {
  std::unique_ptr<Archiver> archiver(new Archiver(log, archive, file_bytes));
  BATON_TRY(archive.files->CreateDirectory(archive.directory()));
  SyncAncestors(*archive.files, archive.directory());
  auto lock = archive.files->Lock(archive.directory());
  BATON_TRY(lock);
  archiver->lock_ = *std::move(lock);
  BATON_TRY(archiver->FindStart());
  log.Hold(archiver->position());
  return archiver;
}

Status Archiver::FindStart() {
  position_ = log_.earliest();
  const Result<std::vector<Position>> starts = archive_.List();
  BATON_TRY(starts);
  if (starts->empty()) return {};

  // What we go on from must be durable. After a kill it may only be readable.
  const auto newest =
      archive_.files->Open(archive_.PathOf(starts->back()), FileSystem::Access::kBytes);
  BATON_TRY(newest);
  BATON_TRY((*newest)->Sync());
  BATON_TRY(archive_.files->SyncDirectory(archive_.directory()));
  const Result<Position> end = FindEndOfArchiveFile(archive_, starts->back());
  BATON_TRY(end);

  if (*end > log_.recovered()) {
    return Error(Code::kInvalidArgument,
                 "the archive in {} reaches version {}, and the data directory only {}: it is an "
                 "old copy, and needs an archive of its own",
                 Quote(archive_.directory().native()), *end, log_.recovered());
  }
  if (*end < position_) gap_after_ = *end;
  position_ = std::max(position_.load(), *end);
  return {};
}

Status Archiver::CatchUp() {
  const std::scoped_lock lock(mutex_);
  const Status status = CopyUntil(log_.synced());
  if (!status.ok()) {
    // Nobody knows what the file holds now, so it is never written again.
    file_.reset();
    cursor_.reset();
  }
  return status;
}

Status Archiver::CopyUntil(Position target) {
  if (!cursor_) cursor_.emplace(log_, position());
  while (position() < target) {
    std::string batch;
    const RecordVisitor collect = [&batch](std::string_view payload, Position end) {
      if (!payload.empty()) AppendToBatch(batch, payload, end);
      return Status();
    };
    while (cursor_->position() < target && batch.size() < 4 * kMiB)
      BATON_TRY(cursor_->Advance(collect));

    if (file_ == nullptr || encoder_.offset() >= file_bytes_) BATON_TRY(StartFile());
    BATON_TRY(Append(Archive::EncodeRecords(batch, cursor_->position())));
    position_ = cursor_->position();
    log_.Hold(position());
  }
  return {};
}

Status Archiver::StartFile() {
  FileSystem& files = *archive_.files;
  const Path scratch = archive_.directory() / "starting";
  auto file = files.Create(scratch, FileSystem::Access::kBytes);
  BATON_TRY(file);
  file_ = *std::move(file);
  encoder_ = {};
  BATON_TRY(Append(archive_.EncodeHeader(position())));
  // A file that has this name already holds nothing that we count on.
  BATON_TRY(files.Rename(scratch, archive_.PathOf(position())));
  return files.SyncDirectory(archive_.directory());
}

Status Archiver::Append(std::string_view payload) {
  const std::uint64_t offset = encoder_.offset();
  BATON_TRY(file_->WriteAt(offset, encoder_.Encode(payload)));
  return file_->Sync();
}

}  // namespace baton::wal
