// The log's inserter alone, against one mutex around the tail and the copy. inserter-bench-unpadded
// is the same source, and the same inserter, compiled for cache lines of 8 bytes.
//
// `work` stands for what a commit does before the visible horizon may pass it, which is validating
// and installing: that many dependent multiplications, in the slot or under the mutex.

#include <benchmark/benchmark.h>

#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "wal/inserter.h"

namespace baton::wal {
namespace {

constexpr std::size_t kRingBytes = 8 * kMiB;
constexpr std::size_t kPayloadBytes = 124;  // About a put of 16 and 100 bytes.
constexpr int kRecordsPerDrain = 256;

void Work(std::int64_t steps) {
  std::uint64_t state = 1;
  for (std::int64_t i = 0; i < steps; ++i) {
    state *= 0x9e3779b97f4a7c15;
    benchmark::DoNotOptimize(state);
  }
}

class Slots {
 public:
  explicit Slots(const benchmark::State& state)
      : inserter_(0, state.range(1), kRingBytes, stats_) {}

  void Insert(std::string payload, std::int64_t work) {
    Inserter::Slot slot = inserter_.Claim();
    slot.Reserve(payload.size());
    Work(work);
    slot.Write(std::move(payload));
  }

  // In place of a flusher, whose thread would compete for the cores. Writers wait for room in the
  // ring as they do in the log, which happens when the holder of a slot loses its core.
  void Drain() {
    while (inserter_.tail() - DiscardVisible() > kRingBytes / 2) std::this_thread::yield();
  }

 private:
  Position DiscardVisible() {
    const std::scoped_lock lock(flusher_);
    const Position visible = inserter_.Visible();
    inserter_.Discard(visible);
    return visible;
  }

  WaitStats stats_;
  Inserter inserter_;
  std::mutex flusher_;
};

class OneMutex {
 public:
  explicit OneMutex(const benchmark::State& /*state*/) {}

  void Insert(const std::string& payload, std::int64_t work) {
    const auto header = static_cast<RecordHeader>(payload.size());
    const std::scoped_lock lock(mutex_);
    Work(work);
    Append({reinterpret_cast<const char*>(&header), sizeof header});
    Append(payload);
  }

  void Drain() {}  // All below the tail is visible.

 private:
  void Append(std::string_view bytes) {
    const std::size_t offset = std::exchange(tail_, tail_ + bytes.size()) % kRingBytes;
    const std::size_t before_wrap = bytes.copy(&ring_[offset], kRingBytes - offset);
    bytes.substr(before_wrap).copy(ring_.data(), kRingBytes);
  }

  std::mutex mutex_;
  Position tail_ = 0;
  std::vector<char> ring_ = std::vector<char>(kRingBytes);
};

template <typename Log>
void Insert(benchmark::State& state) {
  static std::unique_ptr<Log> log;  // The threads meet before the loop and after it.
  if (state.thread_index() == 0) log = std::make_unique<Log>(state);
  const std::int64_t work = state.range(0);
  for (std::int64_t records = 1; state.KeepRunning(); ++records) {
    log->Insert(std::string(kPayloadBytes, 'x'), work);
    if (records % kRecordsPerDrain == 0) log->Drain();
  }
  state.SetItemsProcessed(state.iterations());
}

void OverThreads(benchmark::internal::Benchmark* run) { run->ThreadRange(1, 32)->UseRealTime(); }

BENCHMARK_TEMPLATE(Insert, Slots)
    ->Name(kCacheLineBytes > sizeof(Position) ? "Padded" : "Unpadded")
    ->ArgNames({"work", "slots"})
    ->ArgsProduct({{0, 256}, {1, 8, 16}})
    ->Apply(OverThreads);
BENCHMARK_TEMPLATE(Insert, OneMutex)
    ->Name("Mutex")
    ->ArgName("work")
    ->Arg(0)
    ->Arg(256)
    ->Apply(OverThreads);

}  // namespace
}  // namespace baton::wal
