#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "storage/history/history_file.h"
#include "storage/history/recent_changes.h"
#include "storage/tier/tier.h"

namespace baton {

// Every state of the users' keys from the *floor* on:
//
//   floor                          the tier's position
//     | file | file | ... | file |  recent changes ...
//
// Before the tier's position, what a key held is in the first file that ends later and has the key:
// as a change if that file holds the position, and else as its base. A key that no such file has is
// as the tier has it. From the tier's position on, the recent changes lie over the tier.
//
// Files are not merged into sorted levels, as one RocksDB database of all versions would do. That
// would write each version several times, and could not drop the oldest by deleting a file. The
// price is a seek in each later file for a key that seldom changes.
//
// Only the files say where the floor is. Each names the position that it starts from, and the chain
// is followed back from the tier's, so one rename or removal moves the floor atomically.
//
// Threads: one *keeper* at a time changes it and the tier, and may look at files() freely. Others
//          read through a View. The figures may be read by anybody.
class HistoryStore {
 public:
  // Whether a writer is at work on the folder's scratch file.
  enum class Scratch : bool { kStray, kInUse };

  using Files = std::deque<std::unique_ptr<HistoryFile>>;  // Oldest first.
  class View;

  // The files that lead up to `end`. If one is damaged, those after it, and `damage` is set.
  static Result<Files> OpenChain(const HistoryFolder& folder, Position end, Status& damage);

  // The files lead up to the tier's position. The tier lives until it is replaced.
  HistoryStore(HistoryFolder folder, Files files, Tier& tier);

  Position floor() const { return floor_.load(); }
  std::uint64_t bytes() const { return bytes_.load(); }

  // Waits for a change that is under way. Fails while there is no tier.
  Result<View> Look();
  // Needs no tier, and is good only for View::FileAfter.
  View LookAtFiles();

  // The rest is for the keeper.

  const HistoryFolder& folder() const { return folder_; }
  const Files& files() const { return files_; }

  // The file for the stretch that the tier is about to take in. Without one, the floor moves up
  // with the tier.
  void Expect(std::unique_ptr<HistoryFile> next);
  bool is_expecting() const { return expected_ != nullptr; }
  // Runs `change`, which moves the tier on or opens it again, while nobody reads it.
  Status ChangeTier(const std::function<Status()>& change);
  // Null for none.
  void ReplaceTier(Tier* tier);

  Status DropOldest(std::size_t count, Scratch scratch = Scratch::kStray);
  // These two are for when no file is stale. The first makes one file of the one at `index` and the
  // next. The second goes no further than the tier's position, and erases what only an earlier read
  // would need.
  Status Merge(std::size_t index);
  Status RaiseFloor(Position floor);
  // Deletes the files that are no part of the chain, which a crash or a failure may have left.
  Status RemoveStrays(Scratch scratch = Scratch::kStray);
  // How many files there are up to one that a failed rewrite may have replaced, or 0. RemoveStrays
  // opens that one again, and fails with CORRUPTION if it cannot.
  std::size_t CountThroughStale() const;

  // Frees what readers have built up, unless there has been one since the last call.
  void RestIfIdle();

 private:
  class TierLayer final : public Layer {
   public:
    explicit TierLayer(const Tier& tier) : rows_(tier) {}
    virtual ~TierLayer() = default;

    Result<std::optional<Row>> First(const KeyRange& range, bool reverse,
                                     Position /*at*/) override {
      return rows_.First(range, reverse);
    }

   private:
    Tier::Reader rows_;
  };

  // Replaces `count` files with one that starts at `floor`.
  Status Rewrite(std::size_t index, std::size_t count, Position floor);
  void Replace(std::size_t index, std::unique_ptr<HistoryFile> file);
  Status OpenStaleAgain();
  std::unique_lock<std::mutex> Lock();
  // These two under the mutex.
  void FollowTier();
  void PublishFigures();

  const HistoryFolder folder_;
  std::atomic<Position> floor_ = 0;
  std::atomic<std::uint64_t> bytes_ = 0;
  std::unique_ptr<HistoryFile> expected_;
  bool has_strays_ = true;
  std::optional<Position> stale_;  // The end of a file whose rewrite failed, perhaps once renamed.

  std::mutex turnstile_;
  std::mutex mutex_;  // Held while reading, and to change the rest.
  Files files_;
  Tier* tier_;
  Position end_;  // Of the files: the tier's position.
  std::optional<TierLayer> tier_layer_;
  std::optional<RecentChanges> recent_;
  bool was_read_ = false;
};

// The store, held still. That holds up checkpoints too, so it is for milliseconds. Rows are valid
// until its next call.
class HistoryStore::View {
 public:
  Position floor() const { return store_->floor(); }
  UnixMillis floor_time() const;
  Position tier_position() const { return store_->end_; }
  // It is for the caller to extend these as far as it reads.
  RecentChanges& recent() const { return *store_->recent_; }

  // The positions given to these lie between the floor and the end of the recent changes.

  // Nothing if the key was absent.
  Result<std::optional<Row>> Get(std::string_view key, Position at) const;
  // As WalkLayers.
  Result<bool> Walk(KeyRange& rest, bool reverse, Position at,
                    const std::function<bool(const Row&)>& visit) const;
  // The key's last change up to `at`, unless that is not after the floor.
  Result<std::optional<Row>> LastChange(std::string_view key, Position at) const;

  // The position just before the first commit that is stamped later than `time`, if it has one.
  Result<std::optional<Position>> LastBefore(UnixMillis time) const;

  // The file with the commits that follow `position`, or null.
  HistoryFile* FileAfter(Position position) const;

 private:
  friend HistoryStore;

  View(HistoryStore& store, std::unique_lock<std::mutex> lock)
      : store_(&store), lock_(std::move(lock)) {}

  std::vector<Layer*> LayersAt(Position at) const;

  HistoryStore* store_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace baton
