#include "wal/archiver.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "base/quote.h"
#include "base/sync_ancestors.h"
#include "wal/record_batch.h"

namespace baton::wal {
namespace {

// A file or a block ends once it has passed its size.
constexpr std::uint64_t kArchiveFileBytes = 64 * kMiB;
constexpr std::size_t kArchiveBlockBytes = 4 * kMiB;

}  // namespace

Result<std::unique_ptr<Archiver>> Archiver::Open(Log& log, const Archive& archive) {
  std::unique_ptr<Archiver> archiver(new Archiver(log, archive));
  BATON_TRY(archive.files->CreateDirectory(archive.directory()));
  SyncAncestors(*archive.files, archive.directory());
  auto lock = archive.files->Lock(archive.directory() / "LOCK", FileSystem::IfMissing::kCreate);
  BATON_TRY(lock);
  archiver->lock_ = *std::move(lock);
  BATON_TRY(archiver->FindStart());
  log.Hold(Segments::Holder::kArchive, archiver->position());
  return archiver;
}

Status Archiver::FindStart() {
  position_ = log_.earliest();
  const Result<std::vector<Position>> starts = archive_.List();
  BATON_TRY(starts);
  if (starts->empty()) return {};

  // What we go on from must be durable. After a kill it may only be readable.
  FileSystem& files = *archive_.files;
  const Path path = archive_.PathOf(starts->back());
  const auto newest = files.Open(path, FileSystem::Access::kBytes);
  BATON_TRY(newest);
  BATON_TRY((*newest)->Sync());
  BATON_TRY(files.SyncDirectory(archive_.directory()));
  BATON_TRY(files.Read(path));  // Drops pages that a sync failed on.
  const Result<ArchiveFileEnd> end = FindEndOfArchiveFile(archive_, starts->back());
  BATON_TRY(end);
  if (end->position < position_) {
    gap_after_ = end->position;
    return {};
  }

  const Result<bool> ours = IsOfOurHistory(*starts, *end);
  BATON_TRY(ours);
  if (!*ours) {
    return Error(
        Code::kInvalidArgument,
        "the archive in {} has commits that the data directory lacks: this is an old copy, "
        "and needs an archive of its own",
        Quote(archive_.directory().native()));
  }
  position_ = end->position;
  return {};
}

// A copy of a data directory has its id, and may have gone its own way to any position. So the last
// record up to the archive's end must be the same in both.
Result<bool> Archiver::IsOfOurHistory(const std::vector<Position>& starts,
                                      ArchiveFileEnd newest) const {
  // A cluster has only one history, of which a member's log may lack the latest for now.
  if (log_.replicated() != nullptr) return true;
  const Position end = newest.position;
  if (end > log_.recovered()) return false;
  for (auto start = starts.rbegin() + 1; newest.last_record == 0 && start != starts.rend();
       ++start) {
    const Result<ArchiveFileEnd> older = FindEndOfArchiveFile(archive_, *start);
    BATON_TRY(older);
    newest = *older;
  }
  const bool comparable = newest.last_record > log_.earliest();
  bool same = !comparable;
  const RecordVisitor compare = [&](std::string_view payload, Position at) {
    if (at <= end && !payload.empty()) {
      same = at == newest.last_record && Checksum(payload) == newest.last_checksum;
    }
    return Status();
  };
  for (Cursor cursor(log_, comparable ? newest.last_record - 1 : end); cursor.position() <= end;) {
    const Status read = cursor.Advance(compare);
    if (read.code() == Code::kHistoryGone) return false;
    BATON_TRY(read);
  }
  return same;
}

Status Archiver::CatchUp() {
  const std::scoped_lock lock(mutex_);
  Status status = CopyUntil(std::min(log_.synced(), log_.stored()));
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
    while (cursor_->position() < target && batch.size() < kArchiveBlockBytes) {
      BATON_TRY(cursor_->Advance(collect));
    }

    if (file_ == nullptr || encoder_.offset() >= kArchiveFileBytes) BATON_TRY(StartFile());
    BATON_TRY(Append(Archive::EncodeRecords(batch, cursor_->position())));
    position_ = cursor_->position();
    log_.Hold(Segments::Holder::kArchive, position());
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
