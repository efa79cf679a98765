#include "txn/recovery/history_keeper.h"

#include <utility>

#include "base/error.h"

namespace baton {
namespace {

// Each takes a file descriptor, and a read may have to look in them all.
constexpr std::size_t kHistoryFilesMax = 128;
constexpr int kTriesEachFile = 3;
constexpr std::chrono::seconds kRestAfter{10};

}  // namespace

void HistoryKeeper::SetNeeds(std::uint64_t headroom_bytes, bool log_is_short) {
  headroom_bytes_ = headroom_bytes;
  log_is_short_ = log_is_short;
}

std::uint64_t HistoryKeeper::MissingBytes() const {
  const HistoryFolder& folder = store_.folder();
  const Result<std::uint64_t> free = folder.files().FreeBytes(folder.path().parent_path());
  if (free.ok() && *free < headroom_bytes_) return headroom_bytes_ - *free;
  return log_is_short_ ? 1 : 0;  // As under a quota, which that figure does not show.
}

std::unique_ptr<HistoryFileWriter> HistoryKeeper::StartFile(const Tier::State& tier) {
  if (options_.age_max.count() == 0 || options_.bytes_max == 0) return nullptr;
  const bool was_starved = std::exchange(is_starved_, MissingBytes() > 0);
  if (is_starved_) {
    if (!was_starved) Warn("the disk is short of room, so no history is kept for now");
    return nullptr;
  }
  if (failures_ >= kTriesEachFile) {
    failures_ = 0;
    Warn("the history cannot be written, so it starts afresh");
    return nullptr;
  }
  return std::make_unique<HistoryFileWriter>(store_.folder(), tier.position, tier.time);
}

Status HistoryKeeper::FinishFile(HistoryFileWriter* file, Position to) {
  store_.Expect(nullptr);
  if (file == nullptr) return {};
  Result<std::unique_ptr<HistoryFile>> finished = file->Finish(to);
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

std::size_t HistoryKeeper::CountSurplus() const {
  const HistoryStore::Files& files = store_.files();
  if (files.empty() || options_.age_max.count() == 0) return files.size();
  const std::uint64_t missing = MissingBytes();
  const UnixMillis now = clock_.SettledTime();
  std::size_t count = 0;
  for (std::uint64_t freed = 0; count < files.size(); freed += files[count++]->bytes()) {
    const bool is_old = files[count]->summary().to_time < now - options_.age_max.count();
    if (!is_old && store_.bytes() - freed <= options_.bytes_max && freed >= missing) break;
  }
  return count;
}

Status HistoryKeeper::Trim() {
  if (clock_.Now() - rested_at_ >= kRestAfter) {
    store_.RestIfIdle();
    rested_at_ = clock_.Now();
  }
  BATON_TRY(store_.RemoveStrays());
  BATON_TRY(store_.DropOldest(CountSurplus()));

  // Merging the smallest neighbours rewrites each change only a logarithmic number of times.
  const HistoryStore::Files& files = store_.files();
  while (files.size() > kHistoryFilesMax) {
    const auto pair_bytes = [&](std::size_t i) {
      return files[i]->bytes() + files[i + 1]->bytes();
    };
    std::size_t least = 0;
    for (std::size_t i = 1; i + 1 < files.size(); ++i) {
      if (pair_bytes(i) < pair_bytes(least)) least = i;
    }
    BATON_TRY(DropIfDamaged(store_.Merge(least), least + 2));
  }
  return {};
}

Status HistoryKeeper::RaiseFloor(Position floor) {
  return DropIfDamaged(store_.RaiseFloor(floor), 1);
}

Status HistoryKeeper::DropIfDamaged(const Status& outcome, std::size_t count) {
  if (outcome.code() != Code::kCorruption) return outcome;
  Warn(outcome.message() + "; dropping the history up to there");
  return store_.DropOldest(count);
}

void HistoryKeeper::Warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

}  // namespace baton
