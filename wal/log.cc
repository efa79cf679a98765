#include "wal/log.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/background_thread.h"
#include "base/error.h"
#include "base/not_leader.h"
#include "base/run_loop.h"
#include "wal/replicated_log.h"

namespace baton::wal {
namespace {

// Between the flushes that nobody waits for.
constexpr std::chrono::milliseconds kAsyncPause{5};

constexpr std::chrono::microseconds kSoon{1000};

constexpr std::chrono::milliseconds kRoomPause{100};

std::uint64_t RandomHistory() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>(1)(entropy);
}

Status NoRoom(const Status& cause) {
  return Error(Code::kUnavailable, "no room in the log: {}", cause.message());
}

Result<std::unique_ptr<Writer>> OpenWriter(const Location& location, const LogState& state,
                                           const LogOptions& options, WaitStats& stats) {
  BATON_TRY(options.Check());
  return Writer::Open(location, state,
                      {options.segment_bytes, options.spare_bytes_max, options.on_failure}, stats);
}

}  // namespace

Log::FlushBatchScope::~FlushBatchScope() {
  current = outer_;
  if (requested_) log_.RequestFlush();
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
                                       LogOptions options, DurableHorizon& durable,
                                       WaitStats& stats) {
  auto writer = OpenWriter(location, state, options, stats);
  BATON_TRY(writer);
  // On a full disk the flusher goes on trying, and meanwhile the data can be read.
  Status resumed = options.before_writing ? options.before_writing() : Status();
  if (resumed.ok()) {
    resumed = (*writer)->Resume([](const Status&) { return false; });
    if (!(*writer)->out_of_room() || state.segments.empty()) BATON_TRY(resumed);
  }
  return std::unique_ptr<Log>(
      new Log(*std::move(writer), state, resumed, location.id, std::move(options), durable, stats));
}

Result<std::unique_ptr<Log>> Log::OpenReplicated(const Location& location, const LogState& state,
                                                 EntrySummary checkpoint, std::uint64_t cluster,
                                                 LogOptions options, DurableHorizon& durable,
                                                 WaitStats& stats) {
  auto writer = OpenWriter(location, state, options, stats);
  BATON_TRY(writer);
  std::unique_ptr<Log> log(
      new Log(*std::move(writer), state, {}, cluster, std::move(options), durable, stats));
  const LogIndex last = state.entries->index.last().index;
  log->replicated_ =
      std::make_unique<ReplicatedLog>(*log, state.entries->index, std::move(checkpoint));
  log->replicated_->Close();
  // Recovery takes a log without a frame for one that has been lost.
  if (state.segments.empty()) BATON_TRY(log->replicated_->Write(last, {}, last));
  return log;
}

std::unique_ptr<Log> Log::OpenInMemory(Position start, LogOptions options, DurableHorizon& durable,
                                       WaitStats& stats) {
  return std::unique_ptr<Log>(
      new Log(nullptr, {.end = start}, {}, 0, std::move(options), durable, stats));
}

Log::Log(std::unique_ptr<Writer> writer, const LogState& state, const Status& resumed,
         std::uint64_t data_id, LogOptions options, DurableHorizon& durable, WaitStats& stats)
    : options_(std::move(options)),
      durable_(durable),
      stats_(stats),
      writer_(std::move(writer)),
      recovered_(state.end),
      data_id_(data_id),
      history_(!writer_ ? RandomHistory() : data_id ^ (state.entries ? 0 : writer_->run())),
      earlier_runs_(state.runs),
      state_(resumed.ok() ? State::kWriting : State::kOutOfRoom),
      refusal_(resumed.ok() ? resumed : NoRoom(resumed)),
      inserter_(writer_ && !state.entries ? writer_->start() : state.end, options_.slots,
                options_.ring_bytes, stats),
      credited_end_(inserter_.tail()),
      flush_target_(inserter_.tail()),
      synced_(inserter_.tail()) {
  durable_.AdvanceTo(synced());
  if (!state.entries) flusher_ = std::thread(&Log::RunFlusher, this);
}

Log::~Log() {
  StopWaitingForRoom();
  stopping_.store(true);
  work_.Notify();
  if (flusher_.joinable()) flusher_.join();
}

void Log::Enter(State state, Status refusal) {
  const std::scoped_lock lock(refusal_mutex_);
  if (state_.load() >= State::kLost) return;
  refusal_ = std::move(refusal);
  state_.store(state);
}

Status Log::refusal() const {
  const std::scoped_lock lock(refusal_mutex_);
  return refusal_;
}

bool Log::Admits(Priority priority) const {
  const State state = state_.load();
  return state == State::kWriting || (state == State::kLost && priority != Priority::kOrdinary);
}

void Log::Lose(const Status& cause) {
  Enter(State::kLost, Error(Code::kUnavailable,
                            "writes are refused, since {}; memory has the only whole copy of the "
                            "data, so take a backup before the server stops",
                            cause.message()));
}

void Log::CheckFiles() {
  if (const Status present = writer_->segments().CheckPresent(); !present.ok()) Lose(present);
}

Status Log::CheckHistory(std::uint64_t history, Position position) const {
  if (history == history_) return {};
  if (const std::uint64_t run = writer_ ? history ^ data_id_ : 0; run != 0 && run <= UINT32_MAX) {
    const std::scoped_lock lock(runs_mutex_);
    const auto earlier = earlier_runs_.find(static_cast<RunId>(run));
    if (earlier != earlier_runs_.end() && position <= earlier->second) return {};
  }
  return Error(Code::kHistoryGone,
               "version {} is of another history than this server's: its data has been wiped, "
               "restored or replaced since, or a crash has erased that version",
               position);
}

void Log::NoteEndOfRun(RunId run, Position end) {
  const std::scoped_lock lock(runs_mutex_);
  earlier_runs_[run] = end;
}

Position Log::BeforeGap(Position position) const {
  const std::scoped_lock lock(runs_mutex_);
  for (const auto& [run, end] : earlier_runs_) {
    if (end < position && position - end < kRestartGap) return end;
  }
  return position;
}

std::map<RunId, Position> Log::RunsBetween(Position floor, Position applied) const {
  const std::scoped_lock lock(runs_mutex_);
  std::map<RunId, Position> runs = earlier_runs_;
  std::erase_if(runs, [floor](const auto& run) { return run.second + kRestartGap <= floor; });
  // If this run gets any further, the files will say so.
  if (!replicated_ && applied >= writer_->start()) runs[writer_->run()] = applied;
  return runs;
}

std::uint64_t Log::SpareBytesNeeded(Position end, Priority priority) const {
  end &= ~kClosed;
  // The reserve pays for padding and seals, which are known only once written. Each higher priority
  // may use a quarter of it.
  const std::uint64_t reserve = options_.segment_bytes / 4 * (4 - static_cast<int>(priority));
  const std::uint64_t headers = (end - std::min(end, synced())) / (kSegmentBytesMin / kBlockBytes);
  const Position wanted = end + headers + reserve;
  return wanted - std::min(wanted, writer_->segment_limit());
}

bool Log::TryGrantCredit(std::size_t payload_bytes, Priority priority) {
  for (Position start = credited_end_.load();;) {
    const Position end = start + sizeof(RecordHeader) + payload_bytes;
    if (!Admits(priority) || start > synced() + options_.ring_bytes) return false;
    if (writer_ && !lost()) {
      // In this order: a segment leaves the spares before it raises the limit.
      const std::uint64_t needed = SpareBytesNeeded(end, priority);
      if (needed > writer_->segments().spare_bytes()) return false;
    }
    if (credited_end_.compare_exchange_weak(start, end)) return true;
  }
}

bool Log::TryTakeCredit(std::size_t payload_bytes, Priority priority) {
  stats_.CountCall(WaitKind::kRingSpace);
  return TryGrantCredit(payload_bytes, priority);
}

Task<Status> Log::TakeCredit(std::size_t payload_bytes, Priority priority, Executor& executor) {
  while (!TryGrantCredit(payload_bytes, priority)) {
    const Position start = credited_end_.load();
    if ((start & kClosed) != 0) co_return NotLeader();
    if (!Admits(priority)) BATON_CO_TRY(refusal());
    if (start > synced() + options_.ring_bytes) {
      co_await synced_waiters_.Until(start - options_.ring_bytes, executor, WaitKind::kRingSpace);
      continue;
    }
    if (!writer_ || lost()) continue;
    Segments& segments = writer_->segments();
    const std::uint64_t needed =
        SpareBytesNeeded(start + sizeof(RecordHeader) + payload_bytes, priority);
    if (needed <= segments.spare_bytes()) continue;
    if (const Status failure = segments.failure(); !failure.ok()) co_return NoRoom(failure);
    co_await segments.Demand(needed, executor);
  }
  co_return Status();
}

Task<Status> Log::AwaitSynced(Position target, Executor& executor) {
  stats_.CountCall(WaitKind::kSync);
  const bool reached = co_await synced_waiters_.Until(target, executor, WaitKind::kSync);
  co_return reached ? Status() : durable_.failure();
}

Status Log::BlockUntilSynced(Position target) {
  RunLoop loop;
  return loop.Wait(AwaitSynced(target, loop));
}

void Log::ShedSpares() {
  writer_->segments().Shed(SpareBytesNeeded(credited_end_.load(), Priority::kOrdinary));
}

Result<std::uint64_t> Log::LeaveSegments(const std::stop_token& stop) {
  const std::uint64_t last = writer_->segments().NeverReuseAny();
  // Numbers must stay consecutive, so it passes through each spare, and leaves a seal there.
  BATON_TRY(AwaitFiles(stop, [this, last] {
    if (writer_->tip().place.segment > last) return true;
    leave_segment_.store(true);
    work_.Notify();
    return false;
  }));
  if (!replicated_) return last;
  const Position needed = replicated_->NeededUntil();
  BATON_TRY(AwaitFiles(stop, [&] {
    return synced() >= std::min(needed, replicated_->NeededUntil());  // It may be truncated.
  }));
  return last;
}

Status Log::AwaitSegmentsGone(std::uint64_t last, const std::stop_token& stop) const {
  return AwaitFiles(stop, [this, last] { return !writer_->segments().HasFullThrough(last); });
}

Status Log::AwaitFiles(const std::stop_token& stop, const std::function<bool()>& done) const {
  constexpr std::chrono::minutes kPatience{2};
  for (const auto start = std::chrono::steady_clock::now(); !done();) {
    if (stop.stop_requested()) return Error(Code::kUnavailable, "the server is shutting down");
    BATON_TRY(refusal());
    if (const Status failure = writer_->segments().failure(); !failure.ok()) return NoRoom(failure);
    if (std::chrono::steady_clock::now() - start > kPatience) {
      return Error(Code::kUnavailable, "the log's files have not been replaced after {}",
                   FormatDuration(kPatience));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return {};
}

// Credit has been given for the room in this segment, so the spares must make up for that.
bool Log::TakeRequestToLeave() {
  return leave_segment_.load() && leave_segment_.exchange(false) &&
         writer_->segments().spare_bytes() >=
             SpareBytesNeeded(credited_end_.load(), Priority::kOrdinary) + options_.segment_bytes;
}

void Log::SetListener(Listener* listener) {
  const std::scoped_lock lock(listener_mutex_);
  listener_ = listener;
}

Status Log::CheckRetained(Position position) const {
  const Position oldest = earliest();
  if (position >= oldest) return {};
  return Error(Code::kHistoryGone,
               "the changes after version {} are no longer kept; history starts at {}", position,
               oldest);
}

void Log::RequestFlush() {
  if (options_.durability != Durability::kSync) {
    // Whoever moves V calls this afterwards, so D keeps up with it.
    durable_.AdvanceTo(inserter_.Visible());
  }
  if (FlushBatchScope::current != nullptr && &FlushBatchScope::current->log_ == this) {
    FlushBatchScope::current->requested_ = true;
  } else {
    RaiseTo(flush_target_, inserter_.Visible());
    work_.Notify();
  }
}

void Log::RequestFlushSoon() {
  if (options_.durability != Durability::kSync) return RequestFlush();
  if (!flush_soon_.load() && !flush_soon_.exchange(true)) work_.Notify();
}

Log::Stats Log::stats() const {
  if (!writer_) return {};
  const Segments& segments = writer_->segments();
  return {syncs_.load(),
          segments.full_bytes(),
          segments.unapplied_bytes(),
          segments.cut_count(),
          !lost() && (!segments.failure().ok() || state_.load() == State::kOutOfRoom),
          segments.awaits_cut()};
}

void Log::RunFlusher() {
  NameThisThread("baton-flusher");
  if (const Status status = FlushUntilStopped(); !status.ok()) {
    // Never retried: the kernel may have dropped the pages, and a second sync would report success.
    const bool was_out_of_room = state_.load() == State::kOutOfRoom && !waits_for_room_;
    Enter(State::kFailed, Error(Code::kUnavailable, "the log has failed"));
    // Room is waited for until the log closes, and nobody has been told that the rest is synced.
    if (options_.on_failure && !was_out_of_room) options_.on_failure(status);
    durable_.Close(DurableHorizon::Cause::kLogFailed);
    synced_waiters_.Close();
  }
}

bool Log::AwaitRoom(const Status& cause) {
  Enter(State::kOutOfRoom, NoRoom(cause));
  ShedSpares();
  if (!waits_for_room_ || lost()) return false;
  std::this_thread::sleep_for(kRoomPause);
  return true;
}

Status Log::WriteToFiles(const std::function<Status(const Writer::AwaitRoom&)>& write) {
  if (!writer_ || lost()) return {};
  const Status written = write(std::bind_front(&Log::AwaitRoom, this));
  if (!written.ok()) {
    CheckFiles();
  } else if (state_.load() == State::kOutOfRoom) {
    Enter(State::kWriting, {});
  }
  return lost() ? Status() : written;
}

void Log::AwaitWork(std::optional<std::chrono::milliseconds> timeout,
                    const std::function<bool()>& is_urgent) {
  const auto has_work = [&] { return is_urgent() || flush_soon_.load(); };
  do {
    timeout ? work_.AwaitFor(*timeout, has_work) : work_.Await(has_work);
    if (!flush_soon_.load()) return;
    work_.AwaitFor(kSoon, is_urgent);
    // In this order: whoever found the flag set had freed its slot by then.
    flush_soon_.store(false);
    RaiseTo(flush_target_, inserter_.Visible());
  } while (!is_urgent());  // An earlier flush may have covered it.
}

Status Log::FlushUntilStopped() {
  if (writer_ && writer_->end() != writer_->start()) {
    while (options_.before_writing && !lost()) {
      Status prepared = options_.before_writing();
      if (prepared.ok()) break;
      if (!AwaitRoom(prepared) && !lost()) return prepared;
    }
    BATON_TRY(WriteToFiles([this](const auto& await_room) { return writer_->Resume(await_room); }));
  }
  const Writer::Source source = std::bind_front(&Inserter::CopyOut, &inserter_);

  const std::function<bool()> is_urgent = [this] {
    return flush_target_.load() > synced() || stopping_.load() || leave_segment_.load();
  };

  for (bool sealed = true;;) {
    AwaitWork(sealed ? std::nullopt : std::optional(options_.seal_after), is_urgent);
    const bool stopping = stopping_.load();
    const Position from = synced();
    const Position to =
        stopping ? RaiseTo(flush_target_, inserter_.Visible()) : flush_target_.load();
    if (TakeRequestToLeave()) {
      writer_->LeaveSegment();
    } else if (to == from && sealed) {
      if (stopping) return {};
      continue;
    }

    BATON_TRY(WriteToFiles(
        [&](const auto& await_room) { return writer_->Flush(to, source, await_room); }));
    sealed = to == from;
    syncs_.fetch_add(1, std::memory_order_relaxed);
    if (!sealed) Publish(from, to, source);
    inserter_.Discard(to);
    if (!stopping) Throttle(to - from);
  }
}

// Only after the sync, or a client could be shown what a crash then erases.
void Log::Publish(Position from, Position to, const Writer::Source& source) {
  // The synced horizon first, so that whoever is told of D finds the records in the files.
  synced_.store(to);
  durable_.AdvanceTo(to);
  {
    const std::scoped_lock lock(listener_mutex_);
    if (listener_ != nullptr) listener_->OnSynced(from, to, source);
  }
  synced_waiters_.Wake();
}

void Log::Throttle(std::uint64_t flushed_bytes) const {
  if (options_.durability != Durability::kSync && flushed_bytes < options_.ring_bytes / 8) {
    std::this_thread::sleep_for(kAsyncPause);
  }

  const std::uint64_t uncut = writer_ && !lost() ? writer_->segments().unapplied_bytes() : 0;
  if (uncut <= options_.slowdown_bytes) return;
  // At twice the threshold the log grows by 10 MB a second, at three times by 2.5, and so on.
  const double excess =
      static_cast<double>(uncut) / static_cast<double>(options_.slowdown_bytes) - 1;
  const double seconds =
      std::min(1.0, static_cast<double>(PaddedFrameBytes(flushed_bytes)) * excess * excess / 1e7);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

}  // namespace baton::wal
