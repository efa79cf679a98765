#include "wal/writer.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <utility>

#include "base/error.h"

namespace baton::wal {
namespace {

RunId NewRunId() {
  std::random_device entropy;
  return std::uniform_int_distribution<RunId>(1)(entropy);
}

}  // namespace

Writer::Writer(Location log, Position end, Position start, std::unique_ptr<Segments> segments)
    : log_(std::move(log)),
      segments_(std::move(segments)),
      start_(start),
      run_(NewRunId()),
      end_(end),
      buffer_(kFrameBytesMax / kBlockBytes) {}

Result<std::unique_ptr<Writer>> Writer::Open(const Location& log, const LogState& state,
                                             Segments::Options options, WaitStats& stats) {
  // After a kill, the last run's final rename and flush may be readable without being durable.
  BATON_TRY(log.files->SyncDirectory(log.directory));

  std::deque<Segment> used(state.segments.begin(), state.segments.end());
  std::deque<Segment> spares;
  const std::uint64_t next_number = used.empty() ? 1 : used.back().number + 1;
  for (; !used.empty() && used.back().used_bytes == 0; used.pop_back()) {
    spares.push_front(used.back());
  }
  // Writing goes on behind the last valid frame, so a restart needs no new space on a full disk.
  std::optional<Segment> last;
  if (!used.empty()) {
    last = used.back();
    used.pop_back();
  }

  // In a cluster, it is the opening of a term that jumps.
  const EntryIndex* const entries = state.entries ? &state.entries->index : nullptr;
  const Position end = entries ? entries->EndOf(entries->last().index) : state.end;
  const Position start = entries ? end : end + (last ? kRestartGap : kBlockBytes);
  std::unique_ptr<Writer> writer(
      new Writer(log, end, start,
                 std::make_unique<Segments>(log, std::move(options), state.earliest, next_number,
                                            used, std::move(spares), stats)));
  if (last) {
    BATON_TRY(writer->SwitchTo(*last));
    BATON_TRY(writer->file_->Sync());
  }
  writer->tip_ = {{writer->segment_.number, writer->segment_.used_bytes}, end};
  if (entries) writer->segment_limit_ = end + writer->segment_.bytes - writer->segment_.used_bytes;
  return writer;
}

Status Writer::SwitchTo(const Segment& segment) {
  const Path path = log_.PathOf(segment.number);
  auto file = log_.files->Open(path, FileSystem::Access::kBlocks);
  // Clients may have taken every file descriptor. Nothing is in doubt, so their commits can wait.
  while (file.status().code() == Code::kOverloaded) {
    file_.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    file = log_.files->Open(path, FileSystem::Access::kBlocks);
  }
  BATON_TRY(file);
  file_ = *std::move(file);
  segment_ = segment;
  segments_->NoteOpened(segment);
  return {};
}

Status Writer::FlushEntries(const Entries& entries, Place& place, const AwaitRoom& await_room) {
  const Source source = [&entries](Position from, std::size_t bytes, char* out) {
    entries.bytes.copy(out, bytes, from - entries.start);
  };
  const Result<Place> written =
      WriteFlush({FrameHeader::kEntries, entries.start, entries.start + entries.bytes.size(),
                  source, entries.end, entries.end, entries.needed_until},
                 await_room);
  if (written.ok()) place = *written;
  return written.status();
}

Result<Place> Writer::WriteFlush(Job job, const AwaitRoom& await_room) {
  job.flags |= FrameHeader::kFirst;
  std::optional<Place> first;
  do {
    if (std::exchange(leaving_, false) || segment_.used_bytes == segment_.bytes) {
      if (file_ != nullptr) filled_.push_back(segment_);
      const Result<Segment> spare = segments_->TakeSpare();
      BATON_TRY(spare);
      BATON_TRY(SwitchTo(*spare));
    }
    if (!first) first = {segment_.number, segment_.used_bytes};
    // Recovery syncs only the last used segment, so each must be durable before the next is.
    Result<Position> reached = WriteFrames(job);
    while (!reached.ok() && out_of_room() && await_room(reached.status())) {
      reached = WriteFrames(job);
    }
    BATON_TRY(reached);
    job.from = *reached;
    job.flags &= FrameHeader::kEntries;
  } while (job.from < job.to);

  end_ = job.end;
  segment_limit_.store(end_ + segment_.bytes - segment_.used_bytes);
  // Only now, so that cutting them cannot leave a log without a single valid frame.
  for (const Segment& segment : std::exchange(filled_, {})) segments_->Retire(segment);
  const std::scoped_lock lock(tip_mutex_);
  tip_ = {{segment_.number, segment_.used_bytes}, end_};
  return *first;
}

Result<Position> Writer::WriteFrames(Job job) {
  char* const buffer = reinterpret_cast<char*>(buffer_.data());
  std::uint64_t offset = segment_.used_bytes;
  do {
    const std::uint64_t room = std::min(kFrameBytesMax, segment_.bytes - offset);
    const std::uint64_t bytes = std::min(job.to - job.from, room - sizeof(FrameHeader));
    if (bytes > 0) job.source(job.from, bytes, buffer + sizeof(FrameHeader));
    const FrameHeader header{
        .flags = job.flags | (job.from + bytes == job.to ? FrameHeader::kLast : 0),
        .segment = segment_.number,
        .offset = static_cast<std::uint32_t>(offset),
        .segment_bytes = static_cast<std::uint32_t>(segment_.bytes),
        .start = job.from,
        .durable = job.durable,
        .payload_bytes = static_cast<std::uint32_t>(bytes),
        .run = run_};
    const std::string_view blocks = FinishFrame(buffer, header, log_.id);
    // A full segment always has a successor, so recovery can tell if the newest files are lost.
    if (offset + blocks.size() == segment_.bytes) BATON_TRY(segments_->AwaitSpare());
    BATON_TRY(file_->WriteAt(offset, blocks));
    offset += blocks.size();
    job.from += bytes;
    job.flags &= FrameHeader::kEntries;
  } while (job.from < job.to && offset < segment_.bytes);

  BATON_TRY(file_->Sync());
  segment_.used_bytes = offset;
  segment_.needed_until = job.needed_until;
  return job.from;
}

Writer::Tip Writer::tip() const {
  const std::scoped_lock lock(tip_mutex_);
  return tip_;
}

}  // namespace baton::wal
