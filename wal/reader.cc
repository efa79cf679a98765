#include "wal/reader.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/quote.h"

namespace baton::wal {
namespace {

class Replayer {
 public:
  Replayer(const Location& log, std::optional<Position> from, const RecordVisitor& visit,
           const DamageVisitor& tolerate)
      : log_(log),
        from_(from),
        visit_(visit),
        tolerate_(tolerate),
        state_{.end = from.value_or(0)} {}

  Result<LogState> Run() {
    const auto names = log_.files->List(log_.directory);
    BATON_TRY(names);
    for (const std::string& name : *names) {
      if (const auto number = ParseSegmentName(name)) BATON_TRY(ReadSegment(*number));
    }
    if (!reached_from_) {
      BATON_TRY(Report(EndsTooSoon()));
    } else if (const Segment& last = state_.segments.back(); last.used_bytes == last.bytes) {
      BATON_TRY(Report(Missing(last.number + 1)));  // A full segment always has a successor.
    }
    if (entries_.stored()) {
      BATON_TRY(FinishEntries());
    } else if (chain_end_ != state_.end) {
      state_.earliest = state_.end;  // Of the last flush, the cut may have left only the end.
    }
    return std::move(state_);
  }

 private:
  Status Report(const Status& damage, bool loses_records = false) const {
    if (!tolerate_) return damage;
    tolerate_(damage, loses_records);
    return {};
  }

  Status Missing(std::uint64_t segment) const {
    return Error(Code::kCorruption, "could not replay log {}: the file is missing",
                 Quote(log_.PathOf(segment).native()));
  }

  Status EndsTooSoon() const {
    return Error(Code::kCorruption,
                 "could not replay the log in {}: it ends before position {}, which the tier has "
                 "reached; its files are missing, damaged or from another data directory",
                 Quote(log_.directory.native()), from_.value_or(0));
  }

  // The frame at `place` shows that something before it had been synced.
  Status Hole(Place place) const {
    if (first_gap_) return log_.Damage(*first_gap_, "synced records are damaged");
    Status missing = log_.Damage(place, "synced records are missing");
    if (chain_end_) return missing;
    return Error(
        Code::kCorruption,
        "{}; older segments are lost, or the tier is an old copy or has a damaged MANIFEST",
        missing.message());
  }

  Status ReadSegment(std::uint64_t number) {
    if (!state_.segments.empty() && state_.segments.back().number + 1 != number) {
      BATON_TRY(Report(Missing(state_.segments.back().number + 1)));
    }
    const Result<std::string> contents = log_.files->Read(log_.PathOf(number));
    if (!contents.ok()) return Report(contents.status());
    state_.segments.push_back({.number = number, .bytes = contents->size()});

    // A segment gets its name only once it has its full length.
    const Status cut_short = log_.Damage({number, contents->size()}, "the file is cut short");
    bool is_short = contents->size() % kBlockBytes != 0 || contents->size() < kSegmentBytesMin;
    for (Place place{number, 0}; place.offset < contents->size();) {
      const std::optional<Frame> frame = ParseFrame(
          std::string_view(*contents).substr(place.offset), number, place.offset, log_.id);
      if (!frame) {
        if (!first_gap_) first_gap_ = place;
        place.offset += kBlockBytes;
        continue;
      }
      is_short |= frame->header.segment_bytes > contents->size();
      BATON_TRY(frame->has(FrameHeader::kEntries) ? AcceptEntries(*frame) : Accept(*frame, place));
      place.offset += PaddedFrameBytes(frame->payload.size());
      state_.segments.back().used_bytes = place.offset;
    }
    return is_short ? Report(cut_short) : Status();
  }

  // For those from `place` on.
  void NeedSegmentsUntil(Place place, Position position) {
    for (auto segment = state_.segments.rbegin();
         segment != state_.segments.rend() && segment->number >= place.segment; ++segment) {
      segment->needed_until = position;
    }
  }

  // A missing flush is no damage in itself: the tier may have its entries, or a later flush may
  // supersede them. So it counts only once something that is needed turns out to lie beyond it.
  Status AcceptEntries(const Frame& frame) {
    reached_from_ |= frame.has(FrameHeader::kLast) && frame.header.durable >= from_.value_or(0);
    const Flush* const flush = assembler_.Add(frame);
    if (flush == nullptr) return {};
    const std::optional<EntryBatch> batch = EntryBatch::Decode(flush->bytes);
    if (!batch) return Report(log_.Damage(flush->place, "a batch of entries is malformed"), true);
    if (entries_.Breaks(*batch)) {
      if (!from_ && !chain_end_) state_.end = batch->start;
      entries_.Restart(*batch, Hole(flush->place));
      in_hole_ = false;
    }
    chain_end_ = batch->end();
    first_gap_.reset();

    Status added =
        entries_.Add(*batch, flush->place, std::bind_front(&Replayer::AcceptCommitted, this));
    const Position needed = entries_.stored()->index.NeededUntil(batch->last().index);
    NeedSegmentsUntil(flush->place, needed);
    if (batch->previous != batch->before) {
      for (Segment& one : state_.segments) one.needed_until = std::min(one.needed_until, needed);
    }
    return added;
  }

  Status AcceptCommitted(const LogEntry& entry, Position start) {
    if (start + entry.length() <= state_.end) return {};
    BATON_TRY(CheckReaches(start));
    const Position after = std::exchange(state_.end, start + entry.length());
    if (entry.kind == LogEntry::Kind::kOpening) state_.runs[static_cast<RunId>(entry.term)] = start;
    if (entry.kind != LogEntry::Kind::kData) return {};
    Status visited = VisitRecords(entry.bytes(), start, after, visit_);
    if (visited.ok()) return visited;
    const StoredEntries& stored = *entries_.stored();
    return Report(log_.Damage(stored.index.PlaceOf(stored.commit), visited.message()), true);
  }

  Status CheckReaches(Position start) {
    if (start <= state_.end || std::exchange(in_hole_, true)) return {};
    return Report(entries_.stored()->gap, true);
  }

  Status FinishEntries() {
    const EntryIndex& index = entries_.stored()->index;
    state_.earliest = index.EndOf(index.base().index);
    BATON_TRY(CheckReaches(state_.earliest));
    state_.entries = std::move(entries_.stored());
    return {};
  }

  Status Accept(const Frame& frame, Place place) {
    // A survey without a start misses nothing before its first whole flush.
    const bool adrift = !from_ && !chain_end_;
    if (frame.header.durable > state_.end) {
      if (!adrift && !std::exchange(in_hole_, true)) {
        BATON_TRY(Report(Hole(place), true));
      }
      state_.end = frame.header.durable;
    }
    if (frame.has(FrameHeader::kLast) && frame.end() >= from_.value_or(0)) reached_from_ = true;

    const Flush* const flush = assembler_.Add(frame);
    if (flush == nullptr) return {};
    NeedSegmentsUntil(flush->place, flush->end());
    state_.runs[frame.header.run] = flush->end();
    if (flush->follows != chain_end_) state_.earliest = flush->follows;
    chain_end_ = flush->end();
    first_gap_.reset();
    in_hole_ = false;
    if (flush->end() <= state_.end) return {};

    // Only the position that we start from may lie inside a flush.
    const bool joins = (flush->follows == state_.end || state_.end == from_) &&
                       (flush->start == flush->follows || frame.has(FrameHeader::kResume));
    const Status visited =
        joins ? flush->Visit(state_.end, visit_)
              : Error(Code::kCorruption, "a frame does not follow the one before it");
    state_.end = flush->end();
    return visited.ok() ? visited : Report(log_.Damage(place, visited.message()), true);
  }

  const Location& log_;
  const std::optional<Position> from_;
  const RecordVisitor& visit_;
  const DamageVisitor& tolerate_;
  LogState state_;
  FlushAssembler assembler_;
  EntryReplay entries_;
  bool reached_from_ = false;
  std::optional<Position> chain_end_;  // Of the last whole flush.
  std::optional<Place> first_gap_;     // Since that.
  bool in_hole_ = false;               // Lost records have been reported since that.
};

}  // namespace

Status Location::Damage(Place place, std::string_view cause) const {
  return Error(Code::kCorruption, "could not replay log {}: {} at byte {}",
               Quote(PathOf(place.segment).native()), cause, place.offset);
}

Result<LogState> Replay(const Location& log, Position from, const RecordVisitor& visit) {
  return Replayer(log, from, visit, {}).Run();
}

Result<LogState> Survey(const Location& log, std::optional<Position> from,
                        const RecordVisitor& visit, const DamageVisitor& tolerate) {
  return Replayer(log, from, visit, tolerate).Run();
}

}  // namespace baton::wal
