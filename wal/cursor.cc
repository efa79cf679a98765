#include "wal/cursor.h"

#include <algorithm>

#include "base/error.h"

namespace baton::wal {
namespace {

// Little, since a checkpoint holds this beyond the memory limit.
constexpr std::uint64_t kChunkBytes = 2 * kFrameBytesMax;

}  // namespace

Status Cursor::Advance(const RecordVisitor& visit) {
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
    if (tries == 0) place_.reset();
  }
  if (read.ok()) return read;
  BATON_TRY(log_.CheckRetained(position_));
  if (read.code() == Code::kIoError || read.code() == Code::kCorruption) {
    log_.writer()->segments().NeverReuseThrough(place_->segment);
  }
  if (read.code() == Code::kIoError) place_.reset();
  return read;
}

Status Cursor::ReadFlushes(const RecordVisitor& visit) {
  FlushAssembler assembler;
  do {
    BATON_TRY(ReadChunk(assembler, visit));
  } while (assembler.in_flush());
  return {};
}

Status Cursor::ReadChunk(FlushAssembler& assembler, const RecordVisitor& visit) {
  const bool only_to_finish = assembler.in_flush();
  const Writer& writer = *log_.writer();
  const Location& location = writer.location();
  // The tip first: by the time that it leaves a segment, that segment is among the full ones.
  const Writer::Tip tip = writer.tip();
  if (!place_) {
    place_ = Place{writer.segments().FirstNeededAfter(position_).value_or(tip.place.segment)};
  }
  Place& place = *place_;

  const bool at_tip = place.segment >= tip.place.segment;
  const std::uint64_t wanted =
      at_tip ? std::min(kChunkBytes, tip.place.offset - place.offset) : kChunkBytes;
  const auto chunk = location.files->ReadAt(location.PathOf(place.segment), place.offset, wanted);
  BATON_TRY(chunk);
  const bool is_last = chunk->size() < kChunkBytes;

  // A frame that may reach beyond the chunk is left for the next.
  const std::size_t starts_before = is_last ? chunk->size() : kChunkBytes - kFrameBytesMax;
  for (std::size_t used = 0; used < starts_before;) {
    const std::optional<Frame> frame =
        ParseFrame(std::string_view(*chunk).substr(used), place.segment, place.offset, location.id);
    const std::uint64_t bytes = frame ? PaddedFrameBytes(frame->payload.size()) : kBlockBytes;
    used += bytes;
    place.offset += bytes;
    if (const Flush* const flush = frame ? assembler.Add(*frame) : nullptr) {
      BATON_TRY(Accept(location, *flush, visit));
      if (only_to_finish) return {};
    }
  }

  if (is_last && !at_tip) place = {place.segment + 1, 0};
  if (is_last && at_tip) {
    if (position_ < tip.position) return location.Damage(place, "synced records are damaged");
    assembler = {};  // Any flush that is still open is the last run's torn tail.
  }
  return {};
}

Status Cursor::Accept(const Location& location, const Flush& flush, const RecordVisitor& visit) {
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
