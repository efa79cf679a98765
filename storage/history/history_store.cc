#include "storage/history/history_store.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "storage/history/history_file_writer.h"

namespace baton {

Result<HistoryStore::Files> HistoryStore::OpenChain(const HistoryFolder& folder, Position end,
                                                    Status& damage) {
  const Result<std::vector<Position>> ends = folder.List();
  BATON_TRY(ends);
  Files files;
  while (std::ranges::binary_search(*ends, end)) {
    Result<std::unique_ptr<HistoryFile>> file = HistoryFile::Open(folder, end);
    if (file.status().code() == Code::kOverloaded) return file.status();
    if (!file.ok()) {
      damage = AsDamage(file.status());
      break;
    }
    end = files.emplace_front(*std::move(file))->summary().from;
  }
  return files;
}

HistoryStore::HistoryStore(HistoryFolder folder, Files files, Tier& tier)
    : folder_(std::move(folder)), files_(std::move(files)), tier_(&tier), end_(tier.position()) {
  PublishFigures();
}

// Whoever waits for the mutex holds the turnstile. So a reader that lets go between two steps
// cannot take it straight back, and starve the keeper.
std::unique_lock<std::mutex> HistoryStore::Lock() {
  const std::scoped_lock next_in_line(turnstile_);
  return std::unique_lock(mutex_);
}

void HistoryStore::PublishFigures() {
  floor_ = files_.empty() ? end_ : files_.front()->summary().from;
  std::uint64_t bytes = 0;
  for (const auto& file : files_) bytes += file->bytes();
  bytes_ = bytes;
}

Result<HistoryStore::View> HistoryStore::Look() {
  std::unique_lock lock = Lock();
  if (tier_ == nullptr || !tier_->is_open()) {
    return Error(Code::kUnavailable, "the past cannot be read until the tier has been repaired");
  }
  was_read_ = true;
  if (!tier_layer_) tier_layer_.emplace(*tier_);
  if (!recent_) recent_.emplace(end_);
  return View(*this, std::move(lock));
}

HistoryStore::View HistoryStore::LookAtFiles() {
  std::unique_lock lock = Lock();
  was_read_ = true;
  return {*this, std::move(lock)};
}

void HistoryStore::Expect(std::unique_ptr<HistoryFile> next) {
  expected_ = std::move(next);
  has_strays_ = true;  // The one before, or one whose writer failed after it had its name.
}

Status HistoryStore::ChangeTier(const std::function<Status()>& change) {
  const std::unique_lock lock = Lock();
  tier_layer_.reset();
  Status changed = change();
  FollowTier();
  return changed;
}

void HistoryStore::ReplaceTier(Tier* tier) {
  const std::unique_lock lock = Lock();
  tier_layer_.reset();
  tier_ = tier;
  if (tier_ != nullptr) FollowTier();
}

// The expected file stays until the tier moves, since an ingestion that has failed may turn out to
// have taken effect.
void HistoryStore::FollowTier() {
  const Position position = tier_->position();
  if (position == end_) return;
  std::unique_ptr<HistoryFile> next = std::move(expected_);
  if (next != nullptr && next->summary().from == end_ && next->summary().to == position) {
    files_.push_back(std::move(next));
  } else {
    files_.clear();
  }
  has_strays_ = true;
  end_ = position;
  recent_.reset();
  PublishFigures();
}

Status HistoryStore::DropOldest(std::size_t count, Scratch scratch) {
  if (count == 0) return {};
  // The next may have been merged with the last of these, which would then come back.
  if (count + 1 == CountThroughStale()) ++count;
  // Without the newest of them, the others are strays.
  BATON_TRY(folder_.files().Remove(folder_.PathOf(files_[count - 1]->summary().to)));
  BATON_TRY(folder_.files().SyncDirectory(folder_.path()));
  {
    const std::unique_lock lock = Lock();
    for (std::size_t i = 0; i < count; ++i) files_.pop_front();
    PublishFigures();
  }
  has_strays_ = true;
  return RemoveStrays(scratch);
}

Status HistoryStore::Merge(std::size_t index) {
  return Rewrite(index, 2, files_[index]->summary().from);
}

Status HistoryStore::RaiseFloor(Position floor) {
  BATON_TRY(DropOldest(std::ranges::count_if(
      files_, [floor](const auto& file) { return file->summary().to <= floor; })));
  if (!files_.empty() && this->floor() < floor) BATON_TRY(Rewrite(0, 1, floor));
  has_strays_ = true;
  return RemoveStrays();
}

Status HistoryStore::Rewrite(std::size_t index, std::size_t count, Position floor) {
  std::vector<const HistoryFile*> adjacent(count);
  for (std::size_t i = 0; i < count; ++i) adjacent[i] = files_[index + i].get();
  Result<std::unique_ptr<HistoryFile>> file = RewriteHistory(folder_, adjacent, floor);
  if (!file.ok()) {
    stale_ = adjacent.back()->summary().to;
    return file.status();
  }
  Replace(index + count - 1, *std::move(file));
  return RemoveStrays();
}

// The files before `index` go too, as far as the new one covers them.
void HistoryStore::Replace(std::size_t index, std::unique_ptr<HistoryFile> file) {
  const std::unique_lock lock = Lock();
  const auto last = files_.begin() + static_cast<std::ptrdiff_t>(index);
  const auto covered = std::find_if(files_.begin(), last, [&file](const auto& earlier) {
    return earlier->summary().to > file->summary().from;
  });
  *last = std::move(file);
  files_.erase(covered, last);
  PublishFigures();
  has_strays_ = true;
}

std::size_t HistoryStore::CountThroughStale() const {
  if (!stale_) return 0;
  return std::ranges::count_if(files_,
                               [this](const auto& file) { return file->summary().to <= *stale_; });
}

Status HistoryStore::OpenStaleAgain() {
  if (const std::size_t count = CountThroughStale(); count > 0) {
    BATON_TRY(folder_.files().SyncDirectory(folder_.path()));
    Result<std::unique_ptr<HistoryFile>> file =
        HistoryFile::Open(folder_, files_[count - 1]->summary().to);
    BATON_TRY(AsDamage(file.status()));
    Replace(count - 1, *std::move(file));
  }
  stale_.reset();
  has_strays_ = true;
  return {};
}

Status HistoryStore::RemoveStrays(Scratch scratch) {
  if (stale_) BATON_TRY(OpenStaleAgain());
  if (!has_strays_) return {};
  const auto end_of = [](const auto& file) { return file->summary().to; };
  const Result<std::vector<Position>> ends = folder_.List();
  BATON_TRY(ends);
  std::vector<Path> strays;
  for (const Position end : *ends) {
    const bool is_expected = expected_ != nullptr && end_of(expected_) == end;
    if (!is_expected && !std::ranges::binary_search(files_, end, {}, end_of)) {
      strays.push_back(folder_.PathOf(end));
    }
  }
  if (scratch == Scratch::kStray) {
    const auto facts = folder_.files().Inspect(folder_.scratch_path());
    if (facts.ok() && *facts) strays.push_back(folder_.scratch_path());
  }

  Status removed;  // One that will not go must not keep the others.
  for (const Path& stray : strays) {
    if (Status one = folder_.files().Remove(stray); removed.ok()) removed = std::move(one);
  }
  if (!strays.empty()) BATON_TRY(folder_.files().SyncDirectory(folder_.path()));
  has_strays_ = !removed.ok();
  return removed;
}

void HistoryStore::RestIfIdle() {
  const std::unique_lock lock = Lock();
  if (std::exchange(was_read_, false)) return;
  tier_layer_.reset();
  recent_.reset();
  for (const auto& file : files_) file->Rest();
}

UnixMillis HistoryStore::View::floor_time() const {
  const Files& files = store_->files_;
  return files.empty() ? store_->tier_->state().time : files.front()->summary().from_time;
}

std::vector<Layer*> HistoryStore::View::LayersAt(Position at) const {
  std::vector<Layer*> layers;
  if (at > tier_position()) layers.push_back(&recent());
  for (const auto& file : store_->files_) {
    if (file->summary().to > at) layers.push_back(file.get());
  }
  layers.push_back(&*store_->tier_layer_);
  return layers;
}

Result<std::optional<Row>> HistoryStore::View::Get(std::string_view key, Position at) const {
  const KeyRange only = KeyRange::Only(key);
  for (Layer* const layer : LayersAt(at)) {
    const Result<std::optional<Row>> row = layer->First(only, false, at);
    BATON_TRY(row);
    if (*row) return (*row)->value ? *row : std::nullopt;
  }
  return std::nullopt;
}

Result<bool> HistoryStore::View::Walk(KeyRange& rest, bool reverse, Position at,
                                      const std::function<bool(const Row&)>& visit) const {
  return WalkLayers(LayersAt(at), rest, reverse, at, visit);
}

Result<std::optional<Row>> HistoryStore::View::LastChange(std::string_view key, Position at) const {
  const KeyRange only = KeyRange::Only(key);
  if (at > tier_position()) {
    Result<std::optional<Row>> row = recent().First(only, false, at);
    if (!row.ok() || *row) return row;
  }
  for (const auto& file : std::views::reverse(store_->files_)) {
    if (file->summary().from >= at) continue;
    Result<std::optional<Row>> row = file->First(only, false, at);
    if (!row.ok() || (*row && (*row)->commit > file->summary().from)) return row;
  }
  return std::nullopt;
}

Result<std::optional<Position>> HistoryStore::View::LastBefore(UnixMillis time) const {
  for (const auto& file : store_->files_) {
    Result<std::optional<Position>> last = file->LastBefore(time);
    if (!last.ok() || *last) return last;
  }
  return recent().LastBefore(time);
}

HistoryFile* HistoryStore::View::FileAfter(Position position) const {
  if (position < floor()) return nullptr;
  for (const auto& file : store_->files_) {
    if (file->summary().to > position) return file.get();
  }
  return nullptr;
}

}  // namespace baton
