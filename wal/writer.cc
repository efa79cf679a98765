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

  std::unique_ptr<Writer> writer(
      new Writer(log, state.end, state.end + (last ? kRestartGap : kBlockBytes),
                 std::make_unique<Segments>(log, std::move(options), state.earliest, next_number,
                                            used, std::move(spares), stats)));
  if (last) {
    BATON_TRY(writer->SwitchTo(*last));
    BATON_TRY(writer->file_->Sync());
  }
  writer->tip_ = {{writer->segment_.number, writer->segment_.used_bytes}, state.end};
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

Status Writer::WriteFlush(std::uint32_t flags, Position from, Position to, const Source& source,
                          const AwaitRoom& await_room) {
  flags |= FrameHeader::kFirst;
  do {
    if (std::exchange(leaving_, false) || segment_.used_bytes == segment_.bytes) {
      if (file_ != nullptr) filled_.push_back(segment_);
      const Result<Segment> spare = segments_->TakeSpare();
      BATON_TRY(spare);
      BATON_TRY(SwitchTo(*spare));
    }
    // Recovery syncs only the last used segment, so each must be durable before the next is.
    Result<Position> reached = WriteFrames(flags, from, to, source);
    while (!reached.ok() && out_of_room() && await_room(reached.status())) {
      reached = WriteFrames(flags, from, to, source);
    }
    BATON_TRY(reached);
    from = *reached;
    flags = 0;
  } while (from < to);

  end_ = to;
  segment_limit_.store(to + segment_.bytes - segment_.used_bytes);
  // Only now, so that cutting them cannot leave a log without a single valid frame.
  for (const Segment& segment : std::exchange(filled_, {})) segments_->Retire(segment);
  const std::scoped_lock lock(tip_mutex_);
  tip_ = {{segment_.number, segment_.used_bytes}, to};
  return {};
}

Result<Position> Writer::WriteFrames(std::uint32_t flags, Position from, Position to,
                                     const Source& source) {
  char* const buffer = reinterpret_cast<char*>(buffer_.data());
  std::uint64_t offset = segment_.used_bytes;
  do {
    const std::uint64_t room = std::min(kFrameBytesMax, segment_.bytes - offset);
    const std::uint64_t bytes = std::min(to - from, room - sizeof(FrameHeader));
    if (bytes > 0) source(from, bytes, buffer + sizeof(FrameHeader));
    const FrameHeader header{.flags = flags | (from + bytes == to ? FrameHeader::kLast : 0),
                             .segment = segment_.number,
                             .offset = static_cast<std::uint32_t>(offset),
                             .segment_bytes = static_cast<std::uint32_t>(segment_.bytes),
                             .start = from,
                             .durable = end_,
                             .payload_bytes = static_cast<std::uint32_t>(bytes),
                             .run = run_};
    const std::string_view blocks = FinishFrame(buffer, header, log_.id);
    // A full segment always has a successor, so recovery can tell if the newest files are lost.
    if (offset + blocks.size() == segment_.bytes) BATON_TRY(segments_->AwaitSpare());
    BATON_TRY(file_->WriteAt(offset, blocks));
    offset += blocks.size();
    from += bytes;
    flags = 0;
  } while (from < to && offset < segment_.bytes);

  BATON_TRY(file_->Sync());
  segment_.used_bytes = offset;
  segment_.needed_until = to;
  return from;
}

Writer::Tip Writer::tip() const {
  const std::scoped_lock lock(tip_mutex_);
  return tip_;
}

}  // namespace baton::wal
