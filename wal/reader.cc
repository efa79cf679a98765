#include "wal/reader.h"

#include <optional>
#include <string>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"

namespace baton::wal {
namespace {

class Replayer {
 public:
  Replayer(const Location& log, Position from, const RecordVisitor& visit)
      : log_(log), from_(from), visit_(visit), state_{.end = from} {}

  Result<LogState> Run() {
    const auto names = log_.files->List(log_.directory);
    BATON_TRY(names);
    for (const std::string& name : *names) {
      if (const auto number = ParseSegmentName(name)) BATON_TRY(ReadSegment(*number));
    }
    if (!reached_from_) {
      return Error(Code::kCorruption,
                   "could not replay the log in {}: it ends before position {}, which the tier "
                   "has reached; its files are missing, damaged or from another data directory",
                   Quote(log_.directory.native()), from_);
    }
    if (const Segment& last = state_.segments.back(); last.used_bytes == last.bytes) {
      return Missing(last.number + 1);
    }
    return std::move(state_);
  }

 private:
  struct Place {
    std::uint64_t segment;
    std::uint64_t offset;
  };

  // The frames so far of a flush whose last frame has not come yet.
  struct Flush {
    Position start;
    std::size_t first_segment;  // Index into state_.segments.
    std::string bytes;
  };

  Status Damage(Place place, std::string_view cause) const {
    return Error(Code::kCorruption, "could not replay log {}: {} at byte {}",
                 Quote(log_.PathOf(place.segment).native()), cause, place.offset);
  }

  Status Missing(std::uint64_t segment) const {
    return Error(Code::kCorruption, "could not replay log {}: the file is missing",
                 Quote(log_.PathOf(segment).native()));
  }

  Status ReadSegment(std::uint64_t number) {
    if (!state_.segments.empty() && state_.segments.back().number + 1 != number) {
      return Missing(state_.segments.back().number + 1);
    }
    const Result<std::string> contents = log_.files->Read(log_.PathOf(number));
    BATON_TRY(contents);
    // A segment gets its name only once it has its full length.
    const Status cut_short = Damage({number, contents->size()}, "the file is cut short");
    if (contents->size() % kBlockBytes != 0 || contents->size() < kSegmentBytesMin)
      return cut_short;
    state_.segments.push_back({.number = number, .bytes = contents->size()});

    for (std::uint64_t offset = 0; offset < contents->size();) {
      const std::optional<Frame> frame = ParseFrame(*contents, number, offset, log_.id);
      if (!frame) {
        if (!first_gap_) first_gap_ = Place{number, offset};
        offset += kBlockBytes;
        continue;
      }
      if (frame->header.segment_bytes > contents->size()) return cut_short;
      BATON_TRY(Accept(*frame, {number, offset}));
      offset += PaddedFrameBytes(frame->payload.size());
      state_.segments.back().used_bytes = offset;
    }
    return {};
  }

  Status Accept(const Frame& frame, Place place) {
    if (frame.header.durable > state_.end) {
      return Damage(first_gap_.value_or(place),
                    first_gap_ ? "synced records are damaged" : "synced records are missing");
    }
    if (frame.has(FrameHeader::kLast) && frame.end() >= from_) reached_from_ = true;

    if (frame.has(FrameHeader::kFirst)) {
      flush_ = Flush{frame.header.start, state_.segments.size() - 1};
    } else if (!flush_ || flush_->start + flush_->bytes.size() != frame.header.start) {
      flush_.reset();  // What is left of a torn flush, or of one whose beginning was cut off.
      return {};
    }
    flush_->bytes += frame.payload;
    if (!frame.has(FrameHeader::kLast)) return {};

    for (std::size_t i = flush_->first_segment; i < state_.segments.size(); ++i) {
      state_.segments[i].needed_until = frame.end();
    }
    if (frame.end() > state_.end) {
      const Position joins_at =
          frame.has(FrameHeader::kResume) ? frame.header.durable : flush_->start;
      if (joins_at != state_.end) return Damage(place, "a frame does not follow the one before it");
      BATON_TRY(VisitRecords(place));
      state_.end = frame.end();
    }
    flush_.reset();
    first_gap_.reset();
    return {};
  }

  Status VisitRecords(Place place) const {
    const Position end = flush_->start + flush_->bytes.size();
    for (Decoder decoder(flush_->bytes); !decoder.done();) {
      const auto header = decoder.Fixed<RecordHeader>();
      const std::string_view payload = decoder.Bytes(header & ~kSkipFlag);
      if (!decoder.ok()) return Damage(place, "a record overruns its frame");
      if ((header & kSkipFlag) != 0) continue;
      if (const Status visited = visit_(payload, end - decoder.rest().size()); !visited.ok()) {
        return Damage(place, visited.message());
      }
    }
    return {};
  }

  const Location& log_;
  const Position from_;
  const RecordVisitor& visit_;
  LogState state_;
  bool reached_from_ = false;
  std::optional<Flush> flush_;
  std::optional<Place> first_gap_;  // Since the last whole flush.
};

}  // namespace

Result<LogState> Replay(const Location& log, Position from, const RecordVisitor& visit) {
  return Replayer(log, from, visit).Run();
}

}  // namespace baton::wal
