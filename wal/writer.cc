#include "wal/writer.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/error.h"

namespace baton::wal {

Writer::Writer(Location log, Position end, std::unique_ptr<Segments> segments)
    : log_(std::move(log)),
      segments_(std::move(segments)),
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
      new Writer(log, state.end,
                 std::make_unique<Segments>(log, std::move(options), state.earliest, next_number,
                                            used, std::move(spares), stats)));
  if (last) {
    BATON_TRY(writer->SwitchTo(*last));
    BATON_TRY(writer->file_->Sync());
  }
  const Position start = state.end + (last ? kRestartGap : kBlockBytes);
  BATON_TRY(writer->WriteFlush(FrameHeader::kResume, start, start, {}));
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
  return {};
}

Status Writer::WriteFlush(std::uint32_t flags, Position from, Position to, const Source& source) {
  char* const buffer = reinterpret_cast<char*>(buffer_.data());
  std::vector<Segment> filled;
  flags |= FrameHeader::kFirst;
  do {
    if (segment_.used_bytes == segment_.bytes) {
      // Recovery syncs only the last used segment, so earlier ones must be durable before it is.
      if ((flags & FrameHeader::kFirst) == 0) BATON_TRY(file_->Sync());
      if (file_ != nullptr) filled.push_back(segment_);
      const Result<Segment> spare = segments_->TakeSpare();
      BATON_TRY(spare);
      BATON_TRY(SwitchTo(*spare));
    }

    const std::uint64_t room = std::min(kFrameBytesMax, segment_.bytes - segment_.used_bytes);
    const std::uint64_t bytes = std::min(to - from, room - sizeof(FrameHeader));
    if (bytes > 0) source(from, bytes, buffer + sizeof(FrameHeader));
    const FrameHeader header{.flags = flags | (from + bytes == to ? FrameHeader::kLast : 0),
                             .segment = segment_.number,
                             .offset = static_cast<std::uint32_t>(segment_.used_bytes),
                             .segment_bytes = static_cast<std::uint32_t>(segment_.bytes),
                             .start = from,
                             .durable = end_,
                             .payload_bytes = static_cast<std::uint32_t>(bytes)};
    const std::string_view blocks = FinishFrame(buffer, header, log_.id);
    // A full segment always has a successor, so recovery can tell if the newest files are lost.
    if (segment_.used_bytes + blocks.size() == segment_.bytes) BATON_TRY(segments_->AwaitSpare());
    BATON_TRY(file_->WriteAt(segment_.used_bytes, blocks));
    segment_.used_bytes += blocks.size();
    segment_.needed_until = to;
    from += bytes;
    flags = 0;
  } while (from < to);

  BATON_TRY(file_->Sync());
  end_ = to;
  segment_limit_.store(to + segment_.bytes - segment_.used_bytes);
  // Only now, so that cutting them cannot leave a log without a single valid frame.
  for (const Segment& segment : filled) segments_->Retire(segment);
  const std::scoped_lock lock(tip_mutex_);
  tip_ = {{segment_.number, segment_.used_bytes}, to};
  return {};
}

Writer::Tip Writer::tip() const {
  const std::scoped_lock lock(tip_mutex_);
  return tip_;
}

}  // namespace baton::wal
