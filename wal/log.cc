#include "wal/log.h"

#include <algorithm>
#include <utility>

#include "base/background_thread.h"
#include "base/error.h"

namespace baton::wal {

Log::Plug::~Plug() {
  current = outer_;
  if (kicked_) log_.Kick();
}

Status LogOptions::Check() const {
  // Credit is given while the backlog is within the ring, and for one record at a time.
  BATON_CHECK(ring_bytes + kRecordBytesMax < kRestartGap);
  if (segment_bytes >= kSegmentBytesMin && segment_bytes <= kSegmentBytesMax &&
      segment_bytes % kBlockBytes == 0) {
    return {};
  }
  return Error(Code::kInvalidArgument,
               "a log segment of {} is not a multiple of {} between {} and {}",
               FormatSize(segment_bytes), FormatSize(kBlockBytes), FormatSize(kSegmentBytesMin),
               FormatSize(kSegmentBytesMax));
}

Result<std::unique_ptr<Log>> Log::Open(const Location& location, const LogState& state,
                                       LogOptions options, WaitStats& stats) {
  BATON_TRY(options.Check());
  auto writer = Writer::Open(
      location, state, {options.segment_bytes, options.spare_bytes_max, options.on_failure}, stats);
  BATON_TRY(writer);
  return std::unique_ptr<Log>(new Log(*std::move(writer), std::move(options), stats));
}

Log::Log(std::unique_ptr<Writer> writer, LogOptions options, WaitStats& stats)
    : options_(std::move(options)),
      stats_(stats),
      writer_(std::move(writer)),
      inserter_(writer_->end(), options_.slots, options_.ring_bytes, stats),
      promised_(writer_->end()),
      durable_(writer_->end()),
      flusher_(&Log::RunFlusher, this) {}

Log::~Log() {
  stopping_.store(true);
  work_.Notify();
  flusher_.join();
}

std::uint64_t Log::SpareBytesNeeded(Position end, Priority priority) const {
  // The reserve pays for padding and seals, which are known only once written. Half of it is open
  // to essential records.
  const std::uint64_t reserve = options_.segment_bytes / (priority == Priority::kOrdinary ? 1 : 2);
  const std::uint64_t headers = (end - std::min(end, durable())) / (kSegmentBytesMin / kBlockBytes);
  const Position wanted = end + headers + reserve;
  return wanted - std::min(wanted, writer_->segment_limit());
}

bool Log::TryPromise(std::size_t payload_bytes, Priority priority) {
  for (Position start = promised_.load();;) {
    const Position end = start + sizeof(RecordHeader) + payload_bytes;
    if (failed_.load() || start > durable() + options_.ring_bytes) return false;
    // In this order: a segment leaves the spares before it raises the limit.
    const std::uint64_t needed = SpareBytesNeeded(end, priority);
    if (needed > writer_->segments().spare_bytes()) return false;
    if (promised_.compare_exchange_weak(start, end)) return true;
  }
}

bool Log::TryTakeCredit(std::size_t payload_bytes, Priority priority) {
  stats_.CountCall(WaitKind::kRingSpace);
  return TryPromise(payload_bytes, priority);
}

Task<Status> Log::TakeCredit(std::size_t payload_bytes, Priority priority, Executor& home) {
  Segments& segments = writer_->segments();
  while (!TryPromise(payload_bytes, priority)) {
    if (failed_.load()) co_return Error(Code::kUnavailable, "the log has failed");
    const Position start = promised_.load();
    if (start > durable() + options_.ring_bytes) {
      co_await durable_waiters_.Until(start - options_.ring_bytes, home, WaitKind::kRingSpace);
      continue;
    }
    const std::uint64_t needed =
        SpareBytesNeeded(start + sizeof(RecordHeader) + payload_bytes, priority);
    if (needed <= segments.spare_bytes()) continue;
    if (const Status failure = segments.failure(); !failure.ok()) {
      co_return Error(Code::kUnavailable, "no room in the log: {}", failure.message());
    }
    co_await segments.Demand(needed, home);
  }
  co_return Status();
}

void Log::ShedSpares() {
  writer_->segments().Shed(SpareBytesNeeded(promised_.load(), Priority::kOrdinary));
}

void Log::Kick() {
  if (Plug::current != nullptr && &Plug::current->log_ == this) {
    Plug::current->kicked_ = true;
  } else {
    work_.Notify();
  }
}

Log::Stats Log::stats() const {
  const Segments& segments = writer_->segments();
  return {syncs_.load(), segments.full_bytes(), segments.cut_count(), !segments.failure().ok()};
}

void Log::RunFlusher() {
  NameThisThread("baton-flusher");
  if (const Status status = FlushUntilStopped(); !status.ok()) {
    // Never retried: the kernel may have dropped the pages, and a second sync would report success.
    failed_.store(true);
    if (options_.on_failure) options_.on_failure(status);
    durable_waiters_.Close();
  }
}

Status Log::FlushUntilStopped() {
  const Writer::Source source = std::bind_front(&Inserter::CopyOut, &inserter_);
  const auto has_work = [this] { return inserter_.Visible() > durable() || stopping_.load(); };

  for (bool sealed = true;;) {
    if (sealed) {
      work_.Await(has_work);
    } else {
      work_.AwaitFor(options_.seal_after, has_work);
    }
    const bool stopping = stopping_.load();
    const Position from = durable();
    const Position to = inserter_.Visible();
    if (to == from && sealed) {
      if (stopping) return {};
      continue;
    }

    BATON_TRY(writer_->Flush(to, source));
    sealed = to == from;
    inserter_.Discard(to);
    syncs_.fetch_add(1, std::memory_order_relaxed);
    // Only after the sync, or a client could be shown what a crash then erases.
    durable_.store(to);
    durable_waiters_.Wake();
    if (!stopping) SlowDownIfTierLags(PaddedFrameBytes(to - from));
  }
}

void Log::SlowDownIfTierLags(std::uint64_t flushed_bytes) {
  const std::uint64_t uncut = writer_->segments().full_bytes();
  if (uncut <= options_.slowdown_bytes) return;
  // At twice the threshold the log grows by 10 MB a second, at three times by 2.5, and so on.
  const double excess =
      static_cast<double>(uncut) / static_cast<double>(options_.slowdown_bytes) - 1;
  const double seconds = std::min(1.0, static_cast<double>(flushed_bytes) * excess * excess / 1e7);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

}  // namespace baton::wal
