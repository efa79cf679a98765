#include "wal/segments.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/background_thread.h"
#include "base/error.h"
#include "base/quote.h"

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
      next_number_(next_number) {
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
  checkpoints_fail_ = true;
  changed_.notify_all();
}

void Segments::SetReserve(std::optional<Reserve> reserve) {
  const std::scoped_lock lock(mutex_);
  reserve_ = reserve;
}

void Segments::AwaitReserve() {
  std::unique_lock lock(mutex_);
  // An earlier failure, as for lack of room, says nothing of the segments that have been cut since.
  const auto is_at_work = [this, before = attempts_.load()] {
    return HasCutSegment() && (failure_.ok() || attempts_.load() == before);
  };
  // Asking the disk releases the lock.
  while (is_at_work() && WouldUseReserve(0, lock) && is_at_work()) changed_.wait(lock);
}

void Segments::NeverReuseThrough(std::uint64_t number) {
  const std::scoped_lock lock(mutex_);
  unsound_through_ = std::max(unsound_through_, number);
}

std::uint64_t Segments::NeverReuseAny() {
  const std::scoped_lock lock(mutex_);
  unsound_through_ = std::max(unsound_through_, next_number_);
  return unsound_through_;
}

bool Segments::HasFullThrough(std::uint64_t number) const {
  const std::scoped_lock lock(mutex_);
  return directory_dirty_ || (!full_.empty() && full_.front().number <= number);
}

void Segments::NoteOpened(const Segment& segment) {
  const auto facts = log_.files->Inspect(log_.PathOf(segment.number));
  const std::scoped_lock lock(mutex_);
  current_ = segment;
  current_identity_ = facts.ok() && *facts ? (*facts)->identity : 0;
}

Status Segments::CheckPresent() {
  std::unique_lock lock(mutex_);
  std::vector<Segment> segments(full_.begin(), full_.end());
  const std::size_t full_count = segments.size();
  if (current_.number != 0) segments.push_back(current_);
  segments.insert(segments.end(), spares_.begin(), spares_.end());
  const std::uint64_t open_identity = current_identity_;
  const std::uint64_t spares_removed = spares_removed_;
  lock.unlock();

  for (std::size_t i = 0; i < segments.size(); ++i) {
    const Path path = log_.PathOf(segments[i].number);
    const auto facts = log_.files->Inspect(path);
    if (!facts.ok()) continue;  // That proves nothing.
    const bool is_open = i == full_count && open_identity != 0;
    if (*facts && (*facts)->bytes == segments[i].bytes &&
        (!is_open || (*facts)->identity == open_identity)) {
      continue;
    }
    const std::scoped_lock again(mutex_);
    if (segments[i].number <= gone_through_ || spares_removed != spares_removed_) continue;
    if (!spares_.empty() && segments[i].number >= spares_.front().number) {
      spoiled_spare_ = std::min(spoiled_spare_.value_or(UINT64_MAX), segments[i].number);
      changed_.notify_all();
      continue;
    }
    if (i >= full_count || segments[i].needed_until > applied_) {
      return Error(Code::kCorruption, "{} has been {}", Quote(path.native()),
                   *facts ? "replaced" : "removed");
    }
    spoiled_through_ = segments[i].number;
    changed_.notify_all();
  }
  return {};
}

Result<Segment> Segments::TakeSpare() {
  std::unique_lock lock(mutex_);
  BATON_TRY(AwaitSpare(lock));
  const Segment spare = spares_.front();
  spares_.pop_front();
  current_ = spare;
  current_identity_ = 0;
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
  checkpoints_fail_ = false;
  awaits_cut_ = false;
  CountUnapplied();
  changed_.notify_all();
}

void Segments::Hold(Holder holder, Position position) {
  const std::scoped_lock lock(mutex_);
  held_.at(static_cast<std::size_t>(holder)) = position;
  if (HasCutSegment()) changed_.notify_all();
}

void Segments::NeedNoneBeyond(Position position) {
  const std::scoped_lock lock(mutex_);
  for (Segment& segment : full_) segment.needed_until = std::min(segment.needed_until, position);
  CountUnapplied();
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

WaitList::Waiter Segments::Demand(std::uint64_t bytes, Executor& executor) {
  const std::scoped_lock lock(mutex_);
  demanded_bytes_ = std::max({demanded_bytes_, bytes, std::uint64_t{1}});
  changed_.notify_all();
  return attempt_waiters_.Until(attempts_.load() + 1, executor, WaitKind::kRingSpace);
}

void Segments::Demand(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  demanded_bytes_ = std::max(demanded_bytes_, bytes);
  changed_.notify_all();
}

void Segments::AwaitRest(bool retries) {
  std::unique_lock lock(mutex_);
  const bool has_work =
      failure_.ok() ? HasCutSegment() || WantsSpare() || HasSpareToShed() : retries;
  if (resting_ && !has_work) return;
  resting_ = false;
  changed_.notify_all();
  changed_.wait(lock, [this] { return resting_; });
}

Status Segments::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

bool Segments::HasCutSegment() const {
  if (full_.empty()) return false;
  return full_.front().number <= spoiled_through_ ||
         (applied_ > 0 &&
          full_.front().needed_until <= std::min(applied_, std::ranges::min(held_)));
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
    resting_ = false;
    if (!HasSpareToShed()) shed_to_bytes_.reset();
    // Those behind it go too, last first, so that the numbers are consecutive again.
    if (spares_.empty() || spares_.back().number < spoiled_spare_) spoiled_spare_.reset();
    if (broken_) {
      // The failure stands. Those who demand room are still answered below.
    } else if (directory_dirty_) {
      failure_ = Publish(lock);
    } else if (shed_to_bytes_ || spoiled_spare_) {
      failure_ = RemoveLastSpare(lock);
    } else if (HasCutSegment()) {
      failure_ = Recycle(lock);
    } else if (WantsSpare()) {
      failure_ = MakeSpare(lock);
    } else if (demanded_bytes_ == 0) {
      failure_ = {};
      resting_ = true;
      changed_.notify_all();
      changed_.wait(lock);
      continue;
    }

    if (!failure_.ok() || spare_bytes_ >= demanded_bytes_) {
      demanded_bytes_ = 0;
      ++attempts_;
      attempt_waiters_.Wake();
    }
    changed_.notify_all();
    resting_ = !failure_.ok();
    changed_.wait_for(lock, kRetryPause, [this] { return stopping_ || !resting_; });
  }
}

Status Segments::RemoveLastSpare(std::unique_lock<std::mutex>& lock) {
  // Out of the flusher's reach first. If the file stays, a later spare is renamed over it.
  const Segment spare = spares_.back();
  spares_.pop_back();
  spare_bytes_ -= spare.bytes;
  next_number_ = spare.number;
  ++spares_removed_;
  Status removed = Unlocked(lock, [&] { return log_.files->Remove(log_.PathOf(spare.number)); });
  if (!removed.ok()) shed_to_bytes_.reset();
  return removed.ok() ? Publish(lock) : removed;
}

bool Segments::WouldUseReserve(std::uint64_t more_bytes, std::unique_lock<std::mutex>& lock) {
  if (!reserve_) return false;
  lock.unlock();
  const Result<std::uint64_t> free = log_.files->FreeBytes(log_.directory);
  lock.lock();
  if (!reserve_ || !free.ok()) return false;
  // All the segments may fill before the next is made.
  const std::uint64_t log_bytes = full_bytes_ + spare_bytes_ + options_.segment_bytes + more_bytes;
  return *free < more_bytes + reserve_->bytes + std::min(log_bytes, reserve_->log_bytes_max);
}

// The checkpoint that frees the log comes before writers.
Status Segments::MakeSpare(std::unique_lock<std::mutex>& lock) {
  if (WouldUseReserve(options_.segment_bytes, lock)) {
    if (HasCutSegment()) return Recycle(lock);
    // With no spare at all, the flusher may be waiting for one.
    if (unapplied_bytes_ > 0 && !spares_.empty()) {
      if (checkpoints_fail_) {
        return Error(Code::kIoError,
                     "no space is left on the disk of {} but what a checkpoint needs",
                     Quote(log_.directory.native()));
      }
      awaits_cut_ = true;
      changed_.wait_for(lock, kRetryPause);
      return {};
    }
  }
  Status made = Allocate(lock);
  if (!made.ok() && !directory_dirty_ && HasCutSegment()) made = Recycle(lock);
  return made;
}

Status Segments::Recycle(std::unique_lock<std::mutex>& lock) {
  // The tier may have grown since the log took its room. A few segments stay in any case.
  const bool gives_way =
      WouldUseReserve(0, lock) &&
      full_bytes_ + spare_bytes_ > demanded_bytes_ + 2 * kSparesAhead * options_.segment_bytes;
  const Segment old = full_.front();
  const Path path = log_.PathOf(old.number);
  const bool keep = old.bytes == options_.segment_bytes &&
                    old.number > std::max(spoiled_through_, unsound_through_) && !gives_way &&
                    (WantsSpare() || spare_bytes_ < options_.spare_bytes_max);
  earliest_ = std::max(earliest_.load(), old.needed_until);
  gone_through_ = old.number;
  const Status moved = Unlocked(lock, [&] {
    log_.files->Uncache(path);  // Or each direct write would have to drop a page first.
    return keep ? log_.files->Rename(path, log_.PathOf(next_number_)) : log_.files->Remove(path);
  });
  if (!moved.ok()) gone_through_ = old.number - 1;  // Perhaps somebody else has removed it.
  BATON_TRY(moved);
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
  const std::vector<Block> zeros(std::min(kZeroChunkBytes, options_.segment_bytes) / kBlockBytes);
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
    // If the files are gone, memory has the only copy, and the server must stay up.
    if (status.code() == Code::kIoError && options_.on_failure && CheckPresent().ok()) {
      options_.on_failure(status);
    }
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
