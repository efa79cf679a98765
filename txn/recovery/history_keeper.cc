#include "txn/recovery/history_keeper.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

// Each takes a file descriptor, and a read may have to look in them all.
constexpr std::size_t kHistoryFilesMax = 128;
constexpr int kTriesEachFile = 3;
constexpr std::chrono::seconds kRestAfter{10};
constexpr std::chrono::minutes kPauseBetweenWarnings{10};
// The log needs a moment to find the room, and its failure may not be for lack of that.
constexpr std::chrono::seconds kPauseAfterYielding{1};

}  // namespace

std::uint64_t HistoryKeeper::FreeBytes() const {
  const HistoryFolder& folder = store_.folder();
  const Result<std::uint64_t> free = folder.files().FreeBytes(folder.path().parent_path());
  return free.ok() ? *free : UINT64_MAX;
}

std::uint64_t HistoryKeeper::MissingBytes() const {
  const std::uint64_t needed = needs_.reserved_bytes + needs_.file_bytes;
  return needed - std::min(needed, FreeBytes());
}

std::unique_ptr<HistoryFileWriter> HistoryKeeper::StartFile(const Tier::State& tier) {
  if (options_.age_max.count() == 0 || options_.bytes_max == 0) return nullptr;
  // The tier has failed to follow the last file. Under a quota, that may be what took its room.
  const bool crowds_out_tier =
      store_.is_expecting() && needs_.log_is_short && store_.files().empty();
  store_.Expect(nullptr);
  (void)Tidy();  // Trim reports it.
  if (crowds_out_tier || MissingBytes() > 0) WarnOfShortage();
  if (crowds_out_tier) return nullptr;
  // Without this file the older ones are of no use, so they make room for it first.
  while (MissingBytes() > 0 && !store_.files().empty() && store_.DropOldest(1).ok()) {
  }
  if (FreeBytes() <= needs_.reserved_bytes) return nullptr;
  if (failures_ >= kTriesEachFile) {
    failures_ = 0;
    Warn("the history cannot be written, so it starts afresh");
    return nullptr;
  }
  return std::make_unique<HistoryFileWriter>(store_.folder(), tier.position, tier.time,
                                             std::bind_front(&HistoryKeeper::MakeRoom, this));
}

// The log grows while a file is written, so what was free at its start may have gone.
Status HistoryKeeper::MakeRoom(std::uint64_t file_bytes, std::uint64_t more_bytes) {
  if (file_bytes > options_.bytes_max) {
    return Error(Code::kTooLarge,
                 "the history of one checkpoint exceeds the {} bytes that it may take",
                 options_.bytes_max);
  }
  while (FreeBytes() < needs_.reserved_bytes + more_bytes) {
    WarnOfShortage();
    // A file that will not go must not fail the checkpoint. Trim reports it.
    const std::size_t count = store_.files().size();
    if (count > 0) (void)store_.DropOldest(1, HistoryStore::Scratch::kInUse);
    if (store_.files().size() == count) {
      return Error(Code::kTooLarge, "the disk has no room for the history of one checkpoint");
    }
  }
  return {};
}

Status HistoryKeeper::FinishFile(HistoryFileWriter* file, Position to) {
  if (file == nullptr) return {};
  Result<std::unique_ptr<HistoryFile>> finished = file->Finish(to, clock_.SettledTime());
  if (finished.status().code() == Code::kTooLarge) {
    Warn(finished.status().message() + ", so the history starts afresh");
    return {};
  }
  if (!finished.ok()) {
    // A lack of file descriptors passes. And no failure here is damage that a new tier would mend.
    if (finished.status().code() == Code::kOverloaded) return finished.status();
    ++failures_;
    return {Code::kIoError, finished.status().message()};
  }
  failures_ = 0;
  store_.Expect(*std::move(finished));
  return {};
}

std::size_t HistoryKeeper::CountSurplus() {
  const HistoryStore::Files& files = store_.files();
  if (files.empty() || options_.age_max.count() == 0) return files.size();
  std::uint64_t missing = MissingBytes();
  if (needs_.log_is_short && clock_.Now() - yielded_at_ >= kPauseAfterYielding) {
    yielded_at_ = clock_.Now();
    missing = std::max<std::uint64_t>(missing, 1);
  }
  if (missing > 0) WarnOfShortage();
  const UnixMillis now = clock_.SettledTime();
  std::size_t count = 0;
  for (std::uint64_t freed = 0; count < files.size(); freed += files[count++]->bytes()) {
    const bool is_old = files[count]->summary().written_at < now - options_.age_max.count();
    if (!is_old && store_.bytes() - freed <= options_.bytes_max && freed >= missing) break;
  }
  return count;
}

Status HistoryKeeper::Trim() {
  if (clock_.Now() - rested_at_ >= kRestAfter) {
    store_.RestIfIdle();
    rested_at_ = clock_.Now();
  }
  // The limits hold even while some stray will not go.
  const Status tidied = Tidy();
  const Status dropped = store_.DropOldest(CountSurplus());
  const Status merged = MergeSurplus();
  return !tidied.ok() ? tidied : !dropped.ok() ? dropped : merged;
}

// Merging the smallest neighbours rewrites each change only a logarithmic number of times.
Status HistoryKeeper::MergeSurplus() {
  const HistoryStore::Files& files = store_.files();
  while (files.size() > kHistoryFilesMax && store_.CountThroughStale() == 0) {
    const auto pair_bytes = [&](std::size_t i) {
      return files[i]->bytes() + files[i + 1]->bytes();
    };
    std::size_t least = 0;
    for (std::size_t i = 1; i + 1 < files.size(); ++i) {
      if (pair_bytes(i) < pair_bytes(least)) least = i;
    }
    const bool has_room = FreeBytes() >= needs_.reserved_bytes + pair_bytes(least);
    BATON_TRY(has_room ? DropIfDamaged(store_.Merge(least), least + 2) : store_.DropOldest(1));
  }
  return {};
}

Status HistoryKeeper::Tidy() {
  const std::size_t count = store_.CountThroughStale();
  return DropIfDamaged(store_.RemoveStrays(), count);
}

Status HistoryKeeper::RaiseFloor(Position floor) {
  BATON_TRY(Tidy());
  return DropIfDamaged(store_.RaiseFloor(floor), 1);
}

Status HistoryKeeper::DropIfDamaged(const Status& outcome, std::size_t count) {
  if (outcome.code() != Code::kCorruption || count == 0) return outcome;
  Warn(outcome.message() + "; dropping the history up to there");
  return store_.DropOldest(count);
}

void HistoryKeeper::WarnOfShortage() {
  if (clock_.Now() < next_warning_) return;
  next_warning_ = clock_.Now() + kPauseBetweenWarnings;
  Warn("the disk is short of room, so less history is kept, or none");
}

void HistoryKeeper::Warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

}  // namespace baton
