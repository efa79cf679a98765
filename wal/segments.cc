#include "wal/segments.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/background_thread.h"
#include "base/error.h"

namespace baton::wal {
namespace {

constexpr auto kRetryPause = std::chrono::milliseconds(100);
constexpr std::uint64_t kSparesAhead = 2;
// Small, so that a flush never queues behind much of it in the device.
constexpr std::size_t kZeroChunkBytes = 256 * kKiB;

// Runs `work` with `lock` released.
template <typename Work>
Status Unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  lock.unlock();
  Status status = work();
  lock.lock();
  return status;
}

}  // namespace

Segments::Segments(Location log, Options options, Position earliest, std::uint64_t next_number,
                   std::deque<Segment> full, std::deque<Segment> spares, WaitStats& stats)
    : log_(std::move(log)),
      options_(std::move(options)),
      earliest_(earliest),
      attempt_waiters_(attempts_, stats),
      full_(std::move(full)),
      spares_(std::move(spares)),
      next_number_(next_number),
      history_bytes_(options_.history_bytes) {
  for (const Segment& segment : full_) full_bytes_ += segment.bytes;
  for (const Segment& segment : spares_) spare_bytes_ += segment.bytes;
  thread_ = std::thread(&Segments::Run, this);
}

Segments::~Segments() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

Status Segments::AwaitSpare(std::unique_lock<std::mutex>& lock) {
  changed_.wait(lock, [this] {
    return !spares_.empty() || (!failure_.ok() && failure_.code() != Code::kOverloaded);
  });
  return spares_.empty() ? failure_ : Status();
}

Status Segments::AwaitSpare() {
  std::unique_lock lock(mutex_);
  return AwaitSpare(lock);
}

void Segments::Shed(std::uint64_t keep_bytes) {
  const std::scoped_lock lock(mutex_);
  shed_to_bytes_ = keep_bytes + kSparesAhead * options_.segment_bytes;
  history_bytes_ = std::min(history_bytes_, full_bytes_.load()) / 2;
  changed_.notify_all();
}

Result<Segment> Segments::TakeSpare() {
  std::unique_lock lock(mutex_);
  BATON_TRY(AwaitSpare(lock));
  const Segment spare = spares_.front();
  spares_.pop_front();
  spare_bytes_ -= spare.bytes;
  changed_.notify_all();
  return spare;
}

void Segments::Retire(const Segment& segment) {
  const std::scoped_lock lock(mutex_);
  full_.push_back(segment);
  full_bytes_ += segment.bytes;
  CountUnapplied();
  changed_.notify_all();
}

void Segments::Cut(Position applied) {
  const std::scoped_lock lock(mutex_);
  applied_ = applied;
  history_bytes_ = options_.history_bytes;
  CountUnapplied();
  changed_.notify_all();
}

void Segments::Hold(Position position) {
  const std::scoped_lock lock(mutex_);
  held_ = position;
  changed_.notify_all();
}

std::optional<std::uint64_t> Segments::FirstNeededAfter(Position position) const {
  const std::scoped_lock lock(mutex_);
  const auto first = std::ranges::find_if(
      full_, [position](const Segment& segment) { return segment.needed_until > position; });
  if (first == full_.end()) return std::nullopt;
  return first->number;
}

void Segments::CountUnapplied() {
  std::uint64_t bytes = 0;
  for (const Segment& segment : full_) bytes += segment.needed_until > applied_ ? segment.bytes : 0;
  unapplied_bytes_ = bytes;
}

WaitList::Waiter Segments::Demand(std::uint64_t bytes, Executor& home) {
  const std::scoped_lock lock(mutex_);
  demanded_bytes_ = std::max({demanded_bytes_, bytes, std::uint64_t{1}});
  changed_.notify_all();
  return attempt_waiters_.Until(attempts_.load() + 1, home, WaitKind::kRingSpace);
}

Status Segments::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

bool Segments::HasUnneededSegment() const {
  return !full_.empty() && applied_ > 0 &&
         full_.front().needed_until <= std::min(applied_, held_.value_or(applied_));
}

bool Segments::HasCutSegment() const {
  return HasUnneededSegment() && full_bytes_ - full_.front().bytes >= history_bytes_;
}

bool Segments::WantsSpare() const {
  return spare_bytes_ < std::max(demanded_bytes_, kSparesAhead * options_.segment_bytes);
}

bool Segments::HasSpareToShed() const {
  return shed_to_bytes_ && spares_.size() > 1 &&
         spare_bytes_ - spares_.back().bytes >= std::max(*shed_to_bytes_, demanded_bytes_);
}

void Segments::Run() {
  NameThisThread("baton-segments");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (!HasSpareToShed()) shed_to_bytes_.reset();
    if (broken_) {
      // The failure stands. Those who demand room are still answered below.
    } else if (directory_dirty_) {
      failure_ = Publish(lock);
    } else if (shed_to_bytes_) {
      failure_ = RemoveLastSpare(lock);
    } else if (HasCutSegment()) {
      failure_ = Recycle(lock);
    } else if (WantsSpare()) {
      Status made = Allocate(lock);
      // Writers come before history.
      if (!made.ok() && !directory_dirty_ && HasUnneededSegment()) made = Recycle(lock);
      failure_ = made;
    } else if (demanded_bytes_ == 0) {
      failure_ = {};
      changed_.wait(lock);
      continue;
    }

    if (!failure_.ok() || spare_bytes_ >= demanded_bytes_) {
      demanded_bytes_ = 0;
      ++attempts_;
      attempt_waiters_.Wake();
    }
    changed_.notify_all();
    if (!failure_.ok()) changed_.wait_for(lock, kRetryPause, [this] { return stopping_; });
  }
}

Status Segments::RemoveLastSpare(std::unique_lock<std::mutex>& lock) {
  // Out of the flusher's reach first. If the file stays, a later spare is renamed over it.
  const Segment spare = spares_.back();
  spares_.pop_back();
  spare_bytes_ -= spare.bytes;
  next_number_ = spare.number;
  Status removed = Unlocked(lock, [&] { return log_.files->Remove(log_.PathOf(spare.number)); });
  if (!removed.ok()) shed_to_bytes_.reset();
  return removed.ok() ? Publish(lock) : removed;
}

Status Segments::Recycle(std::unique_lock<std::mutex>& lock) {
  const Segment old = full_.front();
  const Path path = log_.PathOf(old.number);
  const bool keep = old.bytes == options_.segment_bytes &&
                    (WantsSpare() || spare_bytes_ < options_.spare_bytes_max);
  earliest_ = std::max(earliest_.load(), old.needed_until);
  BATON_TRY(Unlocked(lock, [&] {
    return keep ? log_.files->Rename(path, log_.PathOf(next_number_)) : log_.files->Remove(path);
  }));
  full_.pop_front();
  full_bytes_ -= old.bytes;
  ++cut_count_;
  if (keep) unpublished_ = Segment{.number = next_number_++, .bytes = old.bytes};
  return Publish(lock);
}

Status Segments::Allocate(std::unique_lock<std::mutex>& lock) {
  BATON_TRY(Unlocked(lock, [this] {
    const Path scratch = log_.directory / "allocating";
    Status status = WriteZeros(scratch);
    if (status.ok()) status = log_.files->Rename(scratch, log_.PathOf(next_number_));
    // On a full disk, the tier needs that room to catch up. The first failure is the one to report.
    if (!status.ok()) (void)log_.files->Remove(scratch);
    return status;
  }));
  unpublished_ = Segment{.number = next_number_++, .bytes = options_.segment_bytes};
  return Publish(lock);
}

Status Segments::WriteZeros(const Path& path) const {
  const auto file = log_.files->Create(path, FileSystem::Access::kBlocks);
  BATON_TRY(file);
  const std::vector<Block> zeros(kZeroChunkBytes / kBlockBytes);
  for (std::uint64_t offset = 0; offset < options_.segment_bytes; offset += kZeroChunkBytes) {
    const std::size_t bytes = std::min(kZeroChunkBytes, options_.segment_bytes - offset);
    BATON_TRY((*file)->WriteAt(offset, {reinterpret_cast<const char*>(zeros.data()), bytes}));
  }
  return (*file)->Sync();
}

Status Segments::Publish(std::unique_lock<std::mutex>& lock) {
  directory_dirty_ = true;
  const Status synced = Unlocked(lock, [this] {
    Status status = log_.files->SyncDirectory(log_.directory);
    if (status.code() == Code::kIoError && options_.on_failure) options_.on_failure(status);
    return status;
  });
  // A second sync could report success for a change that the first has dropped.
  broken_ = synced.code() == Code::kIoError;
  BATON_TRY(synced);
  directory_dirty_ = false;
  if (unpublished_) {
    spares_.push_back(*unpublished_);
    spare_bytes_ += unpublished_->bytes;
    unpublished_.reset();
  }
  return {};
}

}  // namespace baton::wal
