#include "wal/flush_reader.h"

#include <algorithm>

#include "base/error.h"

namespace baton::wal {
namespace {

// Little, since a checkpoint holds this beyond the memory limit.
constexpr std::uint64_t kChunkBytes = 2 * kFrameBytesMax;

}  // namespace

Status FlushReader::ReadSome(const Visitor& visit) {
  reached_.reset();
  FlushAssembler assembler;
  do {
    BATON_TRY(ReadChunk(assembler, visit));
  } while (assembler.in_flush());
  return {};
}

Status FlushReader::ReadChunk(FlushAssembler& assembler, const Visitor& visit) {
  const bool only_to_finish = assembler.in_flush();
  const Location& location = writer_->location();
  const Writer::Tip tip = writer_->tip();
  const bool at_tip = place_.segment >= tip.place.segment;
  const std::uint64_t wanted =
      at_tip ? std::min(kChunkBytes, tip.place.offset - place_.offset) : kChunkBytes;
  const auto chunk = location.files->ReadAt(location.PathOf(place_.segment), place_.offset, wanted);
  BATON_TRY(chunk);
  const bool is_last = chunk->size() < kChunkBytes;

  // A frame that may reach beyond the chunk is left for the next.
  const std::size_t starts_before = is_last ? chunk->size() : kChunkBytes - kFrameBytesMax;
  for (std::size_t used = 0; used < starts_before;) {
    const std::optional<Frame> frame = ParseFrame(std::string_view(*chunk).substr(used),
                                                  place_.segment, place_.offset, location.id);
    const std::uint64_t bytes = frame ? PaddedFrameBytes(frame->payload.size()) : kBlockBytes;
    used += bytes;
    place_.offset += bytes;
    if (const Flush* const flush = frame ? assembler.Add(*frame) : nullptr) {
      BATON_TRY(visit(*flush));
      if (only_to_finish) return {};
    }
  }

  if (is_last && !at_tip) place_ = {place_.segment + 1, 0};
  if (is_last && at_tip) {
    reached_ = tip.position;
    assembler = {};  // Any flush that is still open is the last run's torn tail.
  }
  return {};
}

}  // namespace baton::wal
