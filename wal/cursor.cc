#include "wal/cursor.h"

#include "base/error.h"
#include "wal/replicated_log.h"

namespace baton::wal {

Status Cursor::Advance(const RecordVisitor& visit) {
  if (log_.replicated() != nullptr) return log_.replicated()->Advance(position_, visit);
  const Position synced = log_.synced();
  if (position_ >= synced) return {};
  // A run that has found no room to begin has nothing beyond the end of the last.
  if (position_ >= log_.stored() && !log_.lost()) {
    position_ = synced;
    return {};
  }
  Status read;
  // A segment that is recycled under us looks damaged. If we had finished it, the next will do.
  for (int tries = 0; tries < 2; ++tries) {
    BATON_TRY(log_.CheckRetained(position_));
    read = ReadFlushes(visit);
    if (read.code() != Code::kIoError) break;
    if (tries == 0) flushes_.reset();
  }
  if (read.ok()) return read;
  BATON_TRY(log_.CheckRetained(position_));
  if (read.code() == Code::kIoError || read.code() == Code::kCorruption) {
    log_.writer()->segments().NeverReuseThrough(flushes_->place().segment);
  }
  if (read.code() == Code::kIoError) flushes_.reset();
  return read;
}

Status Cursor::ReadFlushes(const RecordVisitor& visit) {
  const Writer& writer = *log_.writer();
  if (!flushes_) {
    // The tip first: by the time that it leaves a segment, that segment is among the full ones.
    const std::uint64_t newest = writer.tip().place.segment;
    flushes_.emplace(writer, Place{writer.segments().FirstNeededAfter(position_).value_or(newest)});
  }
  BATON_TRY(flushes_->ReadSome([&](const Flush& flush) { return Accept(flush, visit); }));
  if (position_ >= flushes_->reached().value_or(0)) return {};
  return writer.location().Damage(flushes_->place(), "synced records are damaged");
}

Status Cursor::Accept(const Flush& flush, const RecordVisitor& visit) {
  const Location& location = log_.writer()->location();
  if (flush.end() <= position_) return {};
  if (flush.follows > position_) return location.Damage(flush.place, "synced records are missing");
  // A log's first run starts after a small gap too, but no crash has left that.
  const bool follows_restart = flush.start - flush.follows >= kRestartGap;
  if (follows_restart && flush.follows < position_ && position_ < flush.start) {
    return Error(Code::kHistoryGone, "version {} was never durable, and a crash has erased it",
                 position_);
  }
  BATON_TRY(flush.Visit(position_, visit));
  position_ = flush.end();
  return {};
}

}  // namespace baton::wal
