// The index against the alternatives: locked ordered maps, and a lock-free skip list.

#include <absl/container/btree_map.h>
#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <tbb/concurrent_map.h>

#include <algorithm>
#include <map>
#include <random>
#include <shared_mutex>
#include <string>
#include <vector>

#include "storage/index/index.h"

namespace baton {
namespace {

constexpr std::size_t kKeys = 1'000'000;
constexpr std::size_t kScanLength = 20;

std::unique_ptr<Record> RecordFor(std::string_view key) {
  return Record::Make(KeySpace::kUser, key, nullptr);
}

class BatonTree {
 public:
  void Insert(std::string_view key) {
    const EpochGuard guard;
    index_.Insert(RecordFor(key));
  }

  const Record* Find(std::string_view key) const {
    const EpochGuard guard;
    return index_.Find(key);
  }

  std::size_t Scan(std::string_view start) const {
    const EpochGuard guard;
    std::size_t bytes = 0;
    std::size_t left = kScanLength;
    for (Index::Cursor cursor(index_, {std::string(start)}, false); left > 0 && !cursor.done();) {
      const std::span<Record* const> batch = cursor.Next();
      for (std::size_t i = 0; i < batch.size() && left > 0; ++i, --left) {
        bytes += batch[i]->key().size();
      }
    }
    return bytes;
  }

 private:
  Reclaimer reclaimer_;
  WaitStats stats_;
  Index index_{reclaimer_, stats_};
};

struct NoMutex {
  void lock() {}
  void unlock() {}
  void lock_shared() {}
  void unlock_shared() {}
};

template <typename Map, typename Mutex>
class Rival {
 public:
  void Insert(std::string_view key) {
    std::unique_ptr<Record> record = RecordFor(key);
    const std::string_view stored = record->key();
    const std::scoped_lock lock(mutex_);
    map_.emplace(stored, std::move(record));
  }

  const Record* Find(std::string_view key) const {
    const std::shared_lock lock(mutex_);
    return map_.find(key)->second.get();
  }

  std::size_t Scan(std::string_view start) const {
    const std::shared_lock lock(mutex_);
    std::size_t bytes = 0;
    auto next = map_.lower_bound(start);
    for (std::size_t i = 0; i < kScanLength && next != map_.end(); ++i, ++next) {
      bytes += next->second->key().size();
    }
    return bytes;
  }

 private:
  mutable Mutex mutex_;
  Map map_;
};

using Owned = std::unique_ptr<Record>;
using LockedStdMap = Rival<std::map<std::string_view, Owned>, std::shared_mutex>;
using LockedAbseilTree = Rival<absl::btree_map<std::string_view, Owned>, std::shared_mutex>;
// Flattered, since it cannot remove keys concurrently or scan in reverse.
using TbbSkipList = Rival<tbb::concurrent_map<std::string_view, Owned>, NoMutex>;

const std::vector<std::string>& ShuffledKeys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> all(kKeys);
    for (std::size_t i = 0; i < kKeys; ++i) all[i] = fmt::format("account/{:08}", i);
    std::ranges::shuffle(all, std::mt19937(1));
    return all;
  }();
  return keys;
}

template <typename Tree>
const Tree& Loaded() {
  static const std::unique_ptr<Tree> tree = [] {
    auto filled = std::make_unique<Tree>();
    for (const std::string& key : ShuffledKeys()) filled->Insert(key);
    return filled;
  }();
  return *tree;
}

template <typename Visit>
void OverOwnKeys(benchmark::State& state, Visit visit) {
  const std::vector<std::string>& keys = ShuffledKeys();
  std::size_t next = kKeys / state.threads() * state.thread_index();
  while (state.KeepRunning()) visit(keys[next++ % kKeys]);
  state.SetItemsProcessed(state.iterations());
}

template <typename Tree>
void Find(benchmark::State& state) {
  const Tree& tree = Loaded<Tree>();
  OverOwnKeys(state, [&tree](std::string_view key) { benchmark::DoNotOptimize(tree.Find(key)); });
}

template <typename Tree>
void Scan(benchmark::State& state) {
  const Tree& tree = Loaded<Tree>();
  OverOwnKeys(state, [&tree](std::string_view key) { benchmark::DoNotOptimize(tree.Scan(key)); });
}

template <typename Tree>
void Insert(benchmark::State& state) {
  static std::unique_ptr<Tree> tree;
  if (state.thread_index() == 0) tree = std::make_unique<Tree>();
  OverOwnKeys(state, [](std::string_view key) { tree->Insert(key); });
}

void TwoThreads(benchmark::internal::Benchmark* run) {
  run->Threads(2)->Iterations(kKeys / 2)->UseRealTime();
}

#define BATON_MEASURE(Tree)                          \
  BENCHMARK_TEMPLATE(Find, Tree)->Apply(TwoThreads); \
  BENCHMARK_TEMPLATE(Scan, Tree)->Apply(TwoThreads); \
  BENCHMARK_TEMPLATE(Insert, Tree)->Apply(TwoThreads)

BATON_MEASURE(BatonTree);
BATON_MEASURE(TbbSkipList);
BATON_MEASURE(LockedAbseilTree);
BATON_MEASURE(LockedStdMap);

}  // namespace
}  // namespace baton
